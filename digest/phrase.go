package digest

import (
	"hash/maphash"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"sallyport/internal/markdown"
)

// phraseWords is how many words in a row it takes to tell where text is from.
const phraseWords = 4

// word is a word without its case, one character of an unspaced script, or one
// symbol, since circled letters can spell too. Comparing words makes wrapping,
// punctuation and most markup count for nothing.
type word struct {
	hash uint64
	size int
}

// seed is secret, so that nobody can write a word that passes for another.
var seed = maphash.MakeSeed()

func appendWords(words []word, text string) []word {
	letters := make([]byte, 0, 64)
	flush := func() {
		if len(letters) > 0 {
			words, letters = append(words, word{maphash.Bytes(seed, letters), len(letters)}), letters[:0]
		}
	}
	for _, r := range text {
		switch {
		case markdown.Invisible(r) || r >= utf8.RuneSelf && unicode.IsMark(r):
		case r >= utf8.RuneSelf && (unicode.IsLetter(r) && markdown.Unspaced(r) || unicode.Is(unicode.So, r)):
			flush()
			letters = utf8.AppendRune(letters, r)
			flush()
		case !unicode.IsLetter(r) && !unicode.IsNumber(r):
			flush()
		default:
			letters = utf8.AppendRune(letters, unicode.ToLower(r))
		}
	}
	flush()
	return words
}

// phrase is up to phraseWords words, found anywhere or as a whole line.
type phrase struct {
	words     [phraseWords]uint64
	wholeLine bool
}

func phraseOf(words []word) phrase {
	var p phrase
	for i, w := range words {
		p.words[i] = w.hash
	}
	return p
}

// lineOf is the phrase of a line of too few words. With none, its signs stand in.
func lineOf(words []word, text string) phrase {
	p := phraseOf(words)
	p.wholeLine = true
	if len(words) == 0 {
		p.words[0] = maphash.String(seed, signs(text))
	}
	return p
}

func signs(text string) string {
	return strings.Join(strings.Fields(strings.TrimLeft(text, "> \t")), "")
}

// provenance is where a quoted phrase was found.
type provenance struct {
	shown    bool      // in text that the digest shows anyway
	withheld bool      // in withheld text
	since    time.Time // the earliest such text; zero if unknown
}

// index holds the phrases of a thread's quotations. The thread's texts are run
// past it once each, so its size is that of the quotations alone.
type index struct {
	phrases map[phrase]*provenance
	lengths [phraseWords + 1]bool
	suspect bool // some phrase is in withheld text
}

func (x *index) add(p phrase) *provenance {
	if x.phrases[p] == nil {
		x.phrases[p] = &provenance{}
	}
	return x.phrases[p]
}

func (x *index) addWords(words []word) *provenance {
	x.lengths[len(words)] = true
	return x.add(phraseOf(words))
}

// visit calls found for each indexed phrase in the text, as it was typed and
// as it is seen: a quotation may have been copied from either.
func (x *index) visit(text string, found func(*provenance)) {
	x.visitView(text, found)
	if strings.ContainsAny(text, "<[&*`~|") || strings.Contains(text, "1.") {
		x.visitView(markdown.Lay(text).Visible(0, len(text)), found)
	}
}

func (x *index) visitView(text string, found func(*provenance)) {
	look := func(p phrase) {
		if from := x.phrases[p]; from != nil {
			found(from)
		}
	}
	words := make([]word, 0, len(text)/4)
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		start := len(words)
		if words = appendWords(words, line); len(words)-start < phraseWords {
			look(lineOf(words[start:], line))
		}
	}
	for n, wanted := range x.lengths {
		for i := 0; wanted && i+n <= len(words); i++ {
			look(phraseOf(words[i : i+n]))
		}
	}
}

func (x *index) show(text string) { x.visit(text, func(p *provenance) { p.shown = true }) }

func (x *index) withhold(o origin) {
	x.visit(o.text, func(p *provenance) {
		x.suspect = true
		if !p.withheld || o.since.Before(p.since) {
			p.withheld, p.since = true, o.since
		}
	})
}
