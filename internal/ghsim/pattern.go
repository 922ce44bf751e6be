package ghsim

import "strings"

// pattern matches requests by an optional method and a path. A segment "*" or
// "{name}" matches one segment; "**" or "{name...}" matches any number.
type pattern struct {
	method   string
	segments []string
}

func parsePattern(text string) pattern {
	method, path, found := strings.Cut(text, " ")
	if !found {
		method, path = "", text
	}
	if path == "" {
		path = "/**"
	}
	return pattern{method, split(path)}
}

func split(path string) []string { return strings.Split(strings.TrimPrefix(path, "/"), "/") }

// match reports whether the request fits, and if so gives bind each named part.
func (p pattern) match(method string, path []string, bind func(name, value string)) bool {
	return (p.method == "" || p.method == method) && matchSegments(p.segments, path, bind)
}

func matchSegments(want, path []string, bind func(name, value string)) bool {
	if len(want) == 0 {
		return len(path) == 0
	}
	first := want[0]
	named := strings.HasPrefix(first, "{")
	least, most := 1, min(1, len(path))
	switch {
	case first == "**" || strings.HasSuffix(first, "...}"):
		least, most = 0, len(path)
	case !named && first != "*" && (len(path) == 0 || path[0] != first):
		return false
	}
	for n := least; n <= most; n++ {
		if matchSegments(want[1:], path[n:], bind) {
			if named && bind != nil {
				bind(strings.Trim(first, "{.}"), strings.Join(path[:n], "/"))
			}
			return true
		}
	}
	return false
}
