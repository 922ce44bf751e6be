package trust_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/trust"
)

var person = trust.Account{ID: 1, Login: "helper", Type: trust.User}

func decide(p trust.Probe) trust.Decision {
	return trust.Decide(person, trust.DefaultBots("helper[bot]", "helper"), func() trust.Probe { return p })
}

func TestPermissionLaw(t *testing.T) {
	for probe, want := range map[trust.Probe]trust.Access{
		{Status: 200, Permission: "admin"}:           trust.Granted,
		{Status: 200, Permission: "maintain"}:        trust.Granted,
		{Status: 200, Permission: "write"}:           trust.Granted,
		{Status: 200, Permission: "read"}:            trust.Denied,
		{Status: 200, Permission: "triage"}:          trust.Denied,
		{Status: 200, Permission: "none"}:            trust.Denied,
		{Status: 200, Permission: "Release Captain"}: trust.Denied,
		{Status: 200}:                                              trust.Unknown,
		{Status: 404, Repository: trust.Public}:                    trust.Denied,
		{Status: 404, Repository: trust.Private}:                   trust.Denied,
		{Status: 404}:                                              trust.Unknown,
		{Status: 403, Repository: trust.Private}:                   trust.Denied,
		{Status: 403, Repository: trust.Public}:                    trust.Unknown,
		{Status: 403}:                                              trust.Unknown,
		{Status: 403, Repository: trust.Private, Throttled: true}:  trust.Unknown,
		{Status: 403, Repository: trust.Private, TokenShort: true}: trust.Unknown,
		{Status: 429, Throttled: true}:                             trust.Unknown,
		{Failure: "timeout"}:                                       trust.Unknown,
		{}:                                                         trust.Unknown,
	} {
		got := decide(probe)
		assert.Equal(t, want, got.Access, "%+v", probe)
		assert.Equal(t, want == trust.Granted, got.Access.Admits())
		assert.NotEmpty(t, got.Reason)
	}
}

func TestNoOtherStatusIsAnAnswer(t *testing.T) {
	for status := 100; status < 600; status++ {
		if status != 200 && status != 403 && status != 404 {
			want := trust.Decision{Access: trust.Unknown, Reason: fmt.Sprintf("HTTP %d", status)}
			assert.Equal(t, want, decide(trust.Probe{Status: status, Permission: "admin", Repository: trust.Private}))
		}
	}
}

func TestLostAccessIsDeniedAtOnce(t *testing.T) {
	assert.Equal(t, trust.Granted, decide(trust.Probe{Status: 200, Permission: "write"}).Access)
	assert.Equal(t, trust.Denied, decide(trust.Probe{Status: 200, Permission: "read"}).Access)
}

func TestBotsAndDeletedAccountsAreNeverProbed(t *testing.T) {
	never := func() trust.Probe { t.Error("probed"); return trust.Probe{} }
	for account, want := range map[trust.Account]trust.Access{
		{Login: "github-actions[bot]", Type: trust.Bot}: trust.Granted,
		{Login: "Claude[bot]", Type: trust.Bot}:         trust.Granted,
		{Login: "Copilot", Type: trust.Bot}:             trust.Granted,
		{Login: "other[bot]", Type: trust.Bot}:          trust.Denied,
		{Login: "claude", Type: trust.Bot}:              trust.Denied,
		{Login: "claude[bot]", Type: trust.User}:        trust.Denied,
		{Login: "ghost", Type: trust.User}:              trust.Denied,
		{}:                                              trust.Denied,
	} {
		assert.Equal(t, want, trust.Decide(account, trust.DefaultBots("copilot"), never).Access, account)
		assert.Equal(t, trust.Denied, trust.Decide(account, nil, never).Access, "as a triggerer: %v", account)
	}
}

func TestGateIsSettledByItsWorstParty(t *testing.T) {
	parties := trust.Work{Author: person, ForkOwner: &trust.Account{ID: 2}, Pushers: []trust.Account{{ID: 3}, {ID: 4}, {ID: 5}}}.Parties()
	require.Len(t, parties, 5)
	for i, part := range []trust.Part{trust.Author, trust.ForkOwner, trust.Pusher, trust.Pusher, trust.Pusher} {
		assert.Equal(t, trust.Party{Part: part, Account: parties[i].Account}, parties[i], "nobody is admitted before being checked")
		assert.EqualValues(t, i+1, parties[i].Account.ID)
		parties[i].Access = trust.Granted
	}
	assert.Equal(t, parties[0], trust.Gate(parties))
	parties[1].Access = trust.Unknown
	assert.Equal(t, parties[1], trust.Gate(parties))
	parties[3].Access = trust.Denied
	assert.Equal(t, parties[3], trust.Gate(parties), "a later trusted push does not clear an untrusted one")
	assert.Equal(t, trust.Unknown, trust.Gate(nil).Access)
}

func TestStoredWordsComeBackOrFailClosed(t *testing.T) {
	type stored struct {
		Access trust.Access
		Tier   trust.Tier
		Result trust.Result
	}
	for _, want := range []stored{{}, {trust.Denied, trust.VerifyAfter, trust.Blocked}, {trust.Granted, trust.Trusted, trust.Converged}} {
		data, err := json.Marshal(want)
		require.NoError(t, err)
		var got stored
		require.NoError(t, json.Unmarshal(data, &got))
		assert.Equal(t, want, got)
		assert.NotEmpty(t, got.Tier.Meaning())
		require.NoError(t, json.Unmarshal([]byte(`{"Access":"yes","Tier":"yes","Result":"yes"}`), &got))
		assert.Equal(t, stored{trust.Unknown, trust.NeverTrust, trust.Uncountable}, got)
	}
}

func TestProtectedPaths(t *testing.T) {
	for _, path := range []string{
		"CLAUDE.md", "a/b/claude.MD", "AGENTS.md", "AGENT\u017F.md", ".claude", "x/.Claude/settings.json", ".mcp.json", ".cursor/rules/a.mdc",
		".github/copilot-instructions.md", ".github/instructions/go.md", ".vscode/mcp.json", `a\CLAUDE.md`, "CLAUDE.md.",
	} {
		assert.True(t, trust.AgentFile(path), path)
		assert.True(t, trust.Protected(path), path)
	}
	for _, path := range []string{".github/workflows/ci.yml", "./.GitHub/Actions/x/run.sh", "tools/action.yaml", ".github/sallyport.yml", ".github", "docs/../.github/workflows/a"} {
		assert.False(t, trust.AgentFile(path), path)
		assert.True(t, trust.Protected(path), path)
	}
	for _, path := range []string{"", "README.md", "docs/claude.md.go", "agents/main.go", ".github/ISSUE_TEMPLATE/bug.md", "docs/workflows/a.md", ".vscode/launch.json"} {
		assert.False(t, trust.Protected(path), path)
	}
}
