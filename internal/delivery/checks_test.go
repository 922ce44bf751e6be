package delivery

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/trust"
)

func TestChecksAreSummarized(t *testing.T) {
	test := Check{Name: "test", AppID: 1, Result: Passed}
	for name, c := range map[string]struct {
		checks   []Check
		required []Requirement
		config   config.Delivery
		want     summary
	}{
		"passed":                    {checks: []Check{test, {Name: "docs", Result: Skipped}}, required: []Requirement{{"TEST", 1}}, want: summary{ci: trust.CISuccess}},
		"none at all":               {want: summary{ci: trust.CIUnknown, awaited: "a check: none has passed on this commit"}},
		"only skipped":              {checks: []Check{{Name: "test", Result: Skipped}}, want: summary{ci: trust.CIUnknown, awaited: "a check: none has passed on this commit"}},
		"required, by another App":  {checks: []Check{test}, required: []Requirement{{"test", 2}}, want: summary{ci: trust.CIUnknown, awaited: "the required check test"}},
		"a failure does not wait":   {checks: []Check{{Name: "a", Result: Failed}, {Name: "b"}}, want: summary{ci: trust.CIFailure}},
		"QA is named, and absent":   {checks: []Check{test}, config: config.Delivery{QACheck: "qa"}, want: summary{ci: trust.CISuccess, qa: trust.QAMissing, awaited: "the check qa"}},
		"QA blocks, and is not CI":  {checks: []Check{test, {Name: "qa", Result: Failed}}, config: config.Delivery{QACheck: "qa"}, want: summary{ci: trust.CISuccess, qa: trust.QABlock}},
		"a skipped plan is no pass": {checks: []Check{test, {Name: "plan", Result: Skipped}}, config: config.Delivery{PlanCheck: "plan"}, want: summary{ci: trust.CISuccess, plan: trust.PlanUnverified}},
	} {
		c.want.qa, c.want.plan = cmp.Or(c.want.qa, trust.QAPass), cmp.Or(c.want.plan, trust.PlanAbsent)
		require.Equal(t, c.want, summarize(c.checks, c.required, c.config), name)
	}
}

func TestOnlySuccessPasses(t *testing.T) {
	for _, conclusion := range []string{"failure", "cancelled", "timed_out", "action_required", "stale", "something new", ""} {
		require.Equal(t, Failed, ResultOfRun("completed", conclusion), conclusion)
	}
	require.Equal(t, Pending, ResultOfRun("waiting", "success"))
	require.Equal(t, Failed, ResultOfStatus("error"))
}

func TestDependenciesAsPeopleWriteThem(t *testing.T) {
	require.Equal(t, []int{3, 7, 12}, Dependencies("See #1.\r\n- **Depends on:** #12, #3\r\ndepends ON: #7 and other/repo#9 &#38; #3\r\nIt depends on #5 a little."))
}

func TestRefusalReadsOnlyTheCommandsLine(t *testing.T) {
	issue := Issue{Number: 4, Title: "Epicentre is off by one"}
	require.Empty(t, Refusal(issue, "/deliver", "Like #9.\n/Deliver #4\nSee #8."))
	require.Contains(t, Refusal(issue, "/deliver", "/deliver #44"), "#44")
	require.NotEmpty(t, Refusal(Issue{Title: "[tracking] all of it"}, "/deliver", "/deliver"))
}
