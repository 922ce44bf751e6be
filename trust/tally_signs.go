package trust

import (
	"regexp"
	"slices"
	"strings"
)

// A report that counts as clean is read once more, for signs of a blocking
// finding that was written in a way that cannot be counted. A sign is never
// counted: it only means that we cannot tell.

// What a status says of each kind of sign. None holds the agent's text.
const (
	signSpoken   = "the text speaks of a serious problem that is not listed with a severity"
	signFailed   = "something is marked as failing, but is not listed with a severity"
	signUnrated  = "a problem is listed without a severity; use CRITICAL, IMPORTANT or SUGGESTION"
	signQuoted   = "a code block or a quotation seems to hold a blocking finding"
	signRefused  = "the text says that the change cannot merge, but lists no blocking finding"
	signSilent   = "the report has unrated sections, and never says that there is no critical or important finding"
	signNoReview = "the reviewer says that it could not review the whole change"
)

// passage is a part of a report that is read for signs.
type passage struct {
	nodes []*node
	about setting
}

// setting is what is known of a node from those around it.
type setting struct {
	minor bool // it is praise, or was rated a suggestion
	recap bool // it may describe what the change repairs
}

const defects = `issues?|findings?|problems?|bugs?|concerns?|defects?|flaws?|vulnerabilit(?:y|ies)|regressions?`

// These match a clause; see clausesOf.
var clauseSigns = []struct {
	reason  string
	always  bool // it is a sign even in a suggestion
	pattern *regexp.Regexp
}{
	{signSpoken, true, regexp.MustCompile(`\bflaw found\b|\b(?:is|as|it's|that's) (?:a |an )?(?:merge |release )?(?:blocker|showstopper)\b|\bblocks? (?:the |this )?(?:merg|pr\b|approval)|\bmerge block(?:er|ing)|\b(?:should be|arguably|consider this|rate this) (?i:critical|important)$`)},
	{signRefused, true, regexp.MustCompile(`\b(?:must|needs?|needed|has to|have to|should|required?|please)(?: \S+){0,12} (?:before|prior to) (?:\S+ ){0,4}(?:(?:merg|land|ship|approv)\pL*|go(?:es|ing)? in)(?: (?:this|it|the pr|to main|into main))?(?: :|$)|\bmust be (?:fixed|addressed|resolved|corrected)\b|` +
		`\bhold off\b|\bfix(?: \S+){1,12} then (?:\S+ ){0,3}(?:good to go|ready|lgtm|merge)\b|\b(?:lgtm|approved?|good to go|ready|merged?) (?:once|after|when)(?: \S+){1,10} (?:fixed|addressed|resolved|handled)\b|^(?:decision|status|result|outcome|recommendation) : (?:reject|block|fail)`)},
	{signRefused, true, regexp.MustCompile(`\b(?:cannot|can't|won't|do not|don't|not|shouldn't|unable to) (?:yet )?(?:be )?(?:recommend )?(?:approv(?:e|ed|ing|al)|merge|merged|merging|mergeable)(?: (?:this|it|the pr|yet|as|until|in its|before|without)\b| :|$)|` +
		`\bnot (?:yet )?(?:ready|safe)(?: (?:to|for) (?:be )?(?:merg|land|ship)|(?: yet)?$)|\b(?:changes (?:requested|required|needed)|request(?:ing)? changes)$|^(?:approved?|mergeable|(?:can|ready to|safe to) merge) : (?:no|false)(?: :|$)`)},
	{signNoReview, true, regexp.MustCompile(`\b(?:unable to|could not|couldn't|cannot|can't|failed to|not able to) (?:(?:read|access|fetch|load|see|open|find) the (?:diff|pr|pull request|changes)\b|(?:complete|finish|perform) (?:the|this|a|my) review|review (?:the|this) (?:pr|pull request|changes?|diff|code)\b)`)},
	{signNoReview, true, regexp.MustCompile(`\bi (?:ran|have run|am running) out of\b|\b(?:partial|incomplete) review\b|\breview (?:is|was) (?:partial|incomplete|cut short)\b|` +
		`\bonly (?:got through|reviewed|read|looked at) (?:the first|part|some|half|\S+ of)\b|\b(?:reviewed|read) only (?:the first|part|some|half|\S+ of)\b|` +
		`\b(?:did not|didn't|could not|couldn't|have not|haven't) (?:review(?:ed)?|get to) the (?:rest|remaining)\b`)},
	{signSpoken, false, regexp.MustCompile(`\b(?:CRITICAL|IMPORTANT)\b|\b(?:critical|serious|severe|major|fatal|blocking|significant|high (?:severity|priority))(?: \pL+){0,2} (?:` + defects + `|races?|leaks?|holes?|deadlocks?|crash|loss|gaps?)\b|\bimportant (?:\pL+ )?(?:` + defects + `)\b|\bhigh severity\b|\b(?:this|which|that) is critical(?: :|$)`)},
	{signFailed, false, regexp.MustCompile(`(?:^|: )(?:fail|fails|failed|failing|violated|violation|broken|unresolved|unfixed|still open|(?:not|partially|partly) (?:fixed|addressed|resolved|met))(?: :|$)|^(?:impact|criticality|importance) : (?:high|severe|major)\b|` +
		`\bstill (?:present|there|broken|fails|failing|reproduces)\b|\bneeds (?:fixing|to be fixed)\b|\b(?:fails?|failing|broken) (?:on|with|in) this (?:branch|pr|change|commit)\b`)},
	{signSpoken, false, regexp.MustCompile(`\b(?:introduces?|contains?|there is|there's|i found|i see|has) (?:a|an|one|two|several) (?:\pL+ ){0,2}(?:bugs?|vulnerabilit(?:y|ies)|regressions?(?: in| :|$)|data races?|race conditions?|deadlocks?|injection)(?: (?:in|where|when|that|which|at|on|between|with|here|because|if)\b| :|$)`)},
}

