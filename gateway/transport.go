package gateway

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sallyport/gateway/internal/upstream"
	"sallyport/gateway/policy"
	"sallyport/internal/secret"
)

// Transport is how a server is reached.
type Transport string

// The transports.
const (
	Remote  Transport = "mcp_remote"
	Stdio   Transport = "local_stdio"
	Example Transport = "example" // the server behind InstallExample

	remoteAlias Transport = "remote_http"
)

// TransportConfig has either a URL and headers, or a command, its arguments and
// its whole environment.
type TransportConfig struct {
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

// TransportView is a TransportConfig without its credentials.
type TransportView struct {
	URL         string   `json:"url,omitempty" doc:"Without its user and query."`
	HeaderNames []string `json:"headerNames,omitempty"`
	Command     string   `json:"command,omitempty"`
	Args        []string `json:"args,omitempty"`
	EnvNames    []string `json:"envNames,omitempty"`
	// HasCredentials says that the view is not the whole configuration.
	HasCredentials bool `json:"hasCredentials"`
}

var (
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	envName    = regexp.MustCompile(`^[^=\x00]+$`)
)

// check never quotes a value, which could be a credential.
func (t TransportConfig) check(named Transport) (Transport, error) {
	transport := Remote
	switch {
	case t.URL != "" && t.Command == "" && len(t.Args)+len(t.Env) == 0:
		u, err := url.Parse(t.URL)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
			return "", errors.New("transportConfig.url must be an http:// or https:// URL")
		}
	case t.Command != "" && t.URL == "" && len(t.Headers) == 0:
		transport = Stdio
	default:
		return "", errors.New("transportConfig takes either url and headers, or command, args and env")
	}
	for name, value := range t.Headers {
		if !headerName.MatchString(name) || checkText(name, value, 16<<10) != nil {
			return "", errors.New("transportConfig.headers must map header names to single lines")
		}
	}
	for name, value := range t.Env {
		if !envName.MatchString(name) || strings.ContainsRune(value, 0) {
			return "", errors.New("transportConfig.env must map variable names to values without NUL")
		}
	}
	if named == "" || named == transport || named == remoteAlias && transport == Remote {
		return transport, nil
	}
	if err := policy.OneOf("transport", named, Remote, remoteAlias, Stdio); err != nil {
		return "", err
	}
	return "", fmt.Errorf("transport is %s, but transportConfig describes %s", named, transport)
}

func (t TransportConfig) view() TransportView {
	v := TransportView{Command: t.Command, HeaderNames: slices.Sorted(maps.Keys(t.Headers)), EnvNames: slices.Sorted(maps.Keys(t.Env))}
	if u, err := url.Parse(t.URL); err == nil {
		v.HasCredentials = u.User != nil || u.RawQuery != ""
		path := hidePath(u.EscapedPath())
		v.URL = (&url.URL{Scheme: u.Scheme, Host: u.Host}).String() + path
		v.HasCredentials = v.HasCredentials || path != u.EscapedPath()
	}
	v.Args, _ = hideArgs(t.Args)
	v.HasCredentials = v.HasCredentials || len(t.Headers)+len(t.Env) > 0 || !slices.Equal(v.Args, t.Args)
	return v
}

// unsealed is as much of a view as may be stored in the clear, or in the audit
// log. Any argument, and any path, could be a credential that has no known shape.
func (v TransportView) unsealed() TransportView {
	if u, err := url.Parse(v.URL); err == nil {
		v.URL = (&url.URL{Scheme: u.Scheme, Host: u.Host}).String()
	}
	v.Args = nil
	return v
}

func (t TransportConfig) upstream() upstream.Config {
	conceal := func(plain map[string]string) map[string]secret.Value {
		values := map[string]secret.Value{}
		for name, value := range plain {
			values[name] = secret.Value(value)
		}
		return values
	}
	return upstream.Config{URL: t.URL, Headers: conceal(t.Headers), Command: t.Command, Args: t.Args, Env: conceal(t.Env)}
}
