package ghsim

import (
	"bytes"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// formPage is every page that the simulator shows: a form that posts back to its
// own address, with a button for each choice.
type formPage struct {
	Title   string
	Hidden  map[string]string
	AppName *string // if set, an editable field
	Buttons []button
}

type button struct{ Value, Label string }

var pageTemplate = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>{{.Title}}</title>
<style>body { font: 16px system-ui; max-width: 30em; margin: 3em auto; padding: 0 1em } button, input { display: block; margin: .6em 0; padding: .5em 1em; font: inherit }</style>
<p>Simulated GitHub</p>
<h1>{{.Title}}</h1>
<form method="post">
{{range $name, $value := .Hidden}}<input type="hidden" name="{{$name}}" value="{{$value}}">
{{end}}{{with .AppName}}<label>GitHub App name <input name="name" value="{{.}}"></label>
{{end}}{{range .Buttons}}<button name="choice" value="{{.Value}}">{{.Label}}</button>
{{end}}</form>
</html>
`))

func (p formPage) reply(status int) reply {
	var page bytes.Buffer
	check(pageTemplate.Execute(&page, p))
	return reply{status: status, body: page.Bytes()}.with("Content-Type", "text/html; charset=utf-8")
}

// accountButtons offers each account of the given kinds.
func (s *Server) accountButtons(label string, kinds ...AccountType) []button {
	var buttons []button
	for _, key := range slices.Sorted(maps.Keys(s.accounts)) {
		if a := s.accounts[key]; slices.Contains(kinds, a.Type) {
			buttons = append(buttons, button{a.Login, label + a.Login})
		}
	}
	return buttons
}

func (c *call) chosenAccount() *Account { return c.s.accounts[strings.ToLower(c.field("choice"))] }

// field reads a parameter from a form or JSON body, or else from the query.
func (c *call) field(name string) string {
	var object map[string]string
	if c.decode(&object) && object[name] != "" {
		return object[name]
	}
	if form, _ := url.ParseQuery(string(c.body)); form.Has(name) {
		return form.Get(name)
	}
	return c.query.Get(name)
}

// returnTo sends the browser back to an App, with the state that it came with.
func (c *call) returnTo(address string, parameters url.Values) reply {
	target, err := url.Parse(address)
	if err != nil || !target.IsAbs() {
		return plain(422, "The address to return to is not a valid URL.")
	}
	query := target.Query()
	maps.Copy(query, parameters)
	if state := c.field("state"); state != "" {
		query.Set("state", state)
	}
	target.RawQuery = query.Encode()
	return reply{status: http.StatusFound}.with("Location", target.String())
}

// grant is what a single-use code stands for: a new App, or someone's sign-in to one.
type grant struct {
	app                 *App
	user                *Account // nil for a new App
	redirect, challenge string
	expires             time.Time
}

func (s *Server) newCode(g grant, life time.Duration) url.Values {
	code := randomText(20)
	g.expires = s.Now().Add(life)
	s.codes[code] = g
	return url.Values{"code": {code}}
}

func (s *Server) redeem(code string) (g grant, valid bool) {
	g = s.codes[code]
	delete(s.codes, code)
	return g, s.Now().Before(g.expires)
}
