package ghsim

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

type labelJSON struct {
	ID          int64  `json:"id"`
	Name        string `json:"name"`
	Color       string `json:"color"`
	Description string `json:"description"`
}

func labelIndex(labels []labelJSON, name string) int {
	return slices.IndexFunc(labels, func(l labelJSON) bool { return strings.EqualFold(l.Name, name) })
}

func labelNames(labels []labelJSON) []string {
	return each(labels, func(l labelJSON) string { return l.Name })
}

// Labels returns the names of the labels that the repository defines.
func (r *Repo) Labels() []string { return view(r.s, func() []string { return labelNames(r.labels) }) }

// Labels returns the names of the labels on the issue.
func (i *Issue) Labels() []string { return view(i.s, func() []string { return labelNames(i.labels) }) }

// Label adds a label, which is created if the repository lacks it.
func (i *Issue) Label(by *Account, name string) { i.s.act(func() { i.label(by, name) }) }

// Unlabel removes a label.
func (i *Issue) Unlabel(by *Account, name string) { i.s.act(func() { i.unlabel(by, name) }) }

func (r *Repo) defineLabel(l labelJSON) labelJSON {
	if n := labelIndex(r.labels, l.Name); n >= 0 {
		return r.labels[n]
	}
	l.ID, l.Color = r.s.id(0), cmp.Or(l.Color, "ededed")
	r.labels = append(r.labels, l)
	return l
}

func (i *Issue) label(by *Account, name string) {
	if labelIndex(i.labels, name) < 0 {
		label := i.Repo.defineLabel(labelJSON{Name: name})
		i.labels = append(i.labels, label)
		i.emit("labeled", by, payload{Label: &label})
	}
}

func (i *Issue) unlabel(by *Account, name string) (had bool) {
	n := labelIndex(i.labels, name)
	if n < 0 {
		return false
	}
	label := i.labels[n]
	i.labels = slices.Delete(i.labels, n, n+1)
	i.emit("unlabeled", by, payload{Label: &label})
	return true
}

func listRepoLabels(c *call) reply  { return list(c, c.repo.labels, same) }
func listIssueLabels(c *call) reply { return list(c, c.issue.labels, same) }

func getLabel(c *call) reply {
	if n := labelIndex(c.repo.labels, c.PathValue("name")); n >= 0 {
		return ok(c.repo.labels[n])
	}
	return notFound()
}

func createLabel(c *call) reply {
	var in labelJSON
	switch {
	case !c.decode(&in):
		return badJSON()
	case in.Name == "" || utf8.RuneCountInString(in.Name) > 50:
		return invalid(fieldError{Resource: "Label", Field: "name", Code: "invalid"})
	case in.Color != "" && (len(in.Color) != 6 || strings.Trim(in.Color, "0123456789abcdefABCDEF") != ""):
		return invalid(fieldError{Resource: "Label", Field: "color", Code: "invalid"})
	case utf8.RuneCountInString(in.Description) > 100:
		return invalid(fieldError{"Label", "description", "custom", "description is too long (maximum is 100 characters)"})
	case labelIndex(c.repo.labels, in.Name) >= 0:
		return invalid(fieldError{Resource: "Label", Field: "name", Code: "already_exists"})
	}
	return created(c.repo.defineLabel(in))
}

func addLabels(c *call) reply {
	var in struct{ Labels []string }
	if !c.decode(&in) && !c.decode(&in.Labels) {
		return badJSON()
	}
	for _, name := range in.Labels {
		c.issue.label(c.actor(), name)
	}
	return ok(each(c.issue.labels, same))
}

func removeLabel(c *call) reply {
	if !c.issue.unlabel(c.actor(), c.PathValue("name")) {
		return failure(404, "Label does not exist")
	}
	return ok(each(c.issue.labels, same))
}
