// Package inert makes an agent's text, or a stranger's, safe to post on GitHub.
// The text stays readable, but holds no secret, and cannot mention anyone, fire
// a command, close an issue, load an image, hide anything or pose as Sallyport.
//
// Where a character has to go, one that looks like it takes its place. Nothing
// invisible is used: whoever strips that would bring the command back.
package inert

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"sallyport/internal/markdown"
	"sallyport/internal/secret"
)

// The look-alikes.
const (
	deadAt       = "\uFF20"
	deadSlash    = "\u2215"
	deadHyphen   = "\u2011"
	deadBacktick = "\u02CB"
)

// Code returns text as a code span on one line. In a table's cell, the caller
// must still escape "|". Commands are as for Markdown.
func Code(text string, commands ...string) string {
	return defuse(span(strings.Join(strings.Fields(clean(text)), " ")), commands...)
}

// Block returns text as a fenced block, with no line end after it. It must
// start at the beginning of a line.
func Block(text string) string { return defuse(fence(clean(text), "")) }

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n")

// clean removes what a reader cannot see, and then secrets, which that may have disguised.
func clean(text string) string {
	previous := ' '
	return secret.Redact(strings.Map(func(r rune) rune {
		// Emoji and several scripts need one of these after a character of their own.
		joins := (r == '\u200C' || r == '\u200D' || r == '\uFE0F') && previous >= utf8.RuneSelf && previous != r &&
			(previous == '\uFE0F' || !markdown.Invisible(previous))
		if !joins && r != '\n' && r != '\t' && (unicode.IsControl(r) || markdown.Invisible(r)) {
			return -1
		}
		previous = r
		return r
	}, lineEnds.Replace(strings.ToValidUTF8(text, "\uFFFD"))))
}

// Workflows look for these anywhere in a comment, code included. Other names in
// code are left alone: they are decorators, paths and packages.
var (
	agents  = regexp.MustCompile(`(?i)@(?:claude|copilot|codex|cursor|gemini|devin|openhands|coderabbit|dependabot)`)
	slashes = regexp.MustCompile(`(?i)/(?:blis-pr-review|approve-issue-for-pr-delivery)`)
	// Many bots take any line that starts with a slash and a word for a command.
	slashLine = regexp.MustCompile(`(?mi)^/[a-z][\w-]*(?:[ \t]|$)`)
	markers   = regexp.MustCompile(`(?i)(?:DELIVER|QA)-VERDICT|DELIVER-DISMISSALS|-READ-FAILED|AUTHOR-GATE|<!--\s*sallyport`)
	// A squash merge makes a description into a commit message, where code is no shelter.
	closing = regexp.MustCompile(`(?i)((?:\b|_)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?))([ \t:*_~\\]*(?:\n[ \t>*_~\\]*)?(?:\[(?:[^\[\]\n]*\]\()?|<)?` +
		`(?:(?:[\w.-]+/[\w.-]+)?#\d|gh-\d|https?://\S+/(?:issues|pull)/\d))`)
)

// defuse disarms what acts through the raw text of a comment, wherever it stands.
// It adds and removes no Markdown syntax.
func defuse(text string, commands ...string) string {
	lower := strings.ToLower(strings.ToUpper(text))
	replace := func(pattern *regexp.Regexp, live, dead string, hints ...string) {
		if containsAny(lower, hints...) {
			text = pattern.ReplaceAllStringFunc(text, func(match string) string { return strings.ReplaceAll(match, live, dead) })
		}
	}
	replace(agents, "@", deadAt, "@c", "@d", "@g", "@o")
	replace(slashes, "/", deadSlash, "/blis-", "/approve-")
	if strings.HasPrefix(text, "/") || strings.Contains(text, "\n/") {
		replace(slashLine, "/", deadSlash, "/")
	}
	replace(markers, "-", deadHyphen, "-verdict", "-dismissals", "-read-failed", "author-gate", "<!--")
	for _, name := range commands {
		if name != "" && strings.Contains(lower, name) {
			pattern := regexp.MustCompile(`(?i)` + regexp.QuoteMeta(name))
			replace(pattern, "@", deadAt, name)
			replace(pattern, "/", deadSlash, name)
		}
	}
	if containsAny(lower, "#", "gh-", "/issues/", "/pull/") && containsAny(lower, "close", "fix", "resolve") {
		text = closing.ReplaceAllString(text, "$1 issue$2")
	}
	return text
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// maxTicks is far below the lengths at which GitHub's parser stops counting backticks.
const maxTicks = 16

// ticks returns the code, and a run of backticks that is longer than any in it.
func ticks(code string, least int) (string, string) {
	code = strings.ReplaceAll(code, strings.Repeat("`", maxTicks), strings.Repeat(deadBacktick, maxTicks))
	run := strings.Repeat("`", least)
	for strings.Contains(code, run) {
		run += "`"
	}
	return code, run
}

func span(code string) string {
	code, run := ticks(code, 1)
	switch {
	case strings.TrimSpace(code) == "":
		code = " "
	case strings.Trim(code, "` ") != code:
		code = " " + code + " "
	}
	return run + code + run
}

func fence(code, language string) string {
	code, run := ticks(strings.TrimSuffix(code, "\n"), 3)
	return run + language + "\n" + code + "\n" + run
}
