package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sallyport/internal/markdown"
	"sallyport/internal/repos"
	"sallyport/trust"
)

// functions are what templates may call. None returns markup, so html/template
// escapes everything that they produce.
func (c *Console) functions() template.FuncMap {
	stylesheet, icon := c.root+staticPath("console.css"), c.root+staticPath("icon.svg")
	return template.FuncMap{
		"root":       func() string { return c.root },
		"link":       func(path string) string { return c.root + path },
		"stylesheet": func() string { return stylesheet },
		"icon":       func() string { return icon },
		"version":    func() string { return c.version },
		"onGitHub":   c.onGitHub,
		"hasGitHub":  func() bool { return c.github != nil },

		"trusted":     func() trust.Tier { return trust.Trusted },
		"verifyAfter": func() trust.Tier { return trust.VerifyAfter },
		"neverTrust":  func() trust.Tier { return trust.NeverTrust },

		"hasConditions": hasConditions,

		"list":     func(words ...string) []string { return words },
		"join":     strings.Join,
		"tone":     func(state string) string { return tones[state] },
		"words":    strings.NewReplacer("_", " ", "needs-human", "needs a human").Replace,
		"exact":    exact,
		"brief":    brief,
		"indent":   indent,
		"sentence": sentence,
		"count":    count,
		"utc":      func(t time.Time) string { return t.UTC().Format(time.DateTime) },
		"rfc3339":  func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"relative": func(t time.Time) string { return relative(t, time.Now()) },
		"between":  func(from, to time.Time) string { return to.Sub(from).Round(time.Second).String() },
	}
}

// onGitHub returns the address of a thread, or "" without GitHub.
func (c *Console) onGitHub(repo repos.Repository, number int) string {
	if c.github == nil {
		return ""
	}
	// GitHub sends a pull request's number on from here.
	return fmt.Sprintf("%s/%s/%s/issues/%d", c.github.WebURL, url.PathEscape(repo.Owner), url.PathEscape(repo.Name), number)
}

// tones colour the states of every kind of thing. Any other state is grey.
var tones = func() map[string]string {
	tones := map[string]string{}
	for tone, states := range map[string]string{
		"good":   "allowed allow granted converged executed approved active healthy ready include",
		"bad":    "denied deny blocked block rejected failed unhealthy destructive exclude rate_limited",
		"wait":   "pending require_approval quarantined needs-human awaiting_approvals write",
		"unsure": "unknown uncountable",
		"busy":   "queued waiting running reported executing implementing verifying correcting",
	} {
		for state := range strings.FieldsSeq(states) {
			tones[state] = tone
		}
	}
	return tones
}()

// exact spells out the characters that would hide or reorder text, for what a
// person has to judge by reading.
func exact(text string) string {
	if !strings.ContainsFunc(text, markdown.Invisible) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if markdown.Invisible(r) {
			fmt.Fprintf(&b, "‹%U›", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// indent lays JSON out, and loses none of it.
func indent(value json.RawMessage) string {
	const maxIndented = 256 << 10 // deep nesting multiplies the size
	var laid bytes.Buffer
	if len(value) > maxIndented || json.Indent(&laid, value, "", "  ") != nil {
		return exact(unescape(string(value)))
	}
	return exact(unescape(laid.String()))
}

var jsonEscape = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4})+|\\.`)

// unescape spells out the \uXXXX escapes of JSON. An agent could write its
// arguments in them, and nobody can judge those by reading.
func unescape(text string) string {
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var plain string
		if len(escape) == 2 || json.Unmarshal([]byte(`"`+escape+`"`), &plain) != nil {
			return escape
		}
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(plain) // any string can be encoded
		return quoted.String()[1 : quoted.Len()-len("\"\n")]
	})
}

var sha256Hex = regexp.MustCompile(`\b([0-9a-f]{12})[0-9a-f]{52}\b`)

// brief shortens the hashes in a reason. The audit log has them whole.
func brief(reason string) string { return exact(sha256Hex.ReplaceAllString(reason, "$1…")) }

// sentence makes one of a clause of ours.
func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	if first := clause[0]; 'a' <= first && first <= 'z' {
		clause = strings.ToUpper(clause[:1]) + clause[1:]
	}
	return strings.TrimSuffix(clause, ".") + "."
}

// count groups a number's digits in threes.
func count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func relative(t, now time.Time) string {
	gap, layout := now.Sub(t), "%d %s ago"
	if gap < 0 {
		gap, layout = -gap, "in %d %s"
	}
	switch {
	case gap < time.Minute && t.After(now):
		return "within a minute"
	case gap < time.Minute:
		return "just now"
	case gap < time.Hour:
		return fmt.Sprintf(layout, gap/time.Minute, "min")
	case gap < 48*time.Hour:
		return fmt.Sprintf(layout, gap/time.Hour, "h")
	case gap < 14*24*time.Hour:
		return fmt.Sprintf(layout, gap/(24*time.Hour), "days")
	}
	return t.UTC().Format("2 Jan 2006")
}
