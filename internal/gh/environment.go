package gh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sallyport/internal/secret"
)

const (
	publicHost     = "github.com"
	enterprisePath = "/api/v3"
)

// Environment is what a command-line tool needs to read one repository.
type Environment struct {
	Repo    Repo
	APIURL  string
	Token   secret.Value
	Timeout time.Duration // for one attempt
}

// ReadEnvironment reads the variables of GitHub's CLI and of Actions. If none
// names a repository, it asks git for the working directory's origin. Its
// errors name the variable to set, and hold no credential.
func ReadEnvironment(ctx context.Context, getenv func(string) string) (Environment, error) {
	first := func(names ...string) (value string) {
		for _, name := range names {
			value = cmp.Or(value, strings.TrimSpace(getenv(name)))
		}
		return value
	}
	env := Environment{APIURL: first("GITHUB_API_URL"), Timeout: defaultTimeout}
	named := strings.ToLower(first("GH_HOST"))
	host := cmp.Or(named, publicHost)

	name := first("GH_REPO", "GITHUB_REPOSITORY")
	remote := name == ""
	if remote {
		origin, err := exec.CommandContext(ctx, "git", "remote", "get-url", "origin").Output()
		if err != nil {
			return Environment{}, errors.New("no repository: set GH_REPO to OWNER/NAME")
		}
		name = strings.TrimSpace(string(origin))
	}
	repoHost, repo, ok := locate(name)
	switch {
	// A clone can come from anywhere, so its remote never chooses where the token goes.
	case remote && (!ok || repoHost == "" || env.APIURL == "" && repoHost != host):
		return Environment{}, fmt.Errorf("the git remote origin is not a repository on %s: set GH_REPO, or GH_HOST", host)
	case !ok:
		return Environment{}, errors.New("GH_REPO or GITHUB_REPOSITORY must be OWNER/NAME or HOST/OWNER/NAME")
	case !remote && repoHost != "":
		host, named = repoHost, repoHost
	}
	env.Repo = repo

	env.APIURL = cmp.Or(env.APIURL, apiOf(host))
	base, err := parseAPIURL(env.APIURL)
	switch {
	case err != nil || strings.Contains(host, "/"):
		return Environment{}, errors.New("GITHUB_API_URL must be a URL such as https://HOST/api/v3, and GH_HOST a bare host name")
	// Actions always sets GITHUB_API_URL, and on that server the repository's name may be a stranger's.
	case named != "" && !slices.Contains([]string{named, "api." + named}, strings.ToLower(base.Host)):
		return Environment{}, fmt.Errorf("GITHUB_API_URL is on %s, but GH_REPO or GH_HOST names %s: unset one", base.Host, named)
	}
	tokens := []string{"GH_TOKEN", "GITHUB_TOKEN"}
	if strings.HasSuffix(base.Path, enterprisePath+"/") {
		tokens = append([]string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}, tokens...)
	}
	if env.Token = secret.Value(first(tokens...)); env.Token == "" {
		return Environment{}, errors.New("no token: set GH_TOKEN or GITHUB_TOKEN")
	}
	if text := first("GH_DEADLINE_SECONDS"); text != "" {
		seconds, err := strconv.ParseFloat(text, 64)
		if valid := err == nil && seconds > 0 && seconds <= 24*60*60; !valid {
			return Environment{}, errors.New("GH_DEADLINE_SECONDS must be a number of seconds, above 0 and at most a day")
		}
		env.Timeout = time.Duration(seconds * float64(time.Second))
	}
	return env, nil
}

func apiOf(host string) string {
	if host == publicHost || strings.HasSuffix(host, ".ghe.com") {
		return "https://api." + host
	}
	return "https://" + host + enterprisePath
}

var scpRemote = regexp.MustCompile(`^[\w.-]+@([\w.-]+):/?(.*)$`)

// locate reads OWNER/NAME, HOST/OWNER/NAME or the URL of a clone.
func locate(text string) (host string, repo Repo, ok bool) {
	name := text
	if match := scpRemote.FindStringSubmatch(text); match != nil {
		host, name = match[1], strings.TrimSuffix(match[2], ".git")
	} else if u, err := url.Parse(text); err == nil && u.Host != "" {
		host, name = u.Host, strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
		if u.Scheme == "ssh" {
			host = strings.TrimPrefix(u.Hostname(), "ssh.")
		}
	} else if strings.Count(text, "/") == 2 {
		host, name, _ = strings.Cut(text, "/")
	}
	repo, err := ParseRepo(name)
	return strings.ToLower(host), repo, err == nil
}