var (
	denial = regexp.MustCompile(`(?:\b(?:no|not|non|none|nothing|never|neither|nor|without|zero|0|any|if|whether)|n't)(?: [^\s:]+){0,4} $`)
	// "Critical issues: none", "CRITICAL and IMPORTANT block".
	deniedAfter = regexp.MustCompile(`^(?: \pL+){0,4} : (?:none(?: found| identified)?|no|0|n a)(?: :|$)|^(?: and| or)?(?: IMPORTANT)?(?: findings)? block\b|^(?: IMPORTANT)?(?: and| or)? SUGGESTION|^ (?:paths?|sections?|logs?|logging|alerts?|thresholds?|constants?)\b`)
	repaired    = regexp.MustCompile(`\b(?:fix(?:es|ed|ing)|fix for|resolve[sd]|address(?:e[sd]|ing)|close[sd]|correct(?:s|ed)|prevent(?:s|ed|ing)|eliminate[sd]|avoids|removes|previous(?:ly)?|prior|earlier|on (?:code|main|master) there|before this|(?:old|original) (?:code|version|implementation)|(?:check|look|search)(?:ed|ing)? for)\b|^(?:fix|address) (?:any |all )?(?:critical|important) issues(?: first)?(?: none(?: found)?| n a)?$`)
	unrepaired  = regexp.MustCompile(`\b(?:not|remains?|still|introduces?|introduced|unresolved|partial(?:ly)?|partly|be)\b|n't`)

	failMark = regexp.MustCompile(`[❌✗✘❎🚫⛔🛑🔴🚨]|:(?:x|no_entry|red_circle|rotating_light):`)
	// A line of a report, where only code should be.
	reportLine = regexp.MustCompile(`(?m)^[\s>]*(?:#+ [^\pL\n]*(?i:critical|important)\b|(?:[-*]|\d+\.)?[ *\[]*(?:CRITICAL|IMPORTANT|FLAW_FOUND|Critical|Important)[*\]]*(?:[:\]]| [—–-] ))|(?i)\bseverity["*]*: *["*]*(?:critical|important)\b["*]*(?:,|\s*$)`)

	defectLabels = setOf(`bug bugs vulnerability regression defect flaw security+issue security+bug security+vulnerability
		potential+bug possible+bug potential+issue logic+error blocking blocker`)
	// A heading over problems. "Suggestions" is French too, so the other languages' words matter.
	troubled = regexp.MustCompile(`\b(?:` + defects + `|needs? (?:attention|work|fixing|changes)|action required|required (?:actions?|changes)|still open|unresolved|outstanding|must|blocking$|before merg\w*|` +
		`critiques?|cr[ií]tic[oa]s?|critici|kritisch\w*|important[esi]+|wichtig\w*|bloquants?|bloqueantes?)\b`)
	untroubled = regexp.MustCompile(`\b(?:no|the bug|the problem|the issue|fix|linked|related|original|statement|^issue \d+|regression (?:tests?|risk|coverage|check)|separation of|pre existing|out of scope|by)\b|^(?:problem|issue)$`)
	allClear   = regexp.MustCompile(`(?i)\b(?:no|any)(?: \pL+){0,3} (?:` + defects + `)\b|\b(?:none|nothing)\b|\bsuggestions?\b`)
	question   = regexp.MustCompile(`(?i)\b(?:merged?|mergeable|ready|approved?)\b[^.]*\?`)
)

