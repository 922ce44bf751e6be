package gh

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Repo names a repository. ID is 0 where only the name is known.
type Repo struct {
	ID    int64  `json:"id"`
	Owner string `json:"owner"`
	Name  string `json:"name"`
}

var fullName = regexp.MustCompile(`^([\w-]+)/([\w.-]+)$`)

// ParseRepo reads "owner/name".
func ParseRepo(text string) (Repo, error) {
	match := fullName.FindStringSubmatch(text)
	if match == nil || match[2] == "." || match[2] == ".." {
		return Repo{}, fmt.Errorf("%q is not a repository: want OWNER/NAME", text)
	}
	return Repo{Owner: match[1], Name: match[2]}, nil
}

func (r Repo) String() string { return r.Owner + "/" + r.Name }

// path returns a route under the repository. Strings among args must already
// be escaped, with url.PathEscape or escapeSegments.
func (r Repo) path(format string, args ...any) string {
	return "repos/" + url.PathEscape(r.Owner) + "/" + url.PathEscape(r.Name) + fmt.Sprintf(format, args...)
}

// escapeSegments escapes a file's path or a branch's name, keeping its slashes.
func escapeSegments(name string) string {
	return strings.ReplaceAll(url.PathEscape(name), "%2F", "/")
}

// checkPath refuses the names that escaping leaves able to select another route.
func checkPath(path string) error {
	path, _, _ = strings.Cut(path, "?")
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || segment == "." || segment == ".." {
			return errBadName
		}
	}
	return nil
}

// repositoryPrefix matches both ways in which a route can name its repository.
var repositoryPrefix = regexp.MustCompile(`^(repos/[^/]+/[^/]+|repositories/\d+)`)

var (
	freeTail = regexp.MustCompile(`/(contents|compare|branches|heads|labels|statuses)/.*`)
	freeName = regexp.MustCompile(`/(collaborators|commits)/[^/]+`)
	number   = regexp.MustCompile(`/\d+\b`)
)

// endpoint reduces a request to its route. GitHub counts points by route, and
// a span's name should hold nobody's name.
func endpoint(method, path string) string {
	path = repositoryPrefix.ReplaceAllString(path, "repos/{repo}")
	path = freeName.ReplaceAllString(path, "/$1/{name}")
	path = freeTail.ReplaceAllString(path, "/$1/{name}")
	return method + " /" + number.ReplaceAllString(path, "/{id}")
}
