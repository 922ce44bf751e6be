package trust

import (
	"regexp"
	"slices"
	"strings"
)

// rank orders severities. Where a finding is given two, the higher one holds.
type rank uint8

const (
	unrated    rank = iota
	mild            // a word that we do not know, but that agrees with "suggestion"
	suggestion      //
	unknown         // any other word that we do not know, or no word at all
	blocking        // FLAW_FOUND, or one of the repository's words
	important
	critical
	ranks
)

type severity struct {
	rank rank
	word string // in capitals
}

func (s severity) ours() bool { return s.rank == suggestion || s.rank >= important }

func worse(a, b severity) severity {
	if b.rank > a.rank {
		return b
	}
	return a
}

const flawFound = "FLAW_FOUND"

// vocabulary maps a severity's words, in lower case and joined by "_", to the severity.
type vocabulary struct {
	severities map[string]severity
	longest    int // words in the longest severity
}

var (
	mildWords  = setOf("minor low nit nits nitpick nitpicks trivial info informational cosmetic p3 p4 nice_to_have non_blocking non_critical")
	graveWords = setOf(`high highest major medium moderate severe serious fatal urgent warning warnings
		p0 p1 p2 sev0 sev1 sev2 blocker blockers blocking showstopper must_fix should_fix`)
	findingNouns = setOf("issue issues finding findings problem problems bug bugs concern concerns item items defect defects vulnerability vulnerabilities blocker blockers")
	// fillers may stand beside a severity without making a sentence of it.
	fillers = setOf(`severity priority level found identified remaining outstanding new open other additional further potential
		must should fix fixed fixes address addressed be before merge merging to and or total badge gaps improvements for improvement optional`)
	summaryWords = setOf("summary counts count tally result results overall totals with i we there are were review has have no zero none")
	// After these, "critical" describes the code or the review, not a finding.
	notSeverities = setOf("path paths section sections review analysis evaluation thinking")
)

func newVocabulary(blockingWords []string) vocabulary {
	v := vocabulary{severities: map[string]severity{}, longest: 3}
	for rank, words := range map[rank]wordSet{mild: mildWords, unknown: graveWords} {
		for w := range words {
			v.severities[w] = severity{rank, strings.ToUpper(w)}
		}
	}
	v.severities["suggestion"] = severity{suggestion, "SUGGESTION"}
	v.severities["suggestions"] = v.severities["suggestion"]
	for _, written := range append([]string{flawFound}, blockingWords...) {
		if key := joinWords(allWords(split(written)), "_"); key != "" {
			v.severities[key] = severity{blocking, strings.ToUpper(written)}
			v.severities[key+"s"] = v.severities[key]
			v.longest = max(v.longest, strings.Count(key, "_")+1)
		}
	}
	v.severities["important"] = severity{important, "IMPORTANT"}
	v.severities["critical"] = severity{critical, "CRITICAL"}
	return v
}

// at returns the severity that words start with, and how many words it takes.
func (v vocabulary) at(words []word) (severity, int) {
	var found severity
	key, length := make([]byte, 0, 64), 0
	for i, w := range words[:min(v.longest, len(words))] {
		key = append(key, w.text...)
		if s, ok := v.severities[string(key)]; ok {
			found, length = s, i+1
		}
		key = append(key, '_')
	}
	return found, length
}

// exactly returns the severity that the words name, if they say nothing else.
func (v vocabulary) exactly(words []word) severity {
	var found severity
	for len(words) > 0 {
		s, n := v.at(words)
		if n == 0 && !only(words[:1], fillers, findingNouns) {
			return severity{}
		}
		found, words = worse(found, s), words[max(n, 1):]
	}
	return found
}

// prefer settles a name with two severities. "Suggestions (high priority)" are suggestions.
func prefer(a, b severity) severity {
	switch {
	case a.rank == suggestion && b.rank == unknown:
		return a
	case b.rank == suggestion && a.rank == unknown && !strings.Contains(a.word, "BLOCK"):
		return b
	}
	return worse(a, b)
}