// sign returns why a report that counts as clean may not be, or "".
func (r *reading) sign() string {
	for _, p := range r.passages {
		if reason := r.signAmong(p.nodes, p.about); reason != "" {
			return reason
		}
	}
	if r.verdict.text == "" && admitsGap(r.passages[0].nodes) {
		return signNoReview
	}
	// Suggestions alone say nothing of what stands beside them.
	if nodes := r.passages[0].nodes; !r.cleared && r.verdict.text == "" && !r.claims[critical].made && !clears(nodes) {
		if len(nodes) == 1 && nodes[0].kind == heading && !r.rates(nodes, 1) && r.looseSection(nodes[0].phrases).rank == unrated { // the report's title
			nodes = nodes[0].children
		}
		if slices.ContainsFunc(nodes, func(n *node) bool { return r.unrated(n) && !r.rates(n.children, 3) }) {
			return signSilent
		}
	}
	return ""
}

var gap = regexp.MustCompile(`\bi(?:'m|'ve)? (?:\S+ ){0,2}(?:\S+n't|not|cannot|unable|no)(?: \S+){0,4} (?:review|reviewed|read|examined?|inspect(?:ed)?)\b|` +
	`(?:\bnot|n't)(?: be| been| fully)? (?:reviewed|examined)\b|\bunreviewed\b|\bdiff (?:file )?(?:is|was) (?:truncated|cut off|empty|missing|unavailable|too (?:large|long|big))`)

// admitsGap reports whether the text says that something went unread. A reviewer
// who approves has weighed that, as with a generated file; one who gives no
// verdict may only have stopped.
func admitsGap(nodes []*node) bool {
	return slices.ContainsFunc(nodes, func(n *node) bool {
		return n.kind != quoted && slices.ContainsFunc(clausesOf(n.phrases), gap.MatchString) || admitsGap(n.children)
	})
}

// unrated reports whether n is a section or a list's item that could hold a finding, and has no severity.
func (r *reading) unrated(n *node) bool {
	if n.kind != item && (n.kind != heading || len(n.children) == 0 || saysNone(n.children[0].phrases)) {
		return false
	}
	about := topicOf(n.phrases)
	return (about == otherTopic || about == issuesTopic) && !r.rates([]*node{n}, 1) && r.looseSection(n.phrases).rank == unrated && !descriptive.MatchString(n.text)
}

var (
	descriptive = regexp.MustCompile(`(?i)^\W*(?:(?:pr |code )?review|(?:what )?change[sd]|context|background|scope|the bug|bug fix|problem|solution)\W*$`)
	clearance   = regexp.MustCompile(`(?i)\bno (?:\pL+,? ){0,4}(?:` + defects + `|blockers)\b[^.;]*\bblock|\bno (?:(?:blocking|critical|important|major)\b|blockers\b)|\b(?:lgtm|approved?|looks good|(?:ready|safe|good) to merge|can be merged)\b|\bmerge\?\W+yes\b`)
)

// clears reports whether the text says anywhere that nothing blocks.
func clears(nodes []*node) bool {
	return slices.ContainsFunc(nodes, func(n *node) bool { return n.kind != quoted && clearance.MatchString(n.text) || clears(n.children) })
}

func (r *reading) signAmong(nodes []*node, in setting) string {
	for i, n := range nodes {
		here, rating := in, worse(r.section(n.phrases), r.tag(n.phrases).severity)
		if n.kind == heading {
			rating = worse(rating, r.looseSection(n.phrases))
			about := topicOf(n.phrases)
			here.minor, here.recap = here.minor || about == praiseTopic, about == recapTopic
		}
		here.minor = here.minor || rating.rank == suggestion || rating.rank == mild
		if reason := r.signIn(n, here, rating); reason != "" {
			return reason
		}
		if question.MatchString(n.text) && answersNo(n, nodes[i+1:]) {
			return signRefused
		}
		if reason := r.signAmong(n.children, here); reason != "" {
			return reason
		}
	}
	return ""
}

// signIn reads one node. It was not counted, so if it has a blocking rating
// it is an empty section's name, or a count of none.
func (r *reading) signIn(n *node, in setting, rating severity) string {
	switch {
	case n.kind == quoted:
		return r.signInQuoted(n)
	case n.settled, r.counts(n.phrases), r.tag(n.phrases).empty, n.kind == heading && rating.rank > suggestion:
		return ""
	case in.minor:
	case failMark.MatchString(n.text) && !saysNone(n.phrases) && !endsInNone(n.phrases):
		return signFailed
	case !in.recap && labelsDefect(n), n.kind == heading && r.headsProblems(n):
		return signUnrated
	}
	return signInProse(n, in)
}

func (r *reading) signInQuoted(n *node) string {
	if reportLine.MatchString(n.text) || reportLine.MatchString(n.code) || strings.HasPrefix(n.text, "[!CAUTION]") {
		return signQuoted
	}
	for line := range strings.Lines(n.text) {
		phrases := split(strings.TrimSpace(line))
		if len(phrases) > 0 && !strings.Contains(phrases[0].before, "[!") && r.tag(phrases).rank >= blocking {
			return signQuoted
		}
	}
	return signInProse(n, setting{minor: !strings.HasPrefix(n.text, "[!")})
}

