package trust

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Rules is what a repository asks of a review.
type Rules struct {
	Perspectives  []string // each must have been covered
	BlockingWords []string // severities and words that block, besides our own
}

// Result is the outcome of a tally. The zero value is not green.
type Result uint8

// The three results.
const (
	Uncountable Result = iota // could not tell
	Blocked
	Converged
)

func (r Result) String() string {
	switch r {
	case Converged:
		return "converged"
	case Blocked:
		return "blocked"
	default:
		return "uncountable"
	}
}

// MarshalText writes the result as a word.
func (r Result) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what MarshalText wrote. Any other word is Uncountable.
func (r *Result) UnmarshalText(text []byte) error {
	*r = map[string]Result{"converged": Converged, "blocked": Blocked}[string(text)]
	return nil
}

// Tally is our own count of one report. Only Claimed holds the agent's text.
type Tally struct {
	Critical            int      `json:"critical"`
	Important           int      `json:"important"`
	Suggestions         int      `json:"suggestions"`
	Blocking            []string `json:"blocking,omitempty"` // the blocking words that were found
	MissingPerspectives []string `json:"missingPerspectives,omitempty"`
	Claimed             string   `json:"claimed,omitempty"`       // the agent's own counts and verdict, on one line
	Contradiction       string   `json:"contradiction,omitempty"` // a sentence, if the claim and the count disagree
	Result              Result   `json:"result"`
	Reason              string   `json:"reason"` // fits a commit status
}

// maxReason leaves room for a prefix in the 140 characters of a status.
const maxReason = 120

// Count tallies a report from its findings. What the agent says about them can
// make the result worse, never better. A tally speaks for the commit that was
// reviewed and for no other.
func Count(report Report, rules Rules) Tally {
	read, err := report.read(newVocabulary(rules.BlockingWords))
	if err != nil {
		return Tally{Reason: "the report's Markdown cannot be read"}
	}
	var counted [ranks]int
	for _, found := range read.findings {
		// Beside a place for blocking findings, "Minor" can only be the rank below.
		if found.rank == mild && report.Markdown != "" && read.cleared {
			found.rank = suggestion
		}
		counted[found.rank]++
		if found.rank == blocking {
			read.noteWord(found.word)
		}
	}
	t := Tally{
		Critical: counted[critical], Important: counted[important], Suggestions: counted[suggestion],
		Blocking: read.words, MissingPerspectives: read.missing(rules.Perspectives), Claimed: read.claim(),
	}
	t.Contradiction = t.contradiction(read)
	t.Result, t.Reason = t.result(read, counted[unknown]+counted[mild])
	t.Reason = shorten(t.Reason, maxReason)
	return t
}

// read gathers from either format what Count decides on.
func (r Report) read(v vocabulary) (*reading, error) {
	if r.Markdown != "" {
		return readMarkdown(r.Markdown, v)
	}
	read, err := readMarkdown(r.Summary, v)
	if err != nil {
		return nil, err
	}
	// Findings that appear only in the summary are claims: they lower, but are not counted.
	var mentioned [ranks]int
	for _, found := range read.findings {
		mentioned[found.rank]++
		read.noteClaim(found.rank, mentioned[found.rank])
	}
	read.findings, read.countable, read.doubt = nil, r.Findings != nil, ""
	read.perspectives, read.headings, read.cleared = r.Perspectives, nil, true
	if strings.TrimSpace(r.Verdict) != "" {
		read.noteVerdict(r.Verdict)
	}
	for _, finding := range r.Findings {
		given := v.named(finding.Severity)
		if title := v.tag(split(finding.Title)); given.rank == suggestion && (title.bracketed || title.rank >= blocking) {
			given = worse(given, title.severity)
		}
		read.findings = append(read.findings, rated{severity: given})
		if err := read.within(finding); err != nil {
			return nil, err
		}
	}
	return read, nil
}

// within notes what a JSON finding's text says beyond its severity.
func (r *reading) within(finding Finding) error {
	text, err := readMarkdown(finding.Title+"\n\n"+finding.Body, r.vocabulary)
	if err != nil {
		return err
	}
	for _, word := range text.words {
		r.noteWord(word)
	}
	for _, found := range text.findings {
		if found.rank >= blocking || found.rank == unknown && found.word != "" && !strings.HasPrefix(found.word, "WARNING") {
			r.doubt = "a suggestion's text gives it a higher severity"
		}
	}
	r.passages = append(r.passages, passage{text.passages[0].nodes, setting{minor: true}})
	return nil
}

func (t Tally) found() string {
	return fmt.Sprintf("%d critical, %d important", t.Critical, t.Important)
}

func (t Tally) blocks() bool { return t.Critical+t.Important+len(t.Blocking) > 0 }

func (t Tally) result(read *reading, unrated int) (Result, string) {
	suggestions := fmt.Sprintf("%d suggestion%s", t.Suggestions, when(t.Suggestions != 1, "s"))
	switch {
	case unrated > 0:
		return Uncountable, "a finding's severity is missing or unknown; use CRITICAL, IMPORTANT or SUGGESTION"
	case !read.countable:
		return Uncountable, "the report has no findings array and no severity section"
	case t.blocks():
		return Blocked, strings.Join(append([]string{t.found(), suggestions}, t.Blocking...), ", ") +
			when(t.Contradiction != "", "; the reviewer claimed otherwise")
	case read.doubt != "":
		return Uncountable, read.doubt
	case read.claimsBlockers():
		return Blocked, "the reviewer speaks of blocking findings that the report does not list"
	case read.verdict.against:
		return Blocked, "no blocking findings, but the reviewer's own verdict is not an approval"
	case len(t.MissingPerspectives) > 0:
		return Blocked, "missing perspective" + when(len(t.MissingPerspectives) > 1, "s") + ": " + strings.Join(t.MissingPerspectives, ", ")
	}
	if reason := read.sign(); reason != "" {
		return Uncountable, reason
	}
	return Converged, t.found() + ", " + suggestions
}

func (t Tally) contradiction(read *reading) string {
	understated := func(r rank, counted int) bool {
		claim := read.claims[r]
		return claim.made && counted > 0 && claim.count < counted && (claim.count == 0 || claim.total)
	}
	switch {
	case understated(critical, t.Critical) || understated(important, t.Important) || !t.blocks() && read.claimsBlockers():
		return fmt.Sprintf("The reviewer claimed %s, but the report lists %s.", cmp.Or(read.claimedCounts(), "blocking findings"), t.found())
	case t.blocks() && read.verdict.text != "" && !read.verdict.against:
		return fmt.Sprintf("The reviewer approved, but the report lists %s.", strings.Join(append([]string{t.found()}, t.Blocking...), ", "))
	}
	return ""
}

// missing returns the required perspectives that the report neither lists nor has a heading for.
func (r *reading) missing(required []string) []string {
	if len(required) == 0 {
		return nil
	}
	covered := map[string]bool{}
	for _, name := range slices.Concat(r.perspectives, r.headings) {
		covered[perspectiveKey(name)] = true
	}
	var missing []string
	for _, name := range required {
		if !covered[perspectiveKey(name)] {
			missing = append(missing, name)
		}
	}
	return missing
}

func shorten(text string, limit int) string {
	if short := fmt.Sprintf("%.*s", limit, text); short == text {
		return text
	}
	return fmt.Sprintf("%.*s…", limit-1, text)
}