// named reads the value of a severity field, where any word is meant as one.
func (v vocabulary) named(text string) severity {
	if s := v.exactly(allWords(split(text))); s.rank != unrated {
		return s
	}
	return severity{rank: unknown}
}

// section returns the severity that a text names, if it is nothing but the name of a section.
func (v vocabulary) section(phrases []phrase) severity {
	var found severity
	for _, p := range unnumbered(phrases) {
		s := v.exactly(p.words)
		aside := found.rank != unrated && strings.Contains(p.before, "(") // "Critical (confidence 90-100)"
		if s.rank == unrated && !aside && !only(p.words, fillers, findingNouns) {
			return severity{}
		}
		found = prefer(found, s)
	}
	return found
}

// looseSection is section for a heading that stands among other sections, such
// as "Critical security holes" or "Tests: important gaps".
func (v vocabulary) looseSection(phrases []phrase) severity {
	var found severity
	for i, p := range unnumbered(phrases) {
		for j := range p.words {
			s, n := v.at(p.words[j:])
			rest := p.words[j+n:]
			switch {
			case n == 0 || j > 0 && negations[p.words[j-1].text] || len(rest) > 0 && notSeverities[rest[0].text]:
			case j == 0 && len(rest) > 0 && s.ours() && (i == 0 || only(rest, fillers, findingNouns)),
				i == 0 && len(rest) > 0 && len(rest) <= 3 && findingNouns[rest[len(rest)-1].text] && (j == 0 || s.ours()) && rest[0].text != "level",
				i == 0 && len(rest) == 0 && j > 0 && s.word == "SUGGESTION":
				found = worse(found, s)
			}
		}
	}
	return found
}

var negations = setOf("no non not zero 0 without")

// counts reports whether a text is only a line of totals, such as "0 CRITICAL, 2 IMPORTANT".
func (v vocabulary) counts(phrases []phrase) bool {
	var numbers, severities bool
	for _, p := range unnumbered(phrases) {
		for words := p.words; len(words) > 0; {
			_, n := v.at(words)
			if n == 0 && !only(words[:1], fillers, findingNouns, summaryWords) {
				return false
			}
			numbers, severities = numbers || words[0].numeric(), severities || n > 0
			words = words[max(n, 1):]
		}
	}
	return numbers && severities
}

// A tag is a severity that a line gives to itself.
type tag struct {
	severity
	bracketed bool // "[CRITICAL]"
	field     bool // "Severity: critical"
	empty     bool // there is none, only "Critical: none"
}

var noSeverity = setOf("none n+a na ok pass passed clean")

func (v vocabulary) tag(phrases []phrase) tag {
	phrases = unnumbered(phrases)
	var found tag
	// A later "but" takes back every "none" before it.
	retracted := -1
	for i, p := range phrases {
		if retracts(p) {
			retracted = i
		}
	}
	for i, p := range phrases {
		t := v.tagAt(phrases, i)
		switch {
		case t.rank == unrated:
		case !t.field && !t.bracketed && i+1 < len(phrases) && i >= retracted && answersNone(phrases[i+1]):
			found.empty = found.empty || t.ours() && i == 0 && !phrases[1].words[0].numeric()
		case found.rank == suggestion && t.rank == unknown && !t.field && !t.bracketed && !p.words[0].shouted:
		case t.rank > found.rank:
			found = t
		}
	}
	return found
}

