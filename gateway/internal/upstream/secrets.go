package upstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"net/url"
	"slices"
	"strings"

	"sallyport/gateway/internal/mcpwire"
	"sallyport/internal/secret"
)

// secrets are the configured values that no error may repeat, longest first.
// Servers do quote the credential that they refuse.
type secrets []string

// Shorter values, such as DEBUG=1, would blank out ordinary words and numbers.
const minSecretBytes = 6

func secretsOf(config Config) secrets {
	var values []string
	for _, value := range config.Headers {
		_, token, _ := strings.Cut(value.Reveal(), " ")
		values = append(values, value.Reveal(), token)
	}
	for _, value := range config.Env {
		values = append(values, value.Reveal())
	}
	if u, err := url.Parse(config.URL); err == nil {
		password, _ := u.User.Password()
		values = append(values, u.RawQuery, u.User.Username(), password, basicCredentials(u.User))
		for _, query := range u.Query() {
			values = append(values, query...)
		}
	}
	var all secrets
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) >= minSecretBytes {
			quoted := mcpwire.AppendText(nil, value)
			all = append(all, value, url.QueryEscape(value), string(quoted[1:len(quoted)-1]))
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

func (s secrets) scrub(text string) string {
	for _, value := range s {
		text = strings.ReplaceAll(text, value, secret.Placeholder)
	}
	return text
}

func (s secrets) scrubError(err error) error {
	if text := s.scrub(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// occurIn looks into JSON, however its strings are escaped. What it cannot read
// counts as holding a secret.
func (s secrets) occurIn(data json.RawMessage) bool {
	if len(s) == 0 {
		return false
	}
	plain := jsontext.Value(bytes.Clone(data))
	if plain.Format(jsontext.PreserveRawStrings(false)) != nil {
		return true
	}
	return s.scrub(string(plain)) != string(plain)
}
