package digest

import (
	"html"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"sallyport/internal/markdown"
)

// maxPasses bounds Clean: a text can be built so that each removal joins the
// halves of another comment.
const maxPasses = 4

// Clean removes from Markdown what a reader on GitHub cannot see. Code keeps
// its visible text exactly, and cleaning twice equals cleaning once.
func Clean(text string) string {
	for range maxPasses {
		// Markup goes first: an invisible character can keep a fence from being
		// one, and without it the comments behind would pass for code.
		cleaned := stripInvisible(stripHidden(text))
		if cleaned == text {
			return text
		}
		text = cleaned
	}
	// All that was hidden went in the first pass. What is left only looks like
	// markup, and as code it stays what it is.
	return fenced(text)
}

// CleanTitle cleans a title, which is not Markdown: "[WIP]: fix" is no link
// definition there, and a tag is shown as it was typed.
func CleanTitle(title string) string {
	const lead = "Title: "
	if strings.Contains(title, "<!--") {
		return strings.TrimPrefix(Clean(lead+title), lead)
	}
	return stripInvisible(title)
}

var reference = regexp.MustCompile(`^&#?[0-9A-Za-z]{1,32};`)

func stripHidden(text string) string {
	if !mayHide(text) {
		return text
	}
	marks := markdown.Lay(text).Marks
	var b strings.Builder
	b.Grow(len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '&' && !marks[i].Has(markdown.Code) && (i == 0 || text[i-1] != '\\') {
			ref := reference.FindString(text[i:min(i+40, len(text))])
			if r, _ := utf8.DecodeRuneInString(html.UnescapeString(ref)); markdown.Invisible(r) {
				i += len(ref) - 1
				continue
			}
		}
		if !marks[i].Has(markdown.Hidden) {
			b.WriteByte(text[i])
		}
	}
	return b.String()
}

// mayHide spares plain prose the parser.
func mayHide(text string) bool {
	return strings.ContainsAny(text, "<[|&") || strings.Contains(text, "```") || strings.Contains(text, "~~~")
}

// flags are the only visible use of tag characters: England, Scotland, Wales.
var flags = []string{
	"🏴\U000E0067\U000E0062\U000E0065\U000E006E\U000E0067\U000E007F",
	"🏴\U000E0067\U000E0062\U000E0073\U000E0063\U000E0074\U000E007F",
	"🏴\U000E0067\U000E0062\U000E0077\U000E006C\U000E0073\U000E007F",
}

// stripInvisible removes invisible characters, except where one shapes the
// character before it. A run of them, which could spell a message, never stays.
func stripInvisible(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	last := ' '
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		if r == '🏴' {
			for _, flag := range flags {
				if strings.HasPrefix(text[i:], flag) {
					size = len(flag)
				}
			}
		}
		switch {
		case r == utf8.RuneError:
			b.WriteRune(r) // stray bytes must not join into a character
			last = r
		case !markdown.Invisible(r) || shapes(last, r, text[i+size:]):
			b.WriteString(text[i : i+size])
			last = r
		}
		i += size
	}
	return b.String()
}

// shapes reports whether the invisible r changes how the character before it
// is drawn, as in emoji, Persian, the scripts of India and variants of Han.
func shapes(before, r rune, rest string) bool {
	const nonJoiner, joiner, textStyle, emojiStyle = '\u200C', '\u200D', '\uFE0E', '\uFE0F'
	switch {
	case before == emojiStyle:
		return r == joiner
	case before < utf8.RuneSelf:
		return r == emojiStyle && strings.ContainsRune("#*0123456789", before) && strings.HasPrefix(rest, "\u20E3")
	case markdown.Invisible(before):
		return false
	case r == textStyle || r == emojiStyle:
		return unicode.IsSymbol(before) || unicode.IsPunct(before) || before == 'ℹ'
	case r == joiner || r == nonJoiner:
		return unicode.In(before, unicode.So, unicode.Sk, unicode.L, unicode.M) && !unicode.In(before, unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Han)
	}
	return unicode.Is(unicode.Variation_Selector, r) && unicode.In(before, unicode.Han, unicode.Mongolian)
}

func fenced(text string) string {
	longest, run := 2, 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + text + "\n" + fence
}
