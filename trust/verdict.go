package trust

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Next is what a delivery does next.
type Next string

// The four outcomes of Judge.
const (
	Ready      Next = "ready"       // a person may merge
	Correct    Next = "correct"     // spend a round on corrections
	NeedsHuman Next = "needs-human" // stop
	Recheck    Next = "recheck"     // look again; no round is spent
)

// Verdict is the next step and its reason. The reason is one line. It can hold
// the names of a branch and of files, so it must be made inert before it is posted.
type Verdict struct {
	Next   Next   `json:"next"`
	Reason string `json:"reason"`
}

// Judge decides a delivery's next step.
func Judge(e Evidence) Verdict {
	if problem := e.problem(); problem != "" {
		return Verdict{NeedsHuman, problem}
	}
	next, reason := e.decide()
	reasons := []string{reason}
	if e.Merge == Conflicting {
		reasons = append(reasons, e.conflict())
	}
	if next == Correct && e.Round >= e.MaxRounds {
		next = NeedsHuman
		reasons = append(reasons, fmt.Sprintf("the round cap is reached (%d of %d)", e.Round, e.MaxRounds))
	}
	return Verdict{next, oneLine(strings.Join(reasons, "; "))}
}

// decide is the decision table. The first row that matches wins.
func (e Evidence) decide() (Next, string) {
	conflicting := e.Merge == Conflicting
	missing := clauses(
		when(e.Review == ReviewMissing, "the review gave no verdict"),
		when(e.QA == QAMissing, "the QA review gave no verdict"))
	blocking := clauses(
		when(e.Review == ReviewNotGreen, "the review is NOT-GREEN"),
		when(e.QA == QABlock, "the QA review says BLOCK"))
	failing := clauses(
		when(e.CI == CIFailure, "CI is failing"),
		when(e.Plan != PlanPass && e.Plan != PlanAbsent, "the plan check reports "+string(e.Plan)))

	switch {
	case e.CI == CIUnknown:
		return NeedsHuman, "the CI status could not be determined"
	case e.Reviews == ReviewsSkipped && !conflicting:
		return Recheck, "the reviews were skipped over a conflict that is no longer reported"
	case missing != "" && conflicting:
		return Correct, missing
	case missing != "":
		return NeedsHuman, missing
	case blocking != "":
		return Correct, clauses(blocking, failing)
	case failing != "":
		return NeedsHuman, "the reviews passed, but " + failing
	case e.Dismissals == DismissalsOpen:
		return NeedsHuman, "findings were dismissed, and no reviewer has accepted that"
	case e.Dismissals == DismissalsUnknown:
		return NeedsHuman, "whether findings were dismissed could not be determined"
	case conflicting:
		return Correct, "CI and the reviews passed"
	case e.Merge == MergeUnknown:
		return Recheck, "CI and the reviews passed, but the merge state is not known yet"
	}
	return Ready, "CI passed, the review is GREEN and the branch is mergeable"
}

func (e Evidence) conflict() string {
	reason := "the branch has merge conflicts with " + cmp.Or(e.Base, "main")
	var files []string
	for _, file := range e.ConflictFiles {
		if file = oneLine(file); file != "" {
			files = append(files, file)
		}
	}
	if len(files) > 0 {
		reason += " in " + strings.Join(files, ", ")
	}
	return reason
}

// problem names the first input that is outside its set.
func (e Evidence) problem() string {
	return cmp.Or(
		outside("CI_STATUS", e.CI, CISuccess, CIFailure, CIUnknown),
		outside("PLAN_GATE", e.Plan, PlanPass, PlanAbsent, PlanRegression, PlanConflicts, PlanUnverified),
		outside("AGENT_VERDICT", e.Review, ReviewGreen, ReviewNotGreen, ReviewMissing),
		outside("QA_VERDICT", e.QA, QAPass, QABlock, QAMissing),
		outside("DISMISSALS", e.Dismissals, DismissalsNone, DismissalsOpen, DismissalsUnknown),
		outside("MERGE_STATE", e.Merge, Mergeable, Conflicting, MergeUnknown),
		outside("REVIEWS_SKIPPED", e.Reviews, ReviewsSkipped, ReviewsRan),
		when(e.Round < 0 || e.MaxRounds < 0, "ROUND and MAX_ROUNDS cannot be negative"),
	)
}

func outside[T ~string](name string, value T, set ...T) string {
	if slices.Contains(set, value) {
		return ""
	}
	return fmt.Sprintf("%s has the unrecognised value %.40q; expected one of %v", name, value, set)
}

func when(condition bool, clause string) string {
	if condition {
		return clause
	}
	return ""
}

// clauses joins the parts that are not empty.
func clauses(parts ...string) string { return strings.Join(nonEmpty(parts...), " and ") }

func nonEmpty(parts ...string) []string {
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

// oneLine keeps a text from adding a line, and so a variable, to $GITHUB_OUTPUT.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
