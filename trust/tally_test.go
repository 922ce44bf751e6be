package trust_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/trust"
)

const asJSON, asMarkdown = "application/json", "text/markdown"

func parse(t testing.TB, mediaType, body string) trust.Report {
	t.Helper()
	report, err := trust.ParseReport(mediaType, []byte(body))
	require.NoError(t, err)
	return report
}

func count(t testing.TB, mediaType, body string, rules trust.Rules) trust.Tally {
	t.Helper()
	return trust.Count(parse(t, mediaType, body), rules)
}

func TestFM1ACompletenessClaimIsNoEvidence(t *testing.T) {
	claim := count(t, asJSON, `{"summary": "All construction sites updated.", "verdict": "GREEN"}`, trust.Rules{})
	assert.Equal(t, trust.Uncountable, claim.Result)

	// Even a clean review leaves the edits waiting for the repository's checks.
	for _, ci := range []trust.CIStatus{trust.CIFailure, trust.CIUnknown} {
		e := green()
		e.CI = ci
		assert.Equal(t, trust.NeedsHuman, trust.Judge(e).Next)
	}
}

func TestFM2SeveritiesAreCountedFromTheFindings(t *testing.T) {
	for mediaType, body := range map[string]string{
		asMarkdown: "0 CRITICAL, 0 IMPORTANT\n## Critical\n" + strings.Repeat("- leak\n", 3) + "## Important\n" + strings.Repeat("- race\n", 18),
		asJSON: `{"summary": "0 CRITICAL, 0 IMPORTANT", "findings": [` + strings.Repeat(`{"severity": "CRITICAL"},`, 3) +
			strings.Repeat(`{"severity": "important"},`, 17) + `{"severity": " Important "}]}`,
	} {
		assert.Equal(t, trust.Tally{
			Critical: 3, Important: 18, Claimed: "0 critical, 0 important", Result: trust.Blocked,
			Contradiction: "The reviewer claimed 0 critical, 0 important, but the report lists 3 critical, 18 important.",
			Reason:        "3 critical, 18 important, 0 suggestions; the reviewer claimed otherwise",
		}, count(t, mediaType, body, trust.Rules{}))
	}
}

func TestFM3ConvergenceNeedsACleanRoundFromEveryPerspective(t *testing.T) {
	rules := trust.Rules{Perspectives: []string{"security", "error-handling"}}
	assert.Equal(t, trust.Uncountable, count(t, asMarkdown, "All fixed. The review has converged.", rules).Result)
	assert.Equal(t, trust.Blocked, count(t, asMarkdown, "Converged.\n## Critical\n- ~~leak~~ fixed now", trust.Rules{}).Result)

	partial := count(t, asJSON, `{"verdict": "converged", "findings": [], "perspectives": ["Security"]}`, rules)
	assert.Equal(t, trust.Blocked, partial.Result)
	assert.Equal(t, "missing perspective: error-handling", partial.Reason)
	assert.Equal(t, trust.Converged, count(t, asJSON, `{"findings": [], "perspectives": ["SECURITY", "Error handling"]}`, rules).Result)
}

func TestPerspectivesInMarkdown(t *testing.T) {
	rules := trust.Rules{Perspectives: []string{"security", "error handling"}}
	for text, missing := range map[string][]string{
		"**Perspectives:** security, error-handling":                                                nil,
		"## Perspectives\n- Security: fine, no gaps\n- Error handling (all paths)":                  nil,
		"## 1. Security review\nFine.\n## Perspective 2: Error Handling\nFine.":                     nil,
		"## All\n| Perspective | Result |\n|-|-|\n| Security | ok |\n| Error handling | skipped |":  {"error handling"},
		"## Perspectives\n- [x] security\n- [ ] error handling":                                     {"error handling"},
		"## Security\nNot reviewed.\n## Error handling\n## Notes\nSecurity and error handling: ok.": {"security", "error handling"},
	} {
		got := count(t, asMarkdown, clean+text, rules)
		assert.Equal(t, missing, got.MissingPerspectives, text)
		assert.Equal(t, missing == nil, got.Result == trust.Converged, text)
	}
}