func (v vocabulary) tagAt(phrases []phrase, i int) tag {
	p := phrases[i]
	first := p.words[0]
	if len(p.words) == 1 && (first.text == "severity" || first.text == "priority") && i+1 < len(phrases) && strings.Contains(p.after, ":") {
		s, _ := v.at(phrases[i+1].words)
		if s = worse(s, v.exactly(phrases[i+1].words)); s.rank == unrated && first.text == "severity" && !noSeverity[phrases[i+1].String()] {
			s.rank = unknown
		}
		return tag{severity: s, field: true}
	}
	if _, total := first.number(); total {
		return tag{}
	}
	s := v.exactly(p.words)
	if s.rank == unrated {
		// "CRITICAL nil map" needs no punctuation, and "Critical race:" no capitals.
		s, n := v.at(p.words)
		if i > 0 || n == 0 || n == len(p.words) || notSeverities[p.words[n].text] {
			return tag{}
		}
		titled := s.ours() && len(p.words) <= 4 && strings.Contains(p.after, ":")
		if titled || first.shouted && !only(p.words[n:n+1], fillers) {
			return tag{severity: s}
		}
		return tag{}
	}
	bracketed := strings.Contains(p.before, "[") && strings.Contains(p.after, "]")
	setApart := strings.ContainsAny(p.before, ":|(].") && (p.after == "" || strings.ContainsAny(p.after, ":|).*"))
	shouted := slices.ContainsFunc(p.words, func(w word) bool { return w.shouted })
	switch {
	case i == 0, bracketed:
	case s.rank >= important && (setApart || shouted && strings.Contains(p.before, "*")):
	case s.rank == suggestion && setApart && shouted:
	case setApart && shouted && !strings.Contains(p.before, ":"): // not "Confidence: HIGH"
	case s.rank != mild && !s.ours() && strings.Contains(p.before, "(") && len(p.words) == 1 && i == len(phrases)-1 && !ordinary[first.text]:
	default:
		return tag{}
	}
	return tag{severity: s, bracketed: bracketed}
}

// ordinary severities are also everyday words. In running text they count only in capitals.
var ordinary = setOf("high highest medium moderate low major minor serious severe warning warnings blocking info error errors bug bugs")

// topic is what a section that has no severity is about.
type topic uint8

const (
	otherTopic  topic = iota
	issuesTopic       // its entries are findings, and need a severity
	praiseTopic
	recapTopic // it repeats findings
	verdictTopic
	perspectivesTopic
	dismissedTopic
	pastTopic // it goes through an earlier round's findings
)

var topics = []struct {
	topic topic
	words wordSet
}{
	{dismissedTopic, setOf("dismissed dismissals")},
	{pastTopic, setOf("previous previously prior earlier")},
	{verdictTopic, setOf("verdict")},
	{praiseTopic, setOf("strength strengths positive positives praise good well highlights")},
	{recapTopic, setOf("summary recap overview conclusion recommendation recommended steps tldr assessment")},
	{perspectivesTopic, setOf("perspectives")},
}

var (
	mendedWords = setOf("fixed resolved addressed")
	laterRound  = regexp.MustCompile(`^(?:re ?|follow up )review\b`)
)

var demands = setOf("required+changes changes+required requested+changes required+fixes errors regressions flaws")

func topicOf(phrases []phrase) topic {
	if phrases = unnumbered(phrases); len(phrases) == 0 || len(phrases[0].words) > 4 {
		return otherTopic
	}
	words := phrases[0].words
	last := words[len(words)-1].text
	for _, t := range topics {
		if t.words.hasAny(words) && (t.topic != praiseTopic || !negations.hasAny(words) && !findingNouns.hasAny(words)) {
			return t.topic
		}
	}
	if laterRound.MatchString(phrases[0].String()) || mendedWords[last] && !unresolved.hasAny(words) || len(words) == 2 && mendedWords[words[0].text] {
		return pastTopic
	}
	if demands[phrases[0].String()] || findingNouns.hasAny(words) && (only(words, findingNouns, fillers) || len(words) == 2 && findingNouns[last] && !unrelated[words[0].text]) {
		return issuesTopic
	}
	return otherTopic
}

// unrelated words before "issues" make a list of something other than findings.
var unrelated = setOf("no related linked closed checked")
