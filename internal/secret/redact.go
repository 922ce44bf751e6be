package secret

import (
	"regexp"
	"slices"
	"strings"
)

// A shape is one kind of credential. If its pattern has a group, only the group
// is the secret; the rest is context, and stays.
type shape struct {
	hint    string // lower-case text without which the pattern cannot match
	pattern *regexp.Regexp
}

// boundary is the start of a word, also after an escape in JSON or in a URL.
const boundary = `(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2})`

var shapes = []shape{
	// A key whose end is missing is taken for as long as it looks like one.
	{"private key", regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----` +
		`(?:(?:[^-]|-[^-]|--[^-])*-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----` +
		`|(?:(?:[\s>]|\\[nr])*(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info): [\w,-]+))*)`)},
	// An installation token is ghs_, the App's id and a whole JWT.
	{"ghs_", regexp.MustCompile(`ghs_[A-Za-z0-9._-]{35,}[A-Za-z0-9_-]`)},
	{"gh", regexp.MustCompile(`gh[pour]_[A-Za-z0-9]{30,}`)},
	{"github_pat_", regexp.MustCompile(`github_pat_[A-Za-z0-9_]{30,}`)},
	{"v1.", regexp.MustCompile(`v1\.[0-9a-f]{40}\b`)},
	{"sp", regexp.MustCompile(`sp[rgkn]_[A-Z2-7]{26,}`)},
	{"eyj", regexp.MustCompile(`eyJ[A-Za-z0-9_-]{8,}(?:\.[A-Za-z0-9_-]*)+\.[A-Za-z0-9_-]+`)},
	{"sk-", regexp.MustCompile(boundary + `(sk-[A-Za-z0-9_-]{20,})`)},
	{"k_live_", regexp.MustCompile(`[sr]k_live_[A-Za-z0-9]{16,}`)},
	{"xox", regexp.MustCompile(`xox[a-z]-[A-Za-z0-9-]{10,}`)},
	{"glpat-", regexp.MustCompile(`glpat-[A-Za-z0-9_-]{20,}`)},
	{"npm_", regexp.MustCompile(`npm_[A-Za-z0-9]{36,}`)},
	{"aiza", regexp.MustCompile(`AIza[A-Za-z0-9_-]{35,}`)},
	{"akia", regexp.MustCompile(`AKIA[A-Z0-9]{16}\b`)},
	{"asia", regexp.MustCompile(`ASIA[A-Z0-9]{16}\b`)},
	{"secret", regexp.MustCompile(`(?i)secret_?access_?key[\\"' \t]*[:=][\\"' \t]*([A-Za-z0-9+/]{40,}=*)`)},
	{"session", regexp.MustCompile(`(?i)session_?token[\\"' \t]*[:=][\\"' \t]*([A-Za-z0-9+/]{40,}=*)`)},
	{"authorization", regexp.MustCompile(`(?i)authorization[\\"' \t]*[:=][\\"'\[ \t]*(?:bearer|basic|token)[ \t]+([A-Za-z0-9._~+/-]+=*)`)},
	// Outside a header, only what is too long to be a word.
	{"bearer", regexp.MustCompile(`(?i)bearer[ \t]+([A-Za-z0-9._~+/-]{20,}=*)`)},
	{"://", regexp.MustCompile(`://[^\s/?#:"'<>]*:([^\s/?#"<>]+)@`)},
}

// Redact replaces everything in text that has the shape of a credential with
// Placeholder. It takes time linear in the text's size.
func Redact(text string) string {
	lower := strings.ToLower(text)
	var spans [][]int
	for _, s := range shapes {
		if strings.Contains(lower, s.hint) {
			for _, match := range s.pattern.FindAllStringSubmatchIndex(text, -1) {
				spans = append(spans, match[len(match)-2:])
			}
		}
	}
	if spans == nil {
		return text
	}
	// Every shape sees the original text, so that taking out one secret cannot
	// leave the rest of a longer one unrecognised.
	slices.SortFunc(spans, func(a, b []int) int { return a[0] - b[0] })
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span[0] >= done {
			out.WriteString(text[done:span[0]])
			out.WriteString(Placeholder)
		}
		done = max(done, span[1])
	}
	out.WriteString(text[done:])
	return out.String()
}