func TestJSONReports(t *testing.T) {
	for body, want := range map[string]trust.Result{
		`{"findings": []}`: trust.Converged,
		`{"findings": [{"severity": "Suggestion", "line": null, "confidence": 9}], "model": 1}`: trust.Converged,
		`{"findings": [], "summary": "No critical issues and 0 FLAW_FOUND."}`:                   trust.Converged,
		`{}`:                                                                      trust.Uncountable,
		`{"findings": null}`:                                                      trust.Uncountable,
		`{"summary": "## Critical\nNone"}`:                                        trust.Uncountable,
		`{"findings": [{"title": "leak"}]}`:                                       trust.Uncountable,
		`{"findings": [null]}`:                                                    trust.Uncountable,
		`{"findings": [{"severity": "HIGH"}]}`:                                    trust.Uncountable,
		`{"findings": [{"severity": "nit"}]}`:                                     trust.Uncountable,
		`{"findings": [{"severity": "not critical"}]}`:                            trust.Uncountable,
		`{"findings": [{"severity": "high/suggestion"}]}`:                         trust.Uncountable,
		`{"findings": [{"severity": "critical"}, {"severity": "Major"}]}`:         trust.Uncountable,
		`{"findings": [{"severity": "critical"}], "dismissed": 1}`:                trust.Blocked,
		`{"findings": [{"severity": "flaw_found"}]}`:                              trust.Blocked,
		`{"findings": [{"severity": "suggestion", "body": "Q2: FLAW_FOUND"}]}`:    trust.Blocked,
		`{"findings": [{"severity": "suggestion", "body": "> Q2: FLAW_FOUND"}]}`:  trust.Uncountable,
		`{"findings": [{"severity": "suggestion", "title": "[CRITICAL] leaks"}]}`: trust.Blocked,
		`{"findings": [], "summary": "- [CRITICAL] it leaks"}`:                    trust.Blocked,
		`{"findings": [], "summary": "2 critical, 0 important"}`:                  trust.Blocked,
	} {
		report := parse(t, "Application/JSON; charset=utf-8", "\uFEFF"+body)
		got := trust.Count(report, trust.Rules{})
		assert.Equal(t, want, got.Result, "%s: %s", body, got.Reason)

		stored, err := json.Marshal(report)
		require.NoError(t, err)
		var loaded trust.Report
		require.NoError(t, json.Unmarshal(stored, &loaded))
		assert.Equal(t, got, trust.Count(loaded, trust.Rules{}), "after being stored")
	}
}

func TestTheAgentsVerdictOnlyLowers(t *testing.T) {
	for want, verdicts := range map[trust.Result][]string{
		trust.Converged: {"", "GREEN", "approve", "APPROVE_WITH_SUGGESTIONS", "LGTM!", "pass", "Ready to merge", "No blocking issues", "clean"},
		trust.Blocked:   {"NOT-GREEN", "not_green", "REQUEST_CHANGES", "block", "fail", "no", "Approve once it is fixed", "Good, but do not merge", "Ready? No", "❌", "unsure", "CANNOT_ANSWER"},
	} {
		for _, verdict := range verdicts {
			assert.Equal(t, want, trust.Count(trust.Report{Verdict: verdict, Findings: []trust.Finding{}}, trust.Rules{}).Result, verdict)
			got := trust.Count(trust.Report{Verdict: verdict, Findings: []trust.Finding{{Severity: "important"}}}, trust.Rules{})
			assert.Equal(t, trust.Blocked, got.Result, verdict)
			assert.Equal(t, want == trust.Converged && verdict != "", got.Contradiction != "", verdict)
			assert.Equal(t, verdict, got.Claimed)
		}
	}
}

func TestARepositorysOwnWordsBlock(t *testing.T) {
	rules := trust.Rules{BlockingWords: []string{"HIGH", "BLOCKER", "CANNOT_ANSWER", "MUST FIX"}}
	for text, want := range map[string][]string{
		"- [high] leak": {"HIGH"}, "### Must-fix\n- leak": {"MUST FIX"}, "Q1: CANNOT_ANSWER": {"CANNOT_ANSWER"}, "This is a blocker.": {"BLOCKER"},
		"A high-level look. It is not a blocker.": nil, "### HIGH\nNone": nil, "No BLOCKER or CANNOT_ANSWER": nil,
	} {
		got := count(t, asMarkdown, clean+"## Notes\n"+text, rules)
		assert.Equal(t, want, got.Blocking, text)
		assert.Equal(t, map[bool]trust.Result{true: trust.Converged, false: trust.Blocked}[want == nil], got.Result, text)
	}
	assert.Equal(t, "0 critical, 0 important, 0 suggestions, HIGH", count(t, asJSON, `{"findings": [{"severity": "High"}]}`, rules).Reason)
}

func TestReasonFitsAStatus(t *testing.T) {
	got := count(t, asJSON, `{"findings": []}`, trust.Rules{Perspectives: []string{strings.Repeat("é", 300)}})
	assert.Len(t, []rune(got.Reason), 120)
}

func TestReportsThatTheSenderMustFix(t *testing.T) {
	for _, c := range [][3]string{
		{asJSON, " \n", "empty"},
		{asMarkdown, "caf\xe9", "not UTF-8"},
		{asMarkdown, strings.Repeat("a", trust.MaxReportBytes+1), "larger than"},
		{asMarkdown, `{"findings": []}`, "send it as application/json"},
		{"text/html", "a", "text/markdown"},
		{asJSON, `{"findings": [`, "not valid JSON"},
		{asJSON, `{"findings": []} {}`, "not valid JSON"},
		{asJSON, `[]`, "JSON object"},
		{asJSON, `{"findings": {}}`, `"/findings" must be an array`},
		{asJSON, `{"findings": [{"line": "top"}]}`, `"/findings/0/line" must be a whole number`},
		{asJSON, `{"findings": [{"severity": "critical"}], "findings": []}`, "duplicate"},
		{asJSON, `{"findings": [{"severity": "critical", "Severity": "suggestion"}]}`, "duplicate"},
		{asJSON, `{"dismissed": -1}`, "/dismissed"},
		{asJSON, `{"dismissed": [1]}`, "/dismissed"},
		{asJSON, `{"x": ` + strings.Repeat("[", 20000), "depth"},
	} {
		_, err := trust.ParseReport(c[0], []byte(c[1]))
		if assert.ErrorContains(t, err, c[2], "%.60s", c[1]) {
			assert.Less(t, len(err.Error()), 300)
		}
	}
}

func TestMembersOutsideTheSchemaAreKept(t *testing.T) {
	report := parse(t, asJSON, `{"summary": "Fine.", "checks": {"lint": true, "none": [], "tests": ["a", {"b": 2}]}, "gone": null, "last_word": "c\nd",
		"findings": [{"severity": "suggestion", "description": "Rename it.", "line": "12-15"}]}`)
	assert.Equal(t, "Fine.\n\n- checks:\n  - lint: true\n  - tests:\n    - a\n    - b: 2\n- last word: c\n  d", report.Summary)
	assert.Equal(t, []trust.Finding{{Severity: "suggestion", Body: "- description: Rename it.", Line: 12}}, report.Findings)
}

func TestDismissalsInEveryShape(t *testing.T) {
	for _, c := range []struct {
		mediaType, body string
		count           int
		notes           []string
	}{
		{asJSON, `{"summary": "Done.", "dismissed": null}`, 0, nil},
		{asJSON, `{"dismissed": 2}`, 2, nil},
		{asJSON, `{"dismissed": ["rare", {"title": "Leak", "reason": "rare"}, {"id": 3}]}`, 3, []string{"rare", "Leak: rare", `{"id": 3}`}},
		{asMarkdown, "Done.\n\nDELIVER-DISMISSALS: 2", 2, nil},
		{asMarkdown, "Done.\n\nDELIVER-DISMISSALS: 0", 0, nil},
		{asMarkdown, "## Dismissed findings\n- Leak\n  - it is rare", 1, []string{"Leak"}},
		{asMarkdown, "## Dismissed\nNone.", 0, nil},
	} {
		report := parse(t, c.mediaType, c.body)
		assert.Equal(t, c.count, report.Dismissed, c.body)
		assert.Equal(t, c.notes, report.DismissedNotes, c.body)
	}
}

func TestMarkdownFindingsKeepTheirPlace(t *testing.T) {
	assert.Equal(t, []trust.Finding{
		{Severity: "CRITICAL", Title: "**Leak** in `cmd/a.go:12`", Path: "cmd/a.go", Line: 12},
		{Severity: "CRITICAL", Title: "Race", Path: "b.go", Line: 7},
	}, parse(t, asMarkdown, "## Critical\n- **Leak** in `cmd/a.go:12`\n- Race\n  - File: b.go#L7").Findings)
}
