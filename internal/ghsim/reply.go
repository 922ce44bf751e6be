package ghsim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// reply is an answer that has not been sent yet. Its body is encoded after the
// lock is released, so it must share nothing that can still change.
type reply struct {
	status int // zero means no answer
	header http.Header
	body   any // bytes go out as they are, anything else as JSON
}

func ok(body any) reply      { return reply{status: 200, body: body} }
func created(body any) reply { return reply{status: 201, body: body} }
func notFound() reply        { return failure(404, "Not Found") }
func badJSON() reply         { return failure(400, "Problems parsing JSON") }

func (r reply) with(name, value string) reply {
	if r.header == nil {
		r.header = http.Header{}
	}
	r.header.Set(name, value)
	return r
}

func (r reply) encode() []byte {
	switch body := r.body.(type) {
	case nil:
		return nil
	case []byte:
		return body
	}
	return must(json.Marshal(r.body))
}

type errorJSON struct {
	Message       string `json:"message"`
	Errors        any    `json:"errors,omitempty"` // objects on most routes, strings on some
	Documentation string `json:"documentation_url"`
	Status        string `json:"status"`
}

const documentation = "https://docs.github.com/rest"

func failure(status int, message string) reply {
	return reply{status: status, body: errorJSON{message, nil, documentation, strconv.Itoa(status)}}
}

type fieldError struct {
	Resource string `json:"resource"`
	Field    string `json:"field,omitempty"`
	Code     string `json:"code"`
	Message  string `json:"message,omitempty"`
}

func invalid(problem fieldError) reply {
	return reply{status: 422, body: errorJSON{"Validation Failed", []fieldError{problem}, documentation, "422"}}
}

func unprocessable(problem string) reply {
	return reply{status: 422, body: errorJSON{"Unprocessable Entity", []string{problem}, documentation, "422"}}
}

// list answers with the page of items that the request asks for.
func list[T, J any](c *call, items []T, convert func(T) J) reply {
	shown, answer := page(c, items)
	answer.body = each(shown, convert)
	return answer
}

// countedList is list for the routes that wrap their page in an object.
func countedList[T, J any](c *call, name string, items []T, convert func(T) J) reply {
	answer := list(c, items, convert)
	answer.body = map[string]any{"total_count": len(items), name: answer.body}
	return answer
}

func page[T any](c *call, items []T) ([]T, reply) {
	size, current := c.pageSize(), 1
	if n, err := strconv.ParseInt(c.query.Get("page"), 10, 32); err == nil && n > 0 {
		current = int(n)
	}
	last := max(1, (len(items)+size-1)/size)
	var links []string
	add := func(rel string, number int) { links = append(links, c.link(rel, "page", strconv.Itoa(number))) }
	if current > 1 {
		add("prev", current-1)
	}
	if current < last {
		add("next", current+1)
		if !c.s.options.NoLastLink {
			add("last", last)
		}
	}
	if current > 1 {
		add("first", 1)
	}
	answer := ok(nil)
	if links != nil {
		answer = answer.with("Link", strings.Join(links, ", "))
	}
	return items[min((current-1)*size, len(items)):min(current*size, len(items))], answer
}

func (c *call) pageSize() int {
	if n, err := strconv.Atoi(c.query.Get("per_page")); err == nil && n > 0 {
		return min(n, 100)
	}
	return 30
}

// link is one entry of a Link header: this request, with one parameter changed.
func (c *call) link(rel, parameter, value string) string {
	query := c.URL.Query()
	query.Set(parameter, value)
	return fmt.Sprintf(`<%s?%s>; rel="%s"`, c.permanentURL(), query.Encode(), rel)
}
