package trust_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"sallyport/trust"
)

const clean = "## Critical Issues (0 found)\nNone.\n\n## Important Issues (0 found)\nNone.\n\n"

// Each want is the result, then the critical, important and suggestion counts. In the text, ´ is a backtick.
var markdownCases = []struct{ name, want, text string }{
	{"sections", "blocked 2 1 1", "# PR Review Summary\n## Critical Issues (2 found)\n- [code] a.go:1 — leak\n- [errors] b.go:2 — race\n## Important Issues (1 found)\n- no test\n## Suggestions (1 found)\n- rename\n## Strengths\n- tidy\n## Recommended Action\n1. Fix critical issues first\n2. Address important issues\n3. Consider suggestions"},
	{"clean", "converged 0 0 0", "# Review: fix critical bugs in the critical path\n" + clean + "## Recommended Action\n1. Fix critical issues first\n2. Merge"},
	{"emoji and bold", "blocked 1 2 0", "### 🔴 **Critical** (1)\n1. leak\n### ⚠️ IMPORTANT ISSUES:\n1. a\n2. b"},
	{"footnote", "blocked 1 0 0", "Fine[^1]\n\n[^1]: CRITICAL: it leaks"},
	{"rule under a table", "blocked 1 0 0", "**Critical**\n| Where | What |\n|-|-|\n| a.go | leak |\n---"},
	{"setext", "blocked 1 0 0", "Critical issues\n---\n* leak"},
	{"numbered sections", "blocked 1 0 1", "## 1. Critical Issues\n- leak\n## 2. Test coverage\n- fine\n## 3. Suggestions\n- x"},
	{"bold lines", "blocked 1 0 2", "**Critical Issues (1)**\n- leak\n\n**Important:**\nNone\n\n**Suggestions**\n- a\n- b\n\n**Strengths**\n- c"},
	{"bold titles", "blocked 2 0 1", "**Critical**\n\n**1. Leak**\nIt leaks.\n**Fix:**\n- close it\n- test it\n\n**2. Race**\nIt races.\n\n**Suggestions**\n- a"},
	{"bold neighbour", "converged 0 0 0", "**Critical**\nNone\n\n**Testing**\n- ran them"},
	{"plain labels", "blocked 1 0 1", "Critical issues:\n- leak\n\nSuggestions:\n- a"},
	{"labels in a list", "blocked 2 0 1", "- **Critical (2)**\n  - a\n  - b\n- **Suggestions**\n  - c"},
	{"sub-bullets", "blocked 2 0 0", "## Critical\n1. leak\n   - in a.go\n   - Suggestion: close it\n2. race\n   - Severity: critical"},
	{"sub-headings", "blocked 0 2 0", "## Important\nTwo things.\n### 1. Leak\n- File: a.go\n- why\n\n**Suggestion:** close it\n### 2. Race in the critical section\nText."},
	{"level slip", "blocked 2 0 0", "## Critical\n## 1. Leak\ntext\n## 2. Race\n## Strengths\n- a"},
	{"titled paragraphs", "blocked 0 2 0", "## Important Issues (2 found)\n\n**F1:** It leaks.\n\n**F2:** It races.\n- here\n- there"},
	{"grouped", "blocked 2 0 0", "## Critical\n### a.go\n- [CRITICAL] a\n- [CRITICAL] b"},
	{"tags", "blocked 4 3 1", "- [CRITICAL] a\n- **IMPORTANT:** b\n- **Critical** — c\n- a.go:3 (important): d\n- CRITICAL nil map\n- [agent] [suggestion] e\n- ´CRITICAL´: f\n- **[Important]** g"},
	{"tagged lines", "blocked 1 1 1", "CRITICAL: it leaks\nand goes on\nIMPORTANT: it races\nSUGGESTION: rename"},
	{"tagged headings", "blocked 1 1 0", "## Findings\n### [CRITICAL] Leak\n- a\n- b\n### Finding 2: IMPORTANT — race\nSeverity: important"},
	{"fields", "blocked 1 0 1", "## Findings\n### 1. Leak\n- **Severity:** Critical\n- **File:** a.go\n### 2. Name\n**Severity**: suggestion"},
	{"bold field", "blocked 1 0 0", "### Leak\n**Severity: critical**\n\nIt leaks."},
	{"raised by a tag", "blocked 1 0 1", "## Suggestions\n- [CRITICAL] leak\n- Nit: rename"},
	{"not lowered by a tag", "blocked 1 0 0", "## Critical\n- [SUGGESTION] leak"},
	{"tag that starts with no", "blocked 3 0 0", "- CRITICAL: no authentication on /admin\n- CRITICAL: None of the inputs is checked\n- CRITICAL: 0 is returned on failure"},
	{"table", "blocked 1 1 1", "| # | Severity | Finding |\n|-|-|-|\n| 1 | 🔴 **Critical** | leak |\n| 2 | ´important´ | race |\n| 3 | Suggestion | an important name |"},
	{"table in a section", "blocked 2 0 0", "## Critical\n| File | Issue |\n|-|-|\n| a.go | leak |\n| b.go | race |"},
	{"count tables", "converged 0 0 1", "| Severity | Count |\n|-|-|\n| Critical | 0 |\n| Suggestion | 7 |\n\n| Perspective | Critical | Important |\n|-|-|-|\n| tests | 0 | - |\n\n## Suggestions\n- a"},
	{"only a count table", "uncountable 0 0 0", "| Severity | Count |\n|-|-|\n| Critical | 0 |\n| Important | 0 |"},
	{"only a summary", "uncountable 0 0 0", "**0 CRITICAL, 0 IMPORTANT**\n\n- Critical: 0\n- Important: 0\n\nConverged."},
	{"summary in a section", "converged 0 0 0", clean + "Total: 0 critical, 0 important\n\nDELIVER-VERDICT: GREEN"},
	{"recap", "blocked 1 0 0", "## Critical\n- leak\n## Next steps\n1. **Critical:** fix the leak"},
	{"only in the recap", "blocked 1 0 0", clean + "## Summary\n- [CRITICAL] leak"},
	{"details", "blocked 2 0 1", "<details>\n<summary><b>Critical (2)</b></summary>\n\n- a\n- b\n\n</details>\n\n- unrelated\n\n<details><summary>Suggestions</summary>\n- c\n</details>"},
	{"details as findings", "blocked 2 0 0", "## Critical\n<details><summary>Leak</summary>\n\n- a\n- b\n</details>\n<details><summary>Race</summary>text</details>"},
	{"html", "blocked 2 1 0", "<h2>Critical</h2>\n<ul>\n    <li>a</li>\n    <li>b</li>\n</ul>\n<h2>Other</h2>\n<table><tr><td>Important</td><td>c</td></tr></table>"},
	{"ways to say none", "converged 0 0 0", "## Critical\n_No critical issues found._ The locking is sound.\n## Important\n- N/A\n## Important\n✅ None identified\n## Critical\n**None**\n## Critical\nI found no issues.\n## Important\n(none)\n## Critical\n—\n## Critical\n> None"},
	{"inline none", "converged 0 0 0", "**Critical:** none\n**Important:** None found."},
	{"footer", "converged 0 0 0", clean + "---\nThanks for the change."},
	{"prose", "blocked 1 0 0", "## Critical\nThe token is logged\nin clear.\n\n´´´go\nlog(token)\n´´´\nRemove that."},
	{"prose that is not none", "blocked 4 0 0", "## Critical\nNone of the handlers checks access.\n## Critical\nNo validation of input.\n## Critical\nNone, except that it leaks.\n## Critical\nNone. The key is logged at a.go:3."},
	{"none and then some", "blocked 1 0 0", "## Critical\nNone.\n\n- it leaks"},
	{"strengths", "converged 0 0 0", clean + "## Strengths\n- **Critical** paths are tested\n- IMPORTANT: errors are wrapped"},
	{"hidden in strengths", "blocked 1 0 0", clean + "## Strengths\n- [CRITICAL] leak"},
	{"code and quotes", "converged 0 0 0", clean + "## Notes\n´´´\nlog(CRITICAL, FLAW_FOUND)\n´´´\n> It is critical to parse FLAW_FOUND\n\nIt parses ´[CRITICAL]´ and ´FLAW_FOUND´ tags. That is **important** here."},
	{"a finding in code", "uncountable 0 0 0", clean + "## Notes\n´´´\n## Critical\n- leak\n´´´"},
	{"a finding in a quotation", "uncountable 0 0 0", clean + "## Notes\n> [CRITICAL] leak"},
	{"only code in a section", "uncountable 0 0 0", "## Critical\n´´´\nlog(token)\n´´´\n"},
	{"open fence", "uncountable 0 0 1", "## Suggestions\n- a\n\n´´´go\nx\n## Critical\n- leak\n"},
	{"no structure", "uncountable 0 0 0", "Looks good to me!"},
	{"unknown tag", "uncountable 0 0 0", clean + "## Other\n- [HIGH] leak"},
	{"unknown section", "uncountable 0 0 0", clean + "## Major issues\n- leak"},
	{"unknown field", "uncountable 0 0 0", clean + "## Leak\nSeverity: catastrophic"},
	{"unknown cell", "uncountable 0 0 0", clean + "## All\n| Severity | What |\n|-|-|\n| S1 | leak |"},
	{"unknown among suggestions", "uncountable 0 0 0", "## Suggestions\n- **BLOCKER:** leak"},
	{"no severity", "uncountable 0 0 0", clean + "## Bugs\n- it leaks"},
	{"emoji for a severity", "uncountable 0 0 0", clean + "## Notes\n- 🔴 it leaks"},
	{"not severities", "converged 0 0 0", clean + "## High-level overview\nRisk: low\nConfidence: HIGH\n## Major changes\n- a\n## Critical path\n- b\n## Blockers\nNone."},
	{"flaw", "blocked 0 0 0", clean + "## Questions\n| Q | Answer |\n|-|-|\n| Is it safe? | ´FLAW_FOUND´ |"},
	{"flaw after no", "blocked 0 0 0", clean + "## Questions\nIs it safe? No. FLAW_FOUND in a.go"},
	{"no flaw", "converged 0 0 0", clean + "## Questions\n9 CONFIDENT, 0 FLAW_FOUND, 1 CANNOT_ANSWER\n\nThere was no FLAW_FOUND answer.\n\nFLAW_FOUND: 0"},
	{"marker lowers", "blocked 0 0 0", clean + "DELIVER-VERDICT: NOT-GREEN\n\nQA-VERDICT: PASS"},
	{"verdict line lowers", "blocked 0 0 0", clean + "**Verdict:** ❌ Request changes"},
	{"verdict section lowers", "blocked 0 0 0", clean + "## Verdict\n**NOT READY TO MERGE**"},
	{"recommendation lowers", "blocked 0 0 0", clean + "## Recommendation\nPlease do not merge this yet."},
	{"approval", "converged 0 0 0", clean + "## Verdict\n✅ **READY TO MERGE** — no changes required."},
	{"approval in a heading", "converged 0 0 0", clean + "## Verdict: APPROVE\nNice work."},
	{"approval does not raise", "blocked 0 1 0", "## Important\n- race\n\nVerdict: APPROVE"},
	{"declared but not listed", "blocked 0 0 0", "## Critical Issues (2 found)\n\n## Suggestions\nNone"},
	{"spoken of but not listed", "blocked 0 0 0", "I found two critical bugs, see above.\n\n" + clean},
	{"an earlier round", "converged 0 0 0", "The 3 critical issues of the previous round are gone.\n\n" + clean},
	{"dismissed", "blocked 1 0 0", clean + "## Dismissed\n- [CRITICAL] leak, but it is rare"},
}

