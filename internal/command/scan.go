package command

import (
	"html"
	"strings"
	"unicode"
	"unicode/utf8"

	"sallyport/internal/markdown"
)

// word is a whole "@name" or "/name" in the author's own prose.
type word struct {
	name  string // in lower case
	end   int
	line  int
	first bool // nothing visible precedes it on its line
}

func (w word) mention() bool { return w.name[0] == '@' }

// leads reports whether the word can fire with no mention before it.
func (w word) leads() bool { return w.mention() || w.first }

// notProse marks what fires nothing.
const notProse = markdown.Code | markdown.Hidden | markdown.Quoted | markdown.Cited | markdown.Aside

// scan returns the words that could be commands. A name must be written in one
// piece, so the usual ways of defusing a mention work, but its neighbours are
// the characters that a reader sees, whatever markup lies between.
func scan(text string) (markdown.Layout, []word) {
	if !mayHoldWord(text) {
		return markdown.Layout{}, nil
	}
	layout := markdown.Lay(text)
	end := len(text)
	if mail, ok := layout.Mail(); ok && !mail.Marked {
		end = mail.Header
	}
	var words []word
	line, first, inURL, before := 0, true, false, ' '
	for i := 0; i < end; {
		at, r, next := see(layout, i)
		if at >= end {
			break
		}
		if stop := nameEnd(text, at); stop > at && !inURL && opens(before) && prose(layout.Marks[at:stop]) && closes(layout, stop) {
			words = append(words, word{strings.ToLower(text[at:stop]), stop, line, first})
		}
		switch {
		case r == '\n' || r == '\r':
			line, first, inURL = line+1, true, false
		case unicode.IsSpace(r):
			inURL = false
		case r >= utf8.RuneSelf && unicode.IsPunct(r):
			first, inURL = false, false
		default:
			first = false
			inURL = inURL || strings.HasPrefix(text[at:], "://") || strings.HasPrefix(text[at:], "www.") && !joins(before)
		}
		before, i = r, next
	}
	return layout, words
}

// see returns the first character at or after i that takes up room, with its
// bounds. At the end of the text that is a line break.
func see(l markdown.Layout, i int) (at int, r rune, next int) {
	for ; i < len(l.Text); i = next {
		r, size := utf8.DecodeRuneInString(l.Text[i:])
		next = i + size
		m := l.Marks[i]
		if m.Has(markdown.Hidden) || m.Has(markdown.Inline) && !m.Has(markdown.Shown) {
			continue
		}
		switch {
		case unicode.IsSpace(r) || markdown.Invisible(r):
		case !m.Has(markdown.Shown) || m.Has(markdown.Code):
			r = '•' // a bullet, a tag or code: it parts words, and is not the start of a line
		case r == '&':
			r, next = entity(l.Text, i)
		}
		if !markdown.Invisible(r) {
			return i, r, next
		}
	}
	return i, '\n', i
}

func entity(text string, i int) (r rune, next int) {
	const longest = len("&CounterClockwiseContourIntegral;")
	reference := text[i:min(i+longest, len(text))]
	reference = reference[:strings.IndexByte(reference, ';')+1]
	if decoded := html.UnescapeString(reference); utf8.RuneCountInString(decoded) == 1 {
		r, _ = utf8.DecodeRuneInString(decoded)
		if unicode.IsSpace(r) {
			r = ' '
		}
		return r, i + len(reference)
	}
	return '&', i + 1
}

// mayHoldWord is the whole cost of a plain comment.
func mayHoldWord(text string) bool {
	for _, sign := range []byte("@/") {
		for i := 0; ; i++ {
			n := strings.IndexByte(text[i:], sign)
			if n < 0 {
				break
			}
			if i += n; nameEnd(text, i) > i {
				return true
			}
		}
	}
	return false
}

// nameEnd returns the end of the name that starts at i, or i if none does.
func nameEnd(text string, i int) int {
	if text[i] != '@' && text[i] != '/' || i+1 == len(text) || !alphanumeric(text[i+1]) {
		return i
	}
	if i > 0 && (alphanumeric(text[i-1]) || text[i-1] == '/' || text[i] == '/' && (text[i-1] == '.' || text[i-1] == '<')) {
		return i
	}
	end := i + 1
	for j := end; j < len(text) && (alphanumeric(text[j]) || text[j] == '-' || text[j] == '_'); j++ {
		if alphanumeric(text[j]) {
			end = j + 1
		}
	}
	return end
}

func prose(marks []markdown.Mark) bool {
	for _, m := range marks {
		if !m.Has(markdown.Shown) || m.Has(notProse) {
			return false
		}
	}
	return true
}

// opens reports whether a word can start after the character.
func opens(before rune) bool { return !joins(before) && !strings.ContainsRune("_/@\\`", before) }

// closes reports whether a word ends at i, and is not the start of a longer
// login, a team, an address or a path.
func closes(l markdown.Layout, i int) bool {
	_, r, i := see(l, i)
	if r == '\\' {
		_, r, i = see(l, i)
	}
	if r == '.' {
		_, r, _ = see(l, i)
		return !joins(r)
	}
	return !joins(r) && !strings.ContainsRune("-_/@", r)
}

// joins reports whether the character would be read as part of a name beside
// it. Letters of other scripts would not: Chinese, Japanese and Thai put no
// space there, and Korean, Hebrew and Arabic attach particles.
func joins(r rune) bool {
	if r < utf8.RuneSelf {
		return alphanumeric(byte(r))
	}
	return unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Nd) || '\u0300' <= r && r <= '\u036F'
}

func alphanumeric(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }
