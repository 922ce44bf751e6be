package gateway

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sallyport/gateway/internal/mcpwire"
	"sallyport/internal/secret"
)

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

var namedValue = regexp.MustCompile(`(?s)^([\w.-]+)(=|: *)(.*)$`)

// hideArgs finds credentials on a command line: in the value of an option such
// as --api-key, in NAME=value or in "Header: value", or by their shape.
func hideArgs(args []string) (shown, hidden []string) {
	for i, arg := range args {
		option := ""
		if i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") {
			option = args[i-1]
		}
		found := credentialsIn(option, arg)
		hidden = append(hidden, found...)
		shown = append(shown, longestFirst(found, 1).scrubText(arg))
	}
	return shown, hidden
}

// credentialsIn returns a setting's value if it is a credential, and each
// credential inside it: a server may repeat the token and not the whole header.
func credentialsIn(name, value string) (found []string) {
	switch {
	case namesCredential(name):
		scheme, token, _ := strings.Cut(value, " ")
		found = append(found, value, token)
		if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
			user, password, _ := strings.Cut(string(pair), ":")
			found = append(append(found, password), credentialsIn("user", user)...)
		}
	case looksSecret(value) && !idName.MatchString(name):
		found = append(found, value)
	}
	if u, err := url.Parse(value); err == nil && u.Host != "" {
		return append(found, credentialsInURL(u)...)
	}
	if pair := namedValue.FindStringSubmatch(value); pair != nil && namesCredential(pair[1]) {
		found = append(found, pair[3]) // whole, since it may hold a semicolon
	}
	// The pairs of a connection string or a cookie, or the one of an argument.
	for part := range strings.SplitSeq(value, ";") {
		if pair := namedValue.FindStringSubmatch(strings.TrimSpace(part)); pair != nil && len(part) <= maxPairBytes {
			if strings.EqualFold(name, "Cookie") {
				found = append(found, pair[3])
			}
			found = append(found, credentialsIn(pair[1], pair[3])...)
		}
	}
	return found
}

// maxPairBytes bounds the work on pairs within pairs.
const maxPairBytes = 4 << 10

func credentialsInURL(u *url.URL) (found []string) {
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		found = append(credentialsIn("user", u.User.Username()), password, basic)
	}
	// The whole path, since a segment may as well be an id that results need.
	if path := u.EscapedPath(); hidePath(path) != path {
		found = append(found, path)
	}
	for name, values := range u.Query() {
		for _, value := range values {
			found = append(found, credentialsIn(name, value)...)
		}
	}
	return found
}

func (t TransportConfig) credentials() credentials {
	_, all := hideArgs(t.Args)
	for name, value := range t.Headers {
		all = append(all, credentialsIn(name, strings.TrimSpace(value))...)
	}
	for name, value := range t.Env {
		all = append(all, credentialsIn(name, value)...)
	}
	if u, err := url.Parse(t.URL); err == nil {
		all = append(all, credentialsInURL(u)...)
	}
	return longestFirst(all, minCredentialBytes)
}

// longestFirst returns every spelling of the values that have so many bytes, in
// the order in which they must be taken out.
func longestFirst(values []string, minBytes int) credentials {
	all := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return len(value) < minBytes })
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
