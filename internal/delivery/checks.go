package delivery

import (
	"cmp"
	"slices"
	"strings"

	"sallyport/config"
	"sallyport/trust"
)

// Result is how a check stands. The zero value has not passed.
type Result uint8

// The results, from the least settled to the best.
const (
	Pending Result = iota
	Failed
	Skipped // does not block, but proves nothing
	Passed
)

// Check is a check run or a status, other than ours.
type Check struct {
	Name   string
	AppID  int64 // 0 for a status, whose App GitHub does not name
	Result Result
}

// Requirement is a check that must be present. AppID is 0 if any App will do.
type Requirement struct {
	Name  string
	AppID int64
}

func (r Requirement) metBy(c Check) bool {
	return strings.EqualFold(r.Name, c.Name) && (r.AppID == 0 || c.AppID == 0 || r.AppID == c.AppID)
}

// ResultOfRun reads a check run's status and conclusion.
func ResultOfRun(status, conclusion string) Result {
	switch {
	case status != "completed":
		return Pending
	case conclusion == "success":
		return Passed
	case conclusion == "neutral" || conclusion == "skipped":
		return Skipped
	}
	return Failed
}

// ResultOfStatus reads a commit status's state.
func ResultOfStatus(state string) Result {
	switch state {
	case "success":
		return Passed
	case "pending":
		return Pending
	}
	return Failed
}

type summary struct {
	ci      trust.CIStatus
	qa      trust.QAVerdict
	plan    trust.PlanGate
	awaited string // what has yet to report, if the verdict depends on it
}

func summarize(checks []Check, required []Requirement, c config.Delivery) summary {
	s := summary{qa: trust.QAPass, plan: trust.PlanAbsent}
	var awaitedQA, awaitedPlan string
	if c.QACheck != "" {
		var result Result
		result, awaitedQA = named(checks, c.QACheck)
		s.qa = [...]trust.QAVerdict{Pending: trust.QAMissing, Failed: trust.QABlock, Skipped: trust.QAMissing, Passed: trust.QAPass}[result]
	}
	if c.PlanCheck != "" {
		var result Result
		result, awaitedPlan = named(checks, c.PlanCheck)
		s.plan = [...]trust.PlanGate{Pending: trust.PlanUnverified, Failed: trust.PlanRegression, Skipped: trust.PlanUnverified, Passed: trust.PlanPass}[result]
	}
	required = slices.Clone(required)
	for _, name := range c.RequiredChecks {
		required = append(required, Requirement{Name: name})
	}
	var awaitedCI string
	if i := slices.IndexFunc(required, func(r Requirement) bool { return !slices.ContainsFunc(checks, r.metBy) }); i >= 0 {
		awaitedCI = "the required check " + required[i].Name
	}
	ci := slices.DeleteFunc(slices.Clone(checks), func(check Check) bool {
		return strings.EqualFold(check.Name, c.QACheck) || strings.EqualFold(check.Name, c.PlanCheck)
	})
	has := func(result Result) bool {
		return slices.ContainsFunc(ci, func(check Check) bool { return check.Result == result })
	}
	switch {
	case has(Failed):
		s.ci, awaitedCI = trust.CIFailure, ""
	case has(Pending):
		s.ci, awaitedCI = trust.CIUnknown, "the checks to finish"
	case awaitedCI != "" || !has(Passed):
		s.ci, awaitedCI = trust.CIUnknown, cmp.Or(awaitedCI, "a check: none has passed on this commit")
	default:
		s.ci = trust.CISuccess
	}
	s.awaited = cmp.Or(awaitedCI, awaitedQA, awaitedPlan)
	return s
}

// named returns the worst result among the checks of one name, and what to wait
// for if that is Pending.
func named(checks []Check, name string) (result Result, awaited string) {
	var results []Result
	for _, check := range checks {
		if strings.EqualFold(check.Name, name) {
			results = append(results, check.Result)
		}
	}
	if len(results) == 0 || slices.Min(results) == Pending {
		return Pending, "the check " + name
	}
	return slices.Min(results), ""
}
