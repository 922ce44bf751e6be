package digest

import (
	"bytes"
	"encoding/json"
	"fmt"
)

type digestJSON struct {
	Repository string `json:"repository,omitempty"`
	Number     int    `json:"number,omitempty"`
	*openingJSON
	Comments []commentJSON `json:"comments"`
	Withheld int           `json:"withheld"`
}

type openingJSON struct {
	Title     string     `json:"title"`
	Body      string     `json:"body"`
	Author    authorJSON `json:"author,omitzero"`
	Label     string     `json:"label"`
	VouchedBy string     `json:"vouchedBy,omitempty"`
}

type authorJSON struct {
	Login string `json:"login"`
}

type commentJSON struct {
	ID        identifier `json:"id,omitzero"`
	Source    Source     `json:"source"`
	Author    authorJSON `json:"author"`
	Body      string     `json:"body"`
	CreatedAt string     `json:"createdAt"`
	URL       string     `json:"url"`
	Location  string     `json:"location"`
	State     string     `json:"state"`
	Label     string     `json:"label"`
	InReplyTo identifier `json:"inReplyTo,omitzero"`
}

// JSON renders the digest for a program to read, as one line.
func (d Digest) JSON() []byte {
	out := digestJSON{Repository: d.repository, Number: d.number, Comments: make([]commentJSON, len(d.entries)), Withheld: d.withheld}
	if o := d.opening; o != nil {
		out.openingJSON = &openingJSON{o.Title, o.Body, authorJSON{o.Author.Login}, o.label(), o.VouchedBy}
	}
	for i, e := range d.entries {
		out.Comments[i] = commentJSON{e.id, e.Source, authorJSON{e.Author.Login}, e.Body, e.createdAt, e.URL, e.Location, e.State, e.label(), e.inReplyTo}
	}
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(out); err != nil {
		panic(err) // strings and checked numbers always encode
	}
	return b.Bytes()
}

func (id identifier) MarshalJSON() ([]byte, error) {
	if id.quoted {
		return json.Marshal(id.text)
	}
	return []byte(id.text), nil
}

func (id *identifier) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		id.quoted = true
		return json.Unmarshal(data, &id.text)
	}
	if err := json.Unmarshal(data, (*json.Number)(&id.text)); err != nil {
		return fmt.Errorf("an id must be a number or a string, not %.20s", data)
	}
	return nil
}
