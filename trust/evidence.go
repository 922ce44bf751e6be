package trust

// CIStatus is the outcome of the repository's checks on the head commit.
type CIStatus string

// The values of CIStatus.
const (
	CISuccess CIStatus = "success"
	CIFailure CIStatus = "failure"
	CIUnknown CIStatus = "unknown"
)

// PlanGate is the outcome of comparing the change with its plan.
type PlanGate string

// The values of PlanGate.
const (
	PlanPass       PlanGate = "pass"
	PlanAbsent     PlanGate = "absent" // there is no plan to compare with
	PlanRegression PlanGate = "regression"
	PlanConflicts  PlanGate = "conflicts"
	PlanUnverified PlanGate = "unverified"
)

// ReviewVerdict is the outcome of the review of the head commit.
type ReviewVerdict string

// The values of ReviewVerdict.
const (
	ReviewGreen    ReviewVerdict = "GREEN"
	ReviewNotGreen ReviewVerdict = "NOT-GREEN"
	ReviewMissing  ReviewVerdict = "MISSING"
)

// QAVerdict is the outcome of the QA review.
type QAVerdict string

// The values of QAVerdict.
const (
	QAPass    QAVerdict = "PASS"
	QABlock   QAVerdict = "BLOCK"
	QAMissing QAVerdict = "MISSING"
)

// Dismissals says whether the implementer dismissed findings that no reviewer has since accepted.
type Dismissals string

// The values of Dismissals.
const (
	DismissalsNone    Dismissals = "none"
	DismissalsOpen    Dismissals = "open"
	DismissalsUnknown Dismissals = "unknown"
)

// MergeState says whether the branch merges into its base.
type MergeState string

// The values of MergeState.
const (
	Mergeable    MergeState = "mergeable"
	Conflicting  MergeState = "conflicting"
	MergeUnknown MergeState = "unknown"
)

// MergeStateOf translates a pull request's mergeable_state.
func MergeStateOf(mergeableState string) MergeState {
	switch mergeableState {
	case "clean", "behind", "blocked", "unstable", "has_hooks", "draft":
		return Mergeable
	case "dirty":
		return Conflicting
	}
	return MergeUnknown
}

// Reviews says whether the reviews ran, or were skipped over a merge conflict.
type Reviews string

// The values of Reviews, spelt as the variable REVIEWS_SKIPPED spells them.
const (
	ReviewsRan     Reviews = "false"
	ReviewsSkipped Reviews = "true"
)

// Evidence is all that the verdict on a delivery rests on. It must be about one
// commit. A value that is left unset is outside its set, and needs a human.
type Evidence struct {
	CI         CIStatus      `json:"ci"`
	Plan       PlanGate      `json:"plan"`
	Review     ReviewVerdict `json:"review"`
	QA         QAVerdict     `json:"qa"`
	Dismissals Dismissals    `json:"dismissals"`
	Merge      MergeState    `json:"merge"`
	Reviews    Reviews       `json:"reviews"`
	Round      int           `json:"round"` // corrections made so far
	MaxRounds  int           `json:"maxRounds"`

	// These two affect only the reason.
	Base          string   `json:"base,omitempty"` // the base branch; "main" if empty
	ConflictFiles []string `json:"conflictFiles,omitempty"`
}
