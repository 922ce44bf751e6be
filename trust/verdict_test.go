package trust_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/trust"
)

type evidence = trust.Evidence

func green() evidence {
	return evidence{
		CI: trust.CISuccess, Plan: trust.PlanAbsent, Review: trust.ReviewGreen, QA: trust.QAPass,
		Dismissals: trust.DismissalsNone, Merge: trust.Mergeable, Reviews: trust.ReviewsRan, MaxRounds: 3,
	}
}

// Each case also meets a later row, so that it pins the order.
func TestJudgeRows(t *testing.T) {
	for _, c := range []struct {
		change func(*evidence)
		next   trust.Next
		reason string
	}{
		{func(e *evidence) { e.CI, e.Reviews = "cancelled", trust.ReviewsSkipped }, trust.NeedsHuman, `CI_STATUS has the unrecognised value "cancelled"`},
		{func(e *evidence) { e.Plan = "" }, trust.NeedsHuman, "PLAN_GATE"},
		{func(e *evidence) { e.Review = "green" }, trust.NeedsHuman, "AGENT_VERDICT"},
		{func(e *evidence) { e.QA = "PASS\ndecision=ready" }, trust.NeedsHuman, "QA_VERDICT"},
		{func(e *evidence) { e.Dismissals = "0" }, trust.NeedsHuman, "DISMISSALS"},
		{func(e *evidence) { e.Merge = "clean" }, trust.NeedsHuman, "MERGE_STATE"},
		{func(e *evidence) { e.Reviews = "no" }, trust.NeedsHuman, "REVIEWS_SKIPPED"},
		{func(e *evidence) { e.Round = -1 }, trust.NeedsHuman, "negative"},
		{func(e *evidence) { e.CI, e.Reviews = trust.CIUnknown, trust.ReviewsSkipped }, trust.NeedsHuman, "CI status"},
		{func(e *evidence) { e.Reviews, e.Review = trust.ReviewsSkipped, trust.ReviewMissing }, trust.Recheck, "skipped"},
		{func(e *evidence) { e.Reviews, e.Merge, e.QA = trust.ReviewsSkipped, trust.Conflicting, trust.QAMissing }, trust.Correct, "merge conflicts with main"},
		{func(e *evidence) { e.Review, e.QA = trust.ReviewMissing, trust.QABlock }, trust.NeedsHuman, "the review gave no verdict"},
		{func(e *evidence) { e.Review, e.QA = trust.ReviewNotGreen, trust.QAMissing }, trust.NeedsHuman, "the QA review gave no verdict"},
		{func(e *evidence) { e.Review, e.CI = trust.ReviewNotGreen, trust.CIFailure }, trust.Correct, "NOT-GREEN and CI is failing"},
		{func(e *evidence) { e.QA, e.Dismissals, e.Round = trust.QABlock, trust.DismissalsOpen, 2 }, trust.Correct, "BLOCK"},
		{func(e *evidence) { e.QA, e.Round = trust.QABlock, 3 }, trust.NeedsHuman, "round cap"},
		{func(e *evidence) { e.CI, e.Merge = trust.CIFailure, trust.Conflicting }, trust.NeedsHuman, "CI is failing"},
		{func(e *evidence) { e.Plan, e.Dismissals = trust.PlanUnverified, trust.DismissalsOpen }, trust.NeedsHuman, "unverified"},
		{func(e *evidence) { e.Dismissals, e.Merge = trust.DismissalsOpen, trust.Conflicting }, trust.NeedsHuman, "dismissed"},
		{func(e *evidence) { e.Dismissals, e.Merge = trust.DismissalsUnknown, trust.MergeUnknown }, trust.NeedsHuman, "dismissed"},
		{func(e *evidence) {
			e.Merge, e.Base, e.ConflictFiles = trust.Conflicting, "trunk", []string{"a.go\r", "", "b\u2028c\x00.go"}
		}, trust.Correct, "merge conflicts with trunk in a.go, b c .go"},
		{func(e *evidence) { e.Merge, e.Round = trust.MergeUnknown, 3 }, trust.Recheck, "merge state"},
		{func(e *evidence) { e.Plan, e.Round = trust.PlanPass, 9 }, trust.Ready, "CI passed"},
	} {
		e := green()
		c.change(&e)
		got := trust.Judge(e)
		assert.Equal(t, c.next, got.Next, "%+v", e)
		assert.Contains(t, got.Reason, c.reason)
		assert.NotContains(t, got.Reason, "\n")
	}
}

func vary[T ~string](all []evidence, field func(*evidence) *T, values ...T) []evidence {
	var varied []evidence
	for _, e := range all {
		for _, *field(&e) = range values {
			varied = append(varied, e)
		}
	}
	return varied
}

func TestOnlyCleanEvidenceIsReady(t *testing.T) {
	all := vary([]evidence{{MaxRounds: 3}, {Round: 3, MaxRounds: 3}}, func(e *evidence) *trust.CIStatus { return &e.CI }, "success", "failure", "unknown")
	all = vary(all, func(e *evidence) *trust.PlanGate { return &e.Plan }, "pass", "absent", "regression", "conflicts", "unverified")
	all = vary(all, func(e *evidence) *trust.ReviewVerdict { return &e.Review }, "GREEN", "NOT-GREEN", "MISSING")
	all = vary(all, func(e *evidence) *trust.QAVerdict { return &e.QA }, "PASS", "BLOCK", "MISSING")
	all = vary(all, func(e *evidence) *trust.Dismissals { return &e.Dismissals }, "none", "open", "unknown")
	all = vary(all, func(e *evidence) *trust.MergeState { return &e.Merge }, "mergeable", "conflicting", "unknown")
	all = vary(all, func(e *evidence) *trust.Reviews { return &e.Reviews }, "true", "false")
	ready := 0
	for _, e := range all {
		got := trust.Judge(e)
		require.NotContains(t, got.Reason, "unrecognised")
		require.False(t, got.Next == trust.Correct && e.Round == 3, "%+v", e)
		if e.Merge == trust.Conflicting {
			require.Contains(t, got.Reason, "merge conflicts with main")
		}
		if got.Next == trust.Ready {
			ready++
			require.Contains(t, []trust.PlanGate{trust.PlanPass, trust.PlanAbsent}, e.Plan)
			e.Plan, e.Round = trust.PlanAbsent, 0
			require.Equal(t, green(), e)
		}
	}
	assert.Equal(t, 4, ready)
}

func TestMergeStateOf(t *testing.T) {
	for want, states := range map[trust.MergeState][]string{
		trust.Mergeable: {"clean", "behind", "blocked", "unstable", "has_hooks", "draft"}, trust.Conflicting: {"dirty"}, trust.MergeUnknown: {"unknown", "", "new"},
	} {
		for _, state := range states {
			assert.Equal(t, want, trust.MergeStateOf(state), state)
		}
	}
}