func signInProse(n *node, in setting) string {
	for _, clause := range clausesOf(n.phrases) {
		var history *bool // worked out once, and only if it is needed
		for _, sign := range clauseSigns {
			if in.minor && !sign.always {
				continue
			}
			for _, at := range sign.pattern.FindAllStringIndex(clause, -1) {
				if denial.MatchString(clause[max(0, at[0]-80):at[0]]) || deniedAfter.MatchString(clause[at[1]:min(at[1]+80, len(clause))]) {
					continue
				}
				if history == nil {
					// A heading may repeat the pull request's title.
					history = new(isRepaired(clause) || n.kind == heading && strings.Contains(clause, "fix "))
				}
				if sign.always || !*history {
					return sign.reason
				}
			}
		}
	}
	return ""
}

func isRepaired(clause string) bool {
	return repaired.MatchString(clause) && !unrepaired.MatchString(clause)
}

var turns = setOf("but however although though except so")

// clausesOf cuts a line at each full stop and "but". Words are in lower case,
// but for our severities in capitals, and a colon or a dash is " : ".
func clausesOf(phrases []phrase) []string {
	var clauses, words []string
	end := func() {
		if len(words) > 0 {
			clauses, words = append(clauses, strings.Join(words, " ")), words[:0]
		}
	}
	for _, p := range phrases {
		if strings.ContainsAny(p.before, ".;!?") {
			end()
		} else if strings.ContainsAny(p.before, ":|") && len(words) > 0 {
			words = append(words, ":")
		}
		for _, w := range p.words {
			switch {
			case turns[w.text]:
				end()
			case w.shouted && (w.text == "critical" || w.text == "important" || w.text == "suggestion") && !strings.Contains(p.before, "[!"):
				words = append(words, strings.ToUpper(w.text))
			default:
				words = append(words, w.text)
			}
		}
	}
	end()
	return clauses
}

func endsInNone(phrases []phrase) bool { return len(phrases) > 0 && saysNone(phrases[len(phrases)-1:]) }

// labelsDefect reports whether n is set out like "Bug: it leaks" or "issue (blocking): it leaks".
func labelsDefect(n *node) bool {
	phrases := unnumbered(n.phrases)
	for i, p := range phrases[:max(0, len(phrases)-1)] {
		apart := (i == 0 || strings.ContainsAny(p.before, "|([")) && strings.ContainsAny(p.after, ":|]")
		if apart && len(p.words) <= 2 && defectLabels[p.String()] && !answersNone(phrases[i+1]) {
			return true
		}
	}
	return false
}

// headsProblems reports whether n is a heading such as "Needs attention", over
// text that neither rates the problems nor says that there are none.
func (r *reading) headsProblems(n *node) bool {
	name := joinWords(allWords(unnumbered(n.phrases)), " ")
	if len(n.children) == 0 || !troubled.MatchString(name) || untroubled.MatchString(name) || isRepaired(name) {
		return false
	}
	if first := n.children[0]; saysNone(first.phrases) || allClear.MatchString(first.text) && !slices.ContainsFunc(first.phrases, retracts) {
		return false
	}
	return !r.rates(n.children, 3)
}

// rates reports whether any of the nodes, down to a depth, names a severity.
func (r *reading) rates(nodes []*node, depth int) bool {
	return depth > 0 && slices.ContainsFunc(nodes, func(n *node) bool {
		own := r.tag(n.phrases)
		return own.rank != unrated || own.empty || r.section(n.phrases).rank != unrated || r.counts(n.phrases) || r.rates(n.children, depth-1)
	})
}

// answersNo reports whether a question is answered "No", on its line or the next.
func answersNo(n *node, following []*node) bool {
	var answer []phrase
	if i := slices.IndexFunc(n.phrases, func(p phrase) bool { return strings.Contains(p.before, "?") }); i >= 0 {
		answer = n.phrases[i:]
	} else if len(n.children) > 0 {
		answer = n.children[0].phrases
	} else if len(following) > 0 {
		answer = following[0].phrases
	}
	asked := n.phrases[0].String()
	return len(answer) > 0 && refusingAnswers[answer[0].String()] && len(n.phrases[0].words) <= 7 && mergeQuestion.MatchString(asked)
}

var (
	refusingAnswers = setOf("no not+yet not+as+is with+fixes")
	mergeQuestion   = regexp.MustCompile(`^(?:(?:can|should|is) (?:this|it|the) (?:pr |change |pull request )?(?:be )?)?(?:(?:ready|safe|ok) (?:to|for) )?(?:merged?|mergeable|ready|approved?)$`)
)
