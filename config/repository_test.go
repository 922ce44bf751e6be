package config_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/trust"
)

const everyKey = `mode: Observe
workflow: Agent.yaml
commands:
  /Review: REVIEWER
  "@Helper": implementer
trusted_bots: &bots
  - Renovate[bot]
  - Copilot
vouching: True
limits: {repository_per_hour: 10, person_per_hour: "5", claim: 5M, run: 1h30m}
review:
  automatic: true
  perspectives: [Security, error handling]
  blocking_words: [high, Cannot_Answer]
  exempt:
    paths: [docs/, "/*.md"]
    authors: *bots
delivery:
  max_rounds: 0
  required_checks: ["test (linux)", 1.20]
  qa_check: qa
  plan_check: plan
  wait: 2h
`

func TestRepositoryFileSetsEveryKey(t *testing.T) {
	bots := []string{"renovate[bot]", "copilot"}
	want := config.Repository{
		Mode: config.Observe, Workflow: "Agent.yaml", TrustedBots: bots, Vouching: true,
		Commands: map[string]trust.Role{"/review": trust.Reviewer, "@helper": trust.Implementer},
		Limits:   config.Limits{RepositoryPerHour: 10, PersonPerHour: 5, Claim: 5 * time.Minute, Run: 90 * time.Minute},
		Review: config.Review{
			Automatic: true, Perspectives: []string{"Security", "error handling"}, BlockingWords: []string{"HIGH", "CANNOT_ANSWER"},
			Exempt: config.Exempt{Paths: []string{"docs/**", "*.md"}, Authors: bots},
		},
		Delivery: config.Delivery{RequiredChecks: []string{"test (linux)", "1.20"}, QACheck: "qa", PlanCheck: "plan", Wait: 2 * time.Hour},
	}
	for name, file := range map[string]string{
		"plain": everyKey, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(everyKey, "\n", "\r\n"), "marked": "---\n" + everyKey + "---\n# end\n",
	} {
		got, err := config.ParseRepository([]byte(file))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}

	stored, err := json.Marshal(want)
	require.NoError(t, err)
	var loaded config.Repository
	require.NoError(t, json.Unmarshal(stored, &loaded))
	assert.Equal(t, want, loaded)
}

func TestRepositoryFileThatSetsNothingIsTheDefaults(t *testing.T) {
	example, err := os.ReadFile("../examples/sallyport.yml")
	require.NoError(t, err)
	for _, file := range []string{"", "\uFEFF", "# nothing\r\n", "---\n", "{}", "limits:\n  # run: 1h\ntrusted_bots:\n", string(example)} {
		got, err := config.ParseRepository([]byte(file))
		require.NoError(t, err, file)
		assert.Equal(t, config.Defaults(), got, file)
	}
}

func TestEveryRepositoryKeyIsDocumented(t *testing.T) {
	example, err := os.ReadFile("../examples/sallyport.yml")
	require.NoError(t, err)
	manual, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	for line := range strings.Lines(config.Defaults().Summary()) {
		key := strings.Fields(line)[0]
		assert.Contains(t, string(manual), "| `"+key+"` |")
		assert.Regexp(t, `(?m)^ *`+key[strings.LastIndex(key, ".")+1:]+":", string(example))
	}
}

