package digest

import (
	"regexp"
	"slices"
	"strings"

	"sallyport/internal/markdown"
)

// placeholder stands where a quotation of withheld text stood.
const placeholder = "_(a quotation of withheld text was removed)_"

// lineKind says how sure it is that a line is someone else's words.
type lineKind uint8

const (
	marked   lineKind = iota // after ">"
	cited                    // in <blockquote> or <q>, or after a look-alike of ">"
	mailed                   // in the tail of an e-mail reply
	lazy                     // continues a quotation without ">", as a reply typed right under one does
	mailHead                 // names the sender of the quotation below, as the sender chose
)

// line is one line of a quotation, or the quoted part of one.
type line struct {
	start, stop int
	kind        lineKind
	remove      bool
}

// quoting is a trusted text with its quotations, each a run of lines.
type quoting struct {
	layout     markdown.Layout
	quotations [][]line
}

var quoteMark = regexp.MustCompile(`^(?:[\s\p{Cf}]|[-+*]\s|\d{1,9}[.)]\s)*>`)

func findQuotations(text string) quoting {
	q := quoting{layout: markdown.Layout{Text: text}}
	if !markdown.MayQuote(text) {
		return q
	}
	q.layout = markdown.Lay(text)
	mail, isMail := q.layout.Mail()
	if !isMail {
		q.read(0, len(text), false)
		return q
	}
	q.read(0, mail.Header, false)
	if mail.Header < mail.Body {
		q.quotations = append(q.quotations, []line{{start: mail.Header, stop: mail.Body, kind: mailHead}})
	}
	q.read(mail.Body, mail.Footer, !mail.Marked)
	q.read(mail.Footer, len(text), false)
	return q
}

// read adds the quotations in a part of the text. A tail is all one quotation.
func (q *quoting) read(start, stop int, tail bool) {
	var run []line
	flush := func() {
		if run != nil {
			q.quotations, run = append(q.quotations, run), nil
		}
	}
	for start < stop {
		end := stop
		if n := strings.IndexAny(q.layout.Text[start:stop], "\r\n"); n >= 0 {
			end = start + n
		}
		if found := q.quotedIn(start, end, tail); found != nil {
			run = append(run, found...)
		} else if !tail {
			flush()
		}
		if start = end + 1; strings.HasPrefix(q.layout.Text[end:], "\r\n") {
			start++
		}
	}
	flush()
}

// quotedIn returns the quoted parts of one line.
func (q *quoting) quotedIn(start, stop int, tail bool) (found []line) {
	text, marks := q.layout.Text[start:stop], q.layout.Marks
	if blank(text) {
		return nil
	}
	// A ">" counts even where Markdown ignores it, as right under <details>.
	if strings.Contains(text, ">") {
		if at := start + len(quoteMark.FindString(text)) - 1; at >= start && (marks[at].Has(markdown.Quoted) || !marks[at].Has(markdown.Code|markdown.Hidden)) {
			return []line{{start: at, stop: stop, kind: marked}}
		}
	}
	if tail {
		return []line{{start: stop - len(strings.TrimLeft(text, " \t")), stop: stop, kind: mailed}}
	}
	for i := start; i < stop; i++ {
		from := i
		for i < stop && marks[i].Has(markdown.Quoted|markdown.Cited) {
			i++
		}
		if i > from && marks[from].Has(markdown.Cited) {
			found = append(found, line{start: from, stop: i, kind: cited})
		} else if i > from {
			found = append(found, line{start: from, stop: i, kind: lazy})
		}
	}
	return found
}

// without returns the text less the lines that drop selects. Each run of them
// is replaced by what fill returns for its first.
func (q quoting) without(drop func(line) bool, fill func(line) string) string {
	var b strings.Builder
	text, from := q.layout.Text, 0
	for _, quotation := range q.quotations {
		if !slices.ContainsFunc(quotation, drop) {
			continue
		}
		for i, l := range quotation {
			switch between := text[from:l.start]; {
			case !drop(l):
				// Half of an HTML comment must neither show nor hide the reply.
				b.WriteString(between + q.unhidden(l))
			case i == 0 || !drop(quotation[i-1]) || !blank(between):
				b.WriteString(between + fill(l))
			}
			from = l.stop
		}
	}
	return b.String() + text[from:]
}

func (q quoting) unhidden(l line) string {
	var b strings.Builder
	for i := l.start; i < l.stop; i++ {
		if !q.layout.Marks[i].Has(markdown.Hidden) {
			b.WriteByte(q.layout.Text[i])
		}
	}
	return b.String()
}

// ownWords returns the text without any quotation.
func (q quoting) ownWords() string {
	return q.without(func(line) bool { return true }, func(line) string { return "\n" })
}

// redacted returns the text with placeholders for the lines to be removed.
func (q quoting) redacted() string {
	return q.without(func(l line) bool { return l.remove }, func(l line) string {
		switch l.kind {
		case marked:
			return "> " + placeholder
		case mailHead:
			return "_(an e-mail's header was removed)_ "
		}
		return placeholder
	})
}
