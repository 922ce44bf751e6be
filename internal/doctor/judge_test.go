package doctor

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/examples"
	"sallyport/internal/gh"
	"sallyport/status"
)

func assertFindings(t *testing.T, findings []Finding, want string) {
	t.Helper()
	assertProblems(t, Report{{"", findings}}, strings.FieldsFunc(want, func(r rune) bool { return r == ';' })...)
}

func TestJudgeWorkflow(t *testing.T) {
	const (
		url         = "https://s.example.org"
		permissions = "permissions:\n  contents: read\n  id-token: write\n"
		token       = "          github_token: ${{ env.GH_TOKEN || github.token }}\n"
		cli, action = examples.CLI, examples.ClaudeCodeAction
	)
	for _, c := range []struct {
		agent          examples.Agent
		old, new, want string
	}{
		{cli, "", "", ""},
		{action, "", "", ""},
		{action, "\n", "\r\n", ""},
		{cli, "# Copy to", "\uFEFF# Copy to", ""},
		{cli, "jobs:", "jobs: [", "FAILED…not a valid workflow"},
		{cli, "acme/sallyport@0123abc", "OWNER/sallyport@main", "FAILED…placeholder"},
		{cli, "acme/sallyport@0123abc", "./tools/agent", "UNKNOWN…which job claims"},
		{cli, "${{ inputs.run }}", "", "warning…run-name"},

		{cli, "\non:\n", "\non:\n  pull_request_target:\n", "FAILED…also starts on pull_request_target"},
		{cli, "workflow_dispatch:", "workflow_call:", "FAILED…no valid workflow_dispatch"},
		{cli, "      role: {", "      kind: {", "FAILED…lacks the inputs role;FAILED…requires the input kind"},
		{cli, "    inputs:\n", "    inputs:\n      debug: {required: true, default: false}\n", ""},

		{cli, permissions, "", "FAILED…job agent has the repository's default;FAILED…job vouched"},
		{cli, permissions, "permissions: write-all\n", "FAILED…job agent can write everything;FAILED…job vouched"},
		{cli, permissions, "permissions: read-all\n", "FAILED…job agent cannot claim;FAILED…job vouched"},
		{cli, "contents: read", "contents: write", "FAILED…job agent can write contents;FAILED…job vouched"},
		{cli, "  vouched:\n", "  vouched:\n    permissions: {statuses: write, id-token: write}\n", "FAILED…job vouched can write statuses"},
		{cli, "  vouched:\n", "  vouched:\n    permissions: {}\n", "FAILED…job vouched cannot claim"},
		{cli, "jobs:\n", "jobs:\n  tidy: {permissions: {}, env: '${{ fromJSON(vars.E) }}', steps: [{run: ls}]}\n", ""},

		{cli, url, url + "/", ""},
		{cli, url, "https://sallyport.example.com", `FAILED…at "https://sallyport.example.com"…exactly ` + url},
		{cli, url, "${{ vars.URL }}", "UNKNOWN…comes from a variable"},
		{cli, "SALLYPORT_URL", "URL", `FAILED…at ""`},
		{cli, "  vouched:\n", "  vouched:\n    env: {SALLYPORT_URL: 'https://other'}\n", `FAILED…at "https://other"`},
		{action, "{step: start}", "{step: start, url: 'https://other'}", `FAILED…at "https://other"`},
		{cli, "- run: npm install", "- run: sallyport run --url=https://other --", `FAILED…at "https://other"`},

		{action, token, "", "FAILED…fetches one that can write"},
		{action, "env.GH_TOKEN || github.token", "secrets.PAT", "UNKNOWN…github_token can write"},
		{action, "gatekeeper[bot]", "renovate, Gatekeeper", ""},
		{action, "gatekeeper[bot]", "gatekeeper-2[bot]", "FAILED…Add gatekeeper[bot] to allowed_bots"},
		{action, "gatekeeper[bot]", "${{ vars.BOTS }}", "UNKNOWN…allowed_bots"},
	} {
		t.Run(c.old+" to "+c.new, func(t *testing.T) {
			text := exampleWorkflow(t, c.agent, url)
			require.Contains(t, text, c.old)
			file := workflowFile{"sallyport.yml", []byte(strings.ReplaceAll(text, c.old, c.new)), true}
			assertFindings(t, judgeWorkflow(file, expected{url, "gatekeeper"}), c.want)
		})
	}
	assertFindings(t, judgeWorkflow(workflowFile{active: true}, expected{}), "FAILED…workflow_dispatch;warning;UNKNOWN")
}

