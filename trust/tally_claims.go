package trust

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// claimed is what a report says about itself.
type claimed struct {
	claims  [ranks]claim
	verdict struct {
		text    string
		against bool // it is anything but an approval
	}
	words          []string // blocking words
	perspectives   []string
	headings       []string // each may name a perspective
	dismissed      int
	dismissedNotes []string
}

// claim is the highest number of findings that the report says it has of one severity.
type claim struct {
	made  bool
	total bool // it was said once, so it is not the count of one part among several
	count int
}

func (c *claimed) noteClaim(r rank, count int) {
	old := c.claims[r]
	c.claims[r] = claim{made: true, total: !old.made || old.total && old.count == count, count: max(old.count, count)}
}

func (c *claimed) claimsBlockers() bool {
	return slices.ContainsFunc(c.claims[unknown:], func(c claim) bool { return c.count > 0 })
}

func (c *claimed) claimedCounts() string {
	var parts []string
	for _, s := range []severity{{critical, "critical"}, {important, "important"}} {
		if claim := c.claims[s.rank]; claim.made {
			parts = append(parts, fmt.Sprint(claim.count, " ", s.word))
		}
	}
	return strings.Join(parts, ", ")
}

func (c *claimed) claim() string {
	return strings.Join(nonEmpty(c.claimedCounts(), c.verdict.text), "; ")
}

func (c *claimed) noteWord(word string) {
	if !slices.Contains(c.words, word) {
		c.words = append(c.words, word)
	}
}

var (
	approvals  = setOf("approve approved approval approving green pass passed passes lgtm clean converged ready ok okay good fine success accept accepted ship merge mergeable yes comment confident")
	objections = setOf("not no cannot can't don't isn't never needs need fail failed block blocked reject rejected red hold after once until before pending if conditional conditionally almost nearly fix fixes changes")
	refusals   = regexp.MustCompile(`\b(?:not (?:yet )?(?:green|ready|approved|converged|mergeable)|(?:do not|don't|cannot|can't|should not|must not) (?:be )?merged?|request(?:ing|s)? changes|changes (?:requested|required)|needs (?:changes|work|fixes)|ready (?:to|for) merge (?:no|with fixes)$)`)
	// Waiting for CI is no objection: the repository's checks are judged apart.
	neutral  = regexp.MustCompile(`^(?:the|these) changes\b|\b(?:once|after|if|pending) ci(?: is green| passes)?$`)
	harmless = regexp.MustCompile(`\b(?:no changes (?:requested|required|needed)|(?:with )?no (?:blocking |critical )?(?:issues|findings|blockers|concerns))\b`)
)

func plainWords(text string) string {
	words := joinWords(allWords(split(strings.ReplaceAll(text, "_", " "))), " ")
	return harmless.ReplaceAllString(neutral.ReplaceAllString(words, "it"), "ok")
}

// noteVerdict keeps the first verdict that is not an approval, or else the first.
func (c *claimed) noteVerdict(text string) {
	text = strings.ReplaceAll(text, "`", "")
	phrases := split(strings.ReplaceAll(text, "_", " "))
	if c.verdict.against {
		return
	}
	approves := strings.ContainsAny(text, "✅👍") && !failMark.MatchString(text)
	if len(phrases) > 0 {
		opening := allWords(split(plainWords(phrases[0].String())))
		asks := strings.Contains(phrases[0].after, "?") && (len(phrases) == 1 || phrases[1].String() != "yes")
		approves = (approvals.hasAny(opening) && !objections.hasAny(opening) || saysNone(phrases)) && !asks && !refusals.MatchString(plainWords(text))
	}
	if !approves || c.verdict.text == "" {
		c.verdict.text, c.verdict.against = excerpt(strings.ReplaceAll(text, "*", "")), !approves
	}
}

var (
	// A verdict key introduces a verdict. A soft one may, and is heard only if it refuses.
	verdictKeys     = setOf("verdict deliver+verdict qa+verdict final+verdict overall+verdict review+verdict my+verdict merge+verdict")
	softKeys        = setOf("recommendation final+recommendation decision status result conclusion assessment overall overall+assessment ready+to+merge ready+for+merge")
	perspectiveKeys = setOf("perspective perspectives perspectives+covered perspectives+reviewed review+perspectives")
	dismissalKeys   = setOf("deliver+dismissals dismissed dismissals")
	skipped         = regexp.MustCompile(`(?i)☐|\b(?:skipped|omitted|todo|timed out|not (?:yet )?(?:run|reviewed|covered|checked|done|performed|assessed)|(?:did|could) ?n[o']t (?:run|review|check|cover))\b`)
	keyEnd          = regexp.MustCompile(`[:：=|—–]|\s-\s`)
)

// keyed splits a line such as "Verdict: approve".
func keyed(n *node) (key, value string) {
	phrases := unnumbered(n.phrases)
	if len(phrases) == 0 || len(phrases[0].words) > 3 {
		return "", ""
	}
	key = strings.ReplaceAll(phrases[0].String(), "_", " ")
	if !verdictKeys[key] && !softKeys[key] && !perspectiveKeys[key] && !dismissalKeys[key] {
		return "", ""
	}
	if end := keyEnd.FindStringIndex(n.text); end != nil {
		value = strings.Trim(n.text[end[1]:], "* ")
	}
	return key, value
}

