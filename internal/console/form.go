package console

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"sallyport/internal/store"
)

// form is what was typed. Templates fill their fields from it, so one that is
// refused comes back as it was sent.
type form struct{ url.Values }

// Ticked reports whether a checkbox of that name and value is set.
func (f form) Ticked(name, value string) bool { return slices.Contains(f.Values[name], value) }

func (f form) text(name string) string { return store.Text(strings.TrimSpace(f.Get(name))) }

func (f form) required(name, label string) (string, error) {
	if f.text(name) == "" {
		return "", invalid(label + " is required.")
	}
	return f.text(name), nil
}

// lines returns a field's lines that are not blank, trimmed.
func (f form) lines(name string) (lines []string) {
	for line := range strings.Lines(f.text(name)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// pairs reads lines of a name, a separator and a value. Its error quotes
// nothing, since the values are often credentials.
func (f form) pairs(name, label, separator string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, line := range f.lines(name) {
		key, value, found := strings.Cut(line, separator)
		key = strings.TrimSpace(key)
		if _, repeated := pairs[key]; !found || repeated {
			return nil, invalid(fmt.Sprintf("%s: entry %d must be NAME%sVALUE, with a name that no other has.", label, i+1, separator))
		}
		pairs[key] = strings.TrimSpace(value)
	}
	return pairs, nil
}

// number returns 0 for an empty field.
func (f form) number(name, label string) (int64, error) {
	if f.text(name) == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(f.text(name), 10, 64)
	if err != nil || n < 0 {
		return 0, invalid(label + " must be a whole number.")
	}
	return n, nil
}

// date returns the start of a day in UTC, or the zero time for an empty field.
func (f form) date(name, label string) (time.Time, error) {
	if f.text(name) == "" {
		return time.Time{}, nil
	}
	day, err := time.Parse(time.DateOnly, f.text(name))
	if err != nil {
		return day, invalid(label + " must be a date such as 2030-12-31.")
	}
	return day, nil
}

// without returns a copy that lacks the named fields, and the empty ones.
func (f form) without(names ...string) url.Values {
	rest := url.Values{}
	for name := range f.Values {
		if f.Get(name) != "" && !slices.Contains(names, name) {
			rest.Set(name, f.Get(name))
		}
	}
	return rest
}

// fill gives a page's fields their stored values, except those of a form that
// has just been refused.
func (v *visit) fill(action string, stored url.Values) {
	if v.refusal != nil && v.form.Get("do") == action {
		return
	}
	maps.Copy(v.form.Values, stored)
}

var errNoAction = invalid("The form did not say what to do. Send it with one of its buttons.")