func TestRepositoryFileMistakesNameTheirLine(t *testing.T) {
	bomb := "trusted_bots: &a0 [\"x[bot]\"]\nreview:\n  perspectives:\n"
	for i := range 40 {
		bomb += fmt.Sprintf("    - &a%d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct {
		file string
		line int
		says string
	}{
		{"\nmoed: observe", 2, "the keys here are mode, workflow, commands, trusted_bots, vouching, limits, review, delivery"},
		{"limits:\n  perHour: 1", 2, "repository_per_hour, person_per_hour, claim, run"},
		{"mode: observe\n\nmode: enforce", 3, "already set on line 1"},
		{"commands:\n  /go: reviewer\n  /GO: implementer", 3, "already set on line 2"},
		{"mode: off", 1, `expected enforce or observe, found "off"`},
		{"mode:", 1, "found nothing"},
		{"mode:observe", 1, `"key: value"`},
		{"- mode", 1, "found a list"},
		{"vouching: yes", 1, "true or false"},
		{"commands:\n  /go: vouched", 2, "reviewer, implementer or delivery"},
		{"commands:\n  go: reviewer", 2, `"/name" or "@name"`},
		{"commands:\n  /Sallyport: reviewer", 2, "reserved"},
		{"commands:\n  # /go: reviewer", 1, "{} for no commands"},
		{"commands:\n  /go: reviewer\n  @claude: implementer\nmode: observe", 3, `needs quotes, as in "@claude"`},
		{"mode: observe\ntrusted_bots: [renovate[bot]]\n", 2, `["dependabot[bot]"]`},
		{"trusted_bots: [\n  \"a[bot]\",\n  renovate[bot]\n]\n", 3, `["dependabot[bot]"]`},
		{"review:\n  exempt:\n    paths:\n      - *.md", 4, "starts with * needs quotes"},
		{"review:\n\tautomatic: true", 2, "not tabs"},
		{"review:\n  automatic: true\n perspectives: []\nmode: observe", 3, "not valid YAML"},
		{"mode: observe\nworkflow: \"a.yml\nvouching: true\n\n", 2, "end of stream"},
		{"mode: observe\ntrusted_bots: [\"a[bot]\"\nvouching: true\n", 2, "expected ','"},
		{"mode: observe\nvouching true\nworkflow: a.yml\n", 2, "expected ':'"},
		{"mode: observe\n\n# a\x01\n", 3, "control characters"},
		{"\n\nmode: *missing\n\n", 3, "unknown anchor"},
		{"\n\n# caf\xe9\nmode: observe\n", 3, "UTF-8"},
		{"trusted_bots: [renovate]", 1, "with its suffix"},
		{"trusted_bots: renovate[bot]", 1, "expected a list"},
		{"workflow: ../ci.yml", 1, "no directory"},
		{"workflow: .github/workflows/ci.yml", 1, "no directory"},
		{"limits:\n  run: 120", 2, "with its unit"},
		{"limits:\n  person_per_hour: 0", 2, "from 1 to"},
		{"delivery:\n  max_rounds: 2.5", 2, "whole number"},
		{"delivery:\n  required_checks: [Sallyport/review]", 2, "not Sallyport's own"},
		{"review:\n  exempt:\n    paths: [\"!src/**\"]", 3, "no leading !"},
		{"review:\n  exempt:\n    paths:\n      - !src docs", 4, "YAML tag"},
		{"review:\n  exempt:\n    paths: [\"[a\"]", 3, "a pattern"},
		{"review:\n  <<: {automatic: true}", 2, "unknown key"},
		{"mode: observe\n---\nvouching: true", 2, "second YAML document"},
		{bomb, 4, "found a list"},
		{"review:\n  perspectives: [" + strings.Repeat("a,", 501) + "]", 2, "more than 500"},
		{"workflow: " + strings.Repeat("a", 300), 1, "longer than 255"},
		{strings.Repeat("#######\n", 9000), 8193, "larger than 64 KiB"},
	} {
		_, err := config.ParseRepository([]byte(c.file))
		var mistake *config.Error
		if assert.ErrorAs(t, err, &mistake, "%.60q", c.file) {
			assert.Equal(t, c.line, mistake.Line, "%.60q", c.file)
			assert.Contains(t, mistake.Problem, c.says, "%.60q", c.file)
		}
	}
}

func TestExemptions(t *testing.T) {
	exempt := config.Exempt{Paths: []string{"docs/**", "**/*.md", ".github/**"}, Authors: []string{"renovate[bot]", "maintainer", "ghost"}}
	assert.True(t, exempt.CoversPaths([]string{"docs/a/b.png", "README.md"}))
	for _, paths := range [][]string{nil, {"docs/a.md", "main.go"}, {"docsite/a.go"}, {"docs/CLAUDE.md"}, {".github/workflows/ci.yml"}, {config.RepositoryPath}} {
		assert.False(t, exempt.CoversPaths(paths), paths)
	}
	for account, want := range map[trust.Account]bool{
		{Login: "Renovate[bot]", Type: trust.Bot}:  true,
		{Login: "Maintainer", Type: trust.User}:    true,
		{Login: "renovate", Type: trust.User}:      false,
		{Login: "renovate[bot]", Type: trust.User}: false,
		{Login: "ghost", Type: trust.User}:         false,
	} {
		assert.Equal(t, want, exempt.CoversAuthor(account), account)
	}
}

func FuzzParseRepository(f *testing.F) {
	f.Add([]byte(everyKey))
	f.Add([]byte("commands:\n  @a: [b\n---\n? x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		repository, err := config.ParseRepository(data)
		if err == nil {
			assert.NotContains(t, repository.Workflow, "/")
			return
		}
		var mistake *config.Error
		require.ErrorAs(t, err, &mistake)
		assert.Positive(t, mistake.Line)
		assert.NotContains(t, mistake.Problem, "\n")
	})
}