// remark reports whether n is about the review, and so is not a finding.
func (r *reading) remark(n *node) bool {
	key, value := keyed(n)
	return value != "" && !softKeys[key] || n.kind != heading && len(n.phrases) == 0
}

// listen notes what nodes say about the review.
func (r *reading) listen(nodes []*node, about topic) {
	for i, n := range nodes {
		key, value := keyed(n)
		switch {
		case n.kind == rule:
			continue
		case n.kind == quoted:
			if about == verdictTopic && i == 0 && n.text != "" {
				r.noteVerdict(n.text)
			}
			continue
		case verdictKeys[key] && value != "":
			// That answers one question, and blocks only where it is a blocking word.
			if !strings.HasPrefix(plainWords(strings.ReplaceAll(value, "`", "")), "cannot answer") {
				r.noteVerdict(value)
			}
		case perspectiveKeys[key] && value != "":
			r.notePerspectives(value)
		case dismissalKeys[key] && value != "":
			r.noteDismissals(value)
		case about == verdictTopic && i == 0 && !r.counts(n.phrases), refuses(n, key, about):
			r.noteVerdict(n.text)
		case about == perspectivesTopic && n.kind != heading:
			r.notePerspectives(n.text)
		case about == dismissedTopic && !n.follows && !saysNone(n.phrases):
			r.dismissedNotes = append(r.dismissedNotes, n.text)
		}
		if n.settled {
			continue
		}
		r.noteCounts(n)
		// The name of a section is not a use of the word. Its entries are.
		if n.kind != heading || r.section(n.phrases).rank == unrated || len(n.children) == 0 && !r.counts(n.phrases) &&
			(r.section(n.phrases).word == flawFound || n.level == boldNameLevel && numbered(n)) {
			r.noteWords(n.phrases)
		}
		inner := otherTopic
		if n.kind == heading {
			if value == "" {
				inner = topicOf(n.phrases)
			}
			r.noteHeading(n)
		}
		r.listen(n.children, inner)
	}
}

// refuses reports whether a line that is not marked as a verdict is plainly a refusal.
func refuses(n *node, key string, about topic) bool {
	if len(n.phrases) == 0 {
		return false
	}
	if softKeys[key] || about == recapTopic || about == verdictTopic {
		return refusals.MatchString(plainWords(n.text))
	}
	if len(n.phrases[0].words) > 5 || n.kind == item {
		return false
	}
	opening := strings.ReplaceAll(n.phrases[0].String(), "_", " ")
	at := refusals.FindStringIndex(opening)
	return at != nil && at[0] == 0
}

func (r *reading) noteDismissals(value string) {
	words := allWords(split(value))
	if len(words) == 0 {
		return
	}
	if count, ok := words[0].number(); ok && (count > 0 || saysNone(split(value))) {
		r.dismissed = max(r.dismissed, count)
	} else {
		r.dismissedNotes = append(r.dismissedNotes, value)
	}
}

var (
	listSeparator = regexp.MustCompile(`[,;]`)
	nameEnd       = regexp.MustCompile(`[:(|—–]|\s-\s`)
)

// notePerspectives reads "security, tests" or "Security: nothing found".
func (r *reading) notePerspectives(text string) {
	names := listSeparator.Split(text, -1)
	if end := nameEnd.FindStringIndex(names[0]); end != nil && names[0][end[0]] != '(' {
		names = []string{text}
	}
	for _, name := range names {
		if skipped.MatchString(name) {
			continue
		}
		if name = strings.Trim(nameEnd.Split(name, 2)[0], "*`. "); name != "" {
			r.perspectives = append(r.perspectives, name)
			r.headings = append(r.headings, strings.Split(name, " and ")...)
		}
	}
}

func (r *reading) noteHeading(n *node) {
	if len(n.children) == 0 || skipped.MatchString(n.text) || skipped.MatchString(shorten(n.children[0].text, 40)) {
		return
	}
	for _, p := range n.phrases {
		r.headings = append(r.headings, p.String())
	}
}

var aroundPerspective = setOf("perspective review and")

// perspectiveKey makes "Error handling", "error-handling" and "2. Error Handling Review" the same.
func perspectiveKey(name string) string {
	plain := strings.ReplaceAll(strings.ReplaceAll(name, "_", " "), "`", "")
	words := allWords(unnumbered(split(plain)))
	if kept := slices.DeleteFunc(slices.Clone(words), func(w word) bool { return aroundPerspective[w.text] }); len(kept) > 0 {
		words = kept
	}
	return joinWords(words, " ")
}

// excerpt shortens an agent's text between words. Half a secret would escape redaction.
func excerpt(text string) string {
	if text = oneLine(text); len(text) <= maxReason {
		return text
	}
	return text[:strings.LastIndexByte(text[:maxReason], ' ')+1] + "…"
}
