package trust

import (
	"slices"
	"strings"
)

// history marks a count as being about an earlier round, or about what a change repairs.
var history = setOf("previous previously prior earlier last resolved resolves fixed fixes addressed addresses")

// noteCounts notes "2 critical issues" and "Critical: 2" as claims.
func (r *reading) noteCounts(n *node) {
	totals := r.counts(n.phrases)
	phrases := unnumbered(n.phrases)
	past := !totals && slices.ContainsFunc(phrases, func(p phrase) bool { return history.hasAny(p.words) }) &&
		!slices.ContainsFunc(phrases, func(p phrase) bool { return contrasts.hasAny(p.words) || unresolved.hasAny(p.words) })
	if past {
		return
	}
	for i, p := range phrases {
		before := false
		for j := 1; j < len(p.words); j++ {
			count, ok := p.words[j-1].number()
			if !ok {
				continue
			}
			s, length := r.at(p.words[j:])
			if rest := p.words[j+length:]; length > 0 && (totals || s.ours()) && (len(rest) == 0 || only(rest[:1], findingNouns, fillers)) {
				r.noteClaim(s.rank, count)
				before = true
			}
		}
		if s := r.exactly(p.words); !before && s.rank != unrated && i+1 < len(phrases) && (totals || n.kind == heading) {
			if count, ok := phrases[i+1].words[0].number(); ok && only(phrases[i+1].words[1:], findingNouns, fillers) {
				r.noteClaim(s.rank, count)
			}
		}
	}
}

var unresolved = setOf("not unresolved remain remains remaining new be")

// noteWords notes every use of a blocking word, except to say that there is none.
func (r *reading) noteWords(phrases []phrase) {
	for i, p := range phrases {
		denied := -1 // where the last word that was denied ended
		for j := 0; j < len(p.words); j++ {
			s, length := r.at(p.words[j:])
			if s.rank != blocking {
				continue
			}
			everyday := ordinary[p.words[j].text] && length == 1 || s.word == flawFound && length > 1 || s.word == "SUGGESTION"
			switch {
			case everyday && !p.words[j].shouted:
			case denies(p.words[:j]), j > 0 && denied == j-1 && (p.words[j-1].text == "or" || p.words[j-1].text == "nor"):
				denied = j + length
			case i+1 < len(phrases) && len(p.words)-j-length <= 1 && only(p.words[j+length:], findingNouns) && zero(phrases[i+1]):
			default:
				r.noteWord(s.word)
			}
			j += length - 1
		}
	}
}

// denies reports whether words end in "no", "0" or "not a".
func denies(words []word) bool {
	if n := len(words); n > 1 && (words[n-1].text == "a" || words[n-1].text == "any") {
		words = words[:n-1]
	}
	n := len(words)
	// "Question 0 FLAW_FOUND" numbers a question.
	return n > 0 && negations[words[n-1].text] && (n == 1 || words[n-2].text != "question")
}

// zero reports whether p is the count that ends "FLAW_FOUND: 0".
func zero(p phrase) bool {
	return strings.ContainsAny(p.before, ":|(") && saysNone([]phrase{p}) && !strings.Contains(p.after, ":")
}