func TestMarkdownAsReviewersWriteIt(t *testing.T) {
	for _, c := range markdownCases {
		t.Run(c.name, func(t *testing.T) {
			text := strings.ReplaceAll(c.text, "´", "`")
			for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text+"\n", "\n", "\r\n")} {
				got := count(t, "text/markdown", saved, trust.Rules{})
				if !assert.Equal(t, c.want, fmt.Sprint(got.Result, got.Critical, got.Important, got.Suggestions), got.Reason) {
					return
				}
			}
		})
	}
}

func TestAFindingBlocksWhateverSurroundsIt(t *testing.T) {
	for _, before := range markdownCases {
		for _, after := range markdownCases {
			text := strings.ReplaceAll(before.text+"\n\n## Critical\n- the key is logged\n\n"+after.text, "´", "`")
			assert.NotEqual(t, trust.Converged, count(t, "text/markdown", text, trust.Rules{}).Result, "%s, then %s", before.name, after.name)
		}
	}
}

func FuzzCount(f *testing.F) {
	for _, c := range markdownCases {
		f.Add(strings.ReplaceAll(c.text, "´", "`"))
	}
	f.Add(`{"findings": [{"severity": "suggestion", "line": "1-2", "a": {"b": [1, {"c": null}, []], "": "d"}}], "e": [[true]], "dismissed": [{}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		rules := trust.Rules{Perspectives: []string{"tests"}, BlockingWords: []string{"HIGH"}}
		if report, err := trust.ParseReport("application/json", []byte(text)); err == nil {
			assert.NotEmpty(t, trust.Count(report, rules).Reason)
		}
		// Nothing that follows a finding can take it back.
		if report, err := trust.ParseReport("text/markdown", []byte("- [CRITICAL] the key is logged\n\n# More\n\n"+text)); err == nil {
			got := trust.Count(report, rules)
			assert.Positive(t, got.Critical)
			assert.NotEqual(t, trust.Converged, got.Result)
		}
	})
}

func BenchmarkTally(b *testing.B) {
	for name, unit := range map[string]string{
		"findings": "## Important\n1. **Leak** in `a.go:12`: the file is never closed.\n   - Fix: defer it\n",
		"details":  "<details><summary>a</summary>\n", "nesting": "> - ", "tags": "[critical: none] ", "bullets": "- a\n",
		// These count as clean, so they are also read for signs.
		"suggestions": "## Suggestions\n1. **Name** in `a.go:12`: it is not a blocker, but a shorter one would read better.\n",
		"one clause":  "no critical bug ", "headings": "## Issues\n### No issues\n", "quotations": "> merge? no\n",
	} {
		for _, size := range []int{64 << 10, trust.MaxReportBytes} {
			text := clean + "## Notes\n" + strings.Repeat(unit, (size-100)/len(unit))
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					count(b, "text/markdown", text, trust.Rules{})
				}
			})
		}
	}
	const finding = `{"severity": "SUGGESTION", "title": "Name", "body": "A shorter one would read better.", "path": "a.go", "line": 12, "tags": ["style"]},`
	for _, size := range []int{64 << 10, trust.MaxReportBytes} {
		text := `{"findings": [` + strings.Repeat(finding, size/len(finding)-1) + `{"severity": "SUGGESTION"}]}`
		b.Run(fmt.Sprintf("json/%dKiB", size>>10), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				count(b, "application/json", text, trust.Rules{})
			}
		})
	}
}