func TestJudgeRivals(t *testing.T) {
	const claude = "jobs: {a: {steps: [{uses: Anthropics/claude-code-action@v1"
	called := workflowFile{"called.yml", []byte("on: workflow_call\n" + claude + "}]}, b: {uses: ./.github/workflows/x.yml}}"), true}
	for text, want := range map[string]string{
		"on: {issue_comment: {types: [created]}}\njobs: {a: {if: \"contains(github.event.comment.body, '@Claude')\"}}": "FAILED…x.yml also answers @claude,",
		"on: [issues]\nenv: {WORDS: /blis-pr-review @claude}":                                                          "FAILED…answers /blis-pr-review, @claude,",
		"on: pull_request_review\njobs: {a: {steps: [{run: 'grep ^/blis-pr-review'}]}}":                                "FAILED…answers /blis-pr-review,",
		"on: issues\n" + claude + "}]}}":                                                                               "FAILED…answers @claude,",
		"on: issues\njobs: {a: {uses: ./.github/workflows/called.yml}}":                                                "FAILED…answers @claude,",
		"on: issues\n" + claude + ", with: {trigger_phrase: /ask}}]}}":                                                 "",
		"on: issues\n" + claude + ", with: {prompt: Label it}}]}}":                                                     "",
		"on: push\n" + claude + "}]}}":                                                                                 "",
		"on: issues # was @claude\njobs: {a: {steps: [{run: ./blis-pr-review && npm i @claude/sdk @claude-x}]}}":       "",
		"on: [issues": "UNKNOWN…what starts x.yml",
		"":            "",
	} {
		t.Run(text, func(t *testing.T) {
			assertFindings(t, judgeRivals([]workflowFile{called, {"x.yml", []byte(text), true}}, config.Defaults()), want)
		})
	}
}

func TestJudgeRules(t *testing.T) {
	const ours, actions = 7, 15368
	review, trust, delivery := string(status.Review), string(status.Trust), string(status.Delivery)
	type checks = []gh.RequiredCheck
	from := func(id int64, name string) gh.RequiredCheck { return gh.RequiredCheck{Context: name, AppID: id} }
	for _, c := range []struct {
		required checks
		mode     config.Mode
		want     string
	}{
		{checks{from(ours, review), from(ours, trust), from(0, "ci")}, config.Enforce, ""},
		{checks{from(0, review), from(ours, review)}, config.Enforce, ""},
		{nil, config.Enforce, "warning…can merge without a review"},
		{checks{from(ours, trust)}, config.Enforce, "warning…can merge without a review"},
		{checks{from(0, "Sallyport/Review")}, config.Enforce, "FAILED…from any source"},
		{checks{from(ours, review), from(actions, review)}, config.Enforce, "FAILED…from App 15368"},
		{checks{from(ours, review), from(ours, delivery)}, config.Enforce, "warning…only the delivery loop's"},
		{checks{from(ours, review), from(ours, "sallyport/reviews")}, config.Enforce, "FAILED…no such status"},
		{checks{from(ours, review)}, config.Observe, "FAILED…nothing can merge"},
		{nil, config.Observe, ""},
	} {
		assertFindings(t, judgeRules(c.required, gh.Registration{ID: ours}, gh.Repository{}, c.mode), c.want)
	}
}

func TestSilenceIsNotARefusal(t *testing.T) {
	assert.Equal(t, Unknown, judgeReply("", reply{err: context.DeadlineExceeded}).State)
}

func TestARepositorysTextCannotActOnTheTerminal(t *testing.T) {
	check := Check{"workflow", []Finding{failed("a\x1b[2J\nok\u202e", "b\r")}}
	assert.Equal(t, "FAILED   workflow: a [2J ok \n         b \n", check.String())
}
