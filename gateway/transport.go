package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"sallyport/gateway/internal/mcpwire"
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

// hidePath finds credentials in a URL's path, where hosted servers often put them.
func hidePath(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if looksSecret(segment) {
			segments[i] = secret.Placeholder
		}
	}
	return strings.Join(segments, "/")
}

// hideArgs finds credentials on a command line: by their shape, or as the value
// of an option such as --api-key.
func hideArgs(args []string) (shown, hidden []string) {
	for i, arg := range args {
		name, value, assigned := strings.Cut(arg, "=")
		switch {
		case i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && namesCredential(args[i-1]):
			shown, hidden = append(shown, secret.Placeholder), append(hidden, arg)
		case assigned && namesCredential(name):
			shown, hidden = append(shown, secret.Redact(name)+"="+secret.Placeholder), append(hidden, value)
		case secret.Redact(arg) != arg:
			shown, hidden = append(shown, secret.Redact(arg)), append(hidden, arg)
		default:
			shown = append(shown, arg)
		}
	}
	return shown, hidden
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

// credentials are the values of a connection that must not reach an agent even
// if the server repeats them, as one that prints its environment does.
type credentials []string

var (
	oneWord = regexp.MustCompile(`^[A-Za-z0-9_+=-]+$`)
	random  = regexp.MustCompile(`[A-Za-z0-9]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	idName  = regexp.MustCompile(`(?i)(^|[-_])id$`)
)

// looksSecret takes one word with a long run of letters and digits for a
// credential, and so not a path, a host or "my-project-2030".
func looksSecret(value string) bool {
	return secret.Redact(value) != value || oneWord.MatchString(value) && strings.ContainsAny(random.FindString(value), "0123456789")
}

var credentialName = regexp.MustCompile(`(?i)key$|(^|[-_])(auth|pass|pat|token)([-_]|$)`)

// namesCredential takes more names than namesSecret, which must leave an
// approver the "key" of a map.
func namesCredential(name string) bool { return namesSecret(name) || credentialName.MatchString(name) }

// Shorter values would blank out ordinary words.
const minCredentialBytes = 8

func (t TransportConfig) credentials() credentials {
	_, all := hideArgs(t.Args)
	add := func(name, value string) {
		if namesCredential(name) || looksSecret(value) && !idName.MatchString(name) {
			_, token, _ := strings.Cut(value, " ")
			all = append(all, value, token)
		}
	}
	for name, value := range t.Headers {
		add(name, value)
	}
	for name, value := range t.Env {
		add(name, value)
	}
	if u, err := url.Parse(t.URL); err == nil && t.URL != "" {
		password, _ := u.User.Password()
		add("password", password)
		add("user", u.User.Username())
		if u.User != nil {
			basic := http.Request{Header: http.Header{}}
			basic.SetBasicAuth(u.User.Username(), password)
			add("authorization", basic.Header.Get("Authorization"))
		}
		// The whole path, since a segment may as well be an id that results need.
		if path := u.EscapedPath(); hidePath(path) != path {
			all = append(all, path)
		}
		for name, values := range u.Query() {
			for _, value := range values {
				add(name, value)
			}
		}
	}
	all = slices.DeleteFunc(all, func(value string) bool { return len(value) < minCredentialBytes })
	for _, value := range all {
		// Tools often return JSON as text, where the value is escaped once more.
		quoted := mcpwire.AppendText(nil, value)
		all = append(all, string(quoted[1:len(quoted)-1]), url.QueryEscape(value))
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

func (c credentials) scrubText(text string) string {
	for _, value := range c {
		text = strings.ReplaceAll(text, value, secret.Placeholder)
	}
	return text
}

func (c credentials) scrub(value json.RawMessage) json.RawMessage {
	// Without a backslash, a value cannot be spelt in another way.
	if len(c) == 0 || !bytes.ContainsRune(value, '\\') && !slices.ContainsFunc(c, func(s string) bool { return bytes.Contains(value, []byte(s)) }) {
		return value
	}
	return rewrite(value, func(_ *jsontext.Decoder, _ jsontext.Kind, text string) string { return c.scrubText(text) })
}
