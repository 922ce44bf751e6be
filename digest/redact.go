package digest

import (
	"slices"
	"time"
)

// longRun is how many bytes of withheld words in a row condemn a line of any
// length: about eight words of English.
const longRun = 36

// origin is a text that the digest does not show.
type origin struct {
	text  string
	since time.Time // zero if unknown
}

// draft is a trusted text that may quote one.
type draft struct {
	text    string
	written time.Time // when it last changed; zero if unknown
}

// redact returns the drafts with placeholders for their quotations of withheld
// text. The drafts come oldest first; shown is the rest of the digest's text.
//
// A stranger cannot erase a quotation by copying it: text that the digest shows
// anyway is never taken for theirs, nor is text quoted before they wrote it.
func redact(drafts []draft, shown []string, withheld []origin) []string {
	texts := make([]string, len(drafts))
	quoters := make([]quoting, len(drafts))
	readings := make([][][]reading, len(drafts))
	x := &index{phrases: map[phrase]*provenance{}}
	for i, d := range drafts {
		if texts[i] = d.text; len(withheld) == 0 {
			continue
		}
		quoters[i] = findQuotations(d.text)
		for _, quotation := range quoters[i].quotations {
			readings[i] = append(readings[i], x.readAll(quoters[i], quotation))
		}
	}
	if len(x.phrases) == 0 {
		return texts
	}
	for _, o := range withheld {
		x.withhold(o)
	}
	if !x.suspect {
		return texts
	}
	for _, text := range shown {
		x.show(text)
	}
	for _, q := range quoters {
		x.show(Clean(q.ownWords()))
	}
	for i, q := range quoters {
		if len(q.quotations) == 0 {
			continue
		}
		for j, quotation := range slices.Backward(q.quotations) {
			if quotation[0].kind == mailHead {
				quotation[0].remove = j+1 < len(q.quotations) && slices.ContainsFunc(q.quotations[j+1], func(l line) bool { return l.remove })
				continue
			}
			judge(quotation, readings[i][j], drafts[i].written)
		}
		texts[i] = q.redacted()
		x.show(Clean(texts[i])) // what it still quotes, later comments may quote from it
	}
	return texts
}

// reading is a quotation as words, each line with the phrases that it is in.
type reading struct {
	words   []word
	phrases []*provenance // the one that starts at each word
	span    int           // words in each
	lines   []lineReading
}

type lineReading struct {
	first, end int         // its words
	within     *provenance // for a short line: found inside any line
	whole      *provenance // for a short line: found as a whole line
}

// readAll indexes a quotation as it was typed and as it is seen.
func (x *index) readAll(q quoting, quotation []line) []reading {
	typed := x.read(quotation, func(l line) string { return q.layout.Text[l.start:l.stop] })
	seen := x.read(quotation, func(l line) string { return q.layout.Visible(l.start, l.stop) })
	if slices.Equal(typed.words, seen.words) {
		return []reading{typed}
	}
	return []reading{typed, seen}
}

func (x *index) read(quotation []line, textOf func(line) string) reading {
	var r reading
	for _, l := range quotation {
		text, first := textOf(l), len(r.words)
		r.words = appendWords(r.words, text)
		lr := lineReading{first: first, end: len(r.words)}
		if words := r.words[first:]; len(words) < phraseWords && signs(text) != "" {
			lr.whole = x.add(lineOf(words, text))
			if len(words) > 0 {
				lr.within = x.addWords(words)
			}
		}
		r.lines = append(r.lines, lr)
	}
	r.span = min(phraseWords, len(r.words))
	for i := 0; r.span > 0 && i+r.span <= len(r.words); i++ {
		r.phrases = append(r.phrases, x.addWords(r.words[i:i+r.span]))
	}
	return r
}

// judge marks the lines of a quotation that come from withheld text.
func judge(quotation []line, readings []reading, written time.Time) {
	for _, r := range readings {
		r.judge(quotation, written)
	}
	// Blank lines, fences and rules go with the words above them, or below.
	lines := readings[0].lines
	first := slices.IndexFunc(lines, func(l lineReading) bool { return l.end > l.first })
	for i := range quotation {
		if first >= 0 && lines[i].end == lines[i].first && quotation[i].kind == marked {
			quotation[i].remove = quotation[max(i-1, first)].remove
		}
	}
}

func (r reading) judge(quotation []line, written time.Time) {
	theirs := func(p *provenance) bool {
		return p != nil && p.withheld && (written.IsZero() || !p.since.After(written))
	}
	foreign := func(p *provenance) bool { return theirs(p) && !p.shown }
	shown, tainted, telling := r.cover(func(p *provenance) bool { return p.shown }), r.cover(theirs), r.cover(foreign)
	var unexplained []int
	matched, total := 0, 0
	for i, l := range r.lines {
		size, kind := l.end-l.first, quotation[i].kind
		if size == 0 {
			quotation[i].remove = quotation[i].remove || len(r.words) == 0 && foreign(l.whole)
			continue
		}
		if r.shown(l, shown) {
			continue
		}
		// Once any of a line is only a stranger's, so is the trusted text that
		// they wrapped it in.
		var count, longest int
		if slices.Contains(telling[l.first:l.end], true) {
			count, longest = r.measure(l, tainted)
		}
		// A line too short for a phrase is judged by itself. One word, or a
		// reply typed under the quotation, could match by chance.
		if foreign(l.whole) && (kind != lazy || size > 1) || foreign(l.within) && kind != lazy && size > 1 {
			count = size
		}
		if kind == lazy && 10*count >= 9*size || kind != lazy && (2*count >= size || longest >= longRun) {
			quotation[i].remove = true
		}
		if kind == marked || kind == cited {
			matched, total, unexplained = matched+count, total+size, append(unexplained, i)
		}
	}
	// A quotation that is mostly withheld text is one: the rest was reformatted.
	if 2*matched >= total {
		for _, i := range unexplained {
			quotation[i].remove = true
		}
	}
}

// cover reports, for each word, whether it is in a phrase that passes the test.
func (r reading) cover(test func(*provenance) bool) []bool {
	covered := make([]bool, len(r.words))
	for i, p := range r.phrases {
		if test(p) {
			for j := range r.span {
				covered[i+j] = true
			}
		}
	}
	return covered
}

// shown reports whether the digest shows the line anyway, in one piece. It is
// not enough that it shows the words: a stranger could have rearranged them.
func (r reading) shown(l lineReading, covered []bool) bool {
	if l.whole != nil {
		return l.whole.shown || !slices.Contains(covered[l.first:l.end], false)
	}
	return !slices.ContainsFunc(r.phrases[l.first:l.end-r.span+1], func(p *provenance) bool { return !p.shown })
}

// measure counts a line's tainted words, and the bytes in their longest run.
func (r reading) measure(l lineReading, tainted []bool) (count, longest int) {
	run := 0
	for i := l.first; i < l.end; i++ {
		if run += r.words[i].size; tainted[i] {
			count++
		} else {
			run = 0
		}
		longest = max(longest, run)
	}
	return count, longest
}
