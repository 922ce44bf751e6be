package policy

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func toolOf(server, name string, risk Risk) Tool {
	return Tool{ID: server + "/" + name, Name: server + NameSeparator + name, ToolName: name, Risk: risk, Status: Active, ConnectionID: server}
}

func companyWide(action DefaultAction, entries ...Entry) []Profile {
	return []Profile{{ID: "profile", DefaultAction: action, Status: Enabled, Entries: entries, Bindings: []Binding{{TargetType: ToCompany}}}}
}

func compiled(tb testing.TB, tools []Tool, profiles []Profile, policies ...Policy) *Rules {
	tb.Helper()
	for i := range policies {
		policies[i].ID, policies[i].Enabled = fmt.Sprint("policy", i), true
	}
	rules, err := Compile(tools, profiles, policies)
	require.NoError(tb, err)
	return rules
}

func TestABareNameResolvesOnlyWhereItIsUnambiguous(t *testing.T) {
	one, two := toolOf("one", "search", Read), toolOf("two", "search", Read)
	decide := func(profiles []Profile) Decision {
		return compiled(t, []Tool{one, two}, profiles).Decide(Call{Tool: "search"})
	}
	d := decide(companyWide(AllowByDefault))
	assert.Equal(t, ToolAmbiguous, d.Reason)
	assert.Contains(t, d.Explanation, "one__search, two__search")

	d = decide(companyWide(DenyByDefault, Entry{SelectorType: ByConnection, SelectorValue: "two", Effect: Include}))
	assert.Equal(t, two.ID, d.Tool.ID)
	assert.Equal(t, DenyDefault, decide(nil).Reason, "the names of hidden tools are not told")

	one.Status = Quarantined
	assert.Equal(t, ToolAmbiguous, decide(companyWide(AllowByDefault)).Reason, "a quarantine does not divert the call")
	one.Status = Removed
	assert.Equal(t, two.ID, decide(companyWide(AllowByDefault)).Tool.ID)
}

func TestAToolCannotPassForAnotherServers(t *testing.T) {
	tools := []Tool{toolOf("other", "files__write", Write)}
	call, named := Call{Tool: tools[0].Name}, Selectors{ToolName: {"files__*"}}
	entry := Entry{SelectorType: ByToolName, SelectorValue: "files__*", Effect: Include}
	all := companyWide(AllowByDefault)

	assert.Equal(t, DenyDefault, compiled(t, tools, companyWide(DenyByDefault, entry)).Decide(call).Reason)
	assert.Equal(t, ApprovalByDefault, compiled(t, tools, all, Policy{Type: TypeAllow, Selectors: named}).Decide(call).Reason)
	assert.Equal(t, AllowPolicy, compiled(t, tools, all, Policy{Type: TypeAllow, Selectors: Selectors{ToolName: {"other__files__*"}}}).Decide(call).Reason)

	entry.Effect = Exclude
	assert.Equal(t, DenyDefault, compiled(t, tools, companyWide(AllowByDefault, entry)).Decide(call).Reason)
	assert.Equal(t, DenyBlock, compiled(t, tools, all, Policy{Type: TypeBlock, Selectors: named}).Decide(call).Reason)
}

func TestDoubtAboutArgumentsRestrictsAndNeverAllows(t *testing.T) {
	tools := []Tool{toolOf("s", "send", Write)}
	for _, c := range []struct {
		condition, arguments string
		want                 truth
	}{
		{`"fieldEquals":{"to":"a"}`, `{"to":"\u0061"}`, yes},
		{`"fieldEquals":{"to":"a"}`, `{"to":"b"}`, no},
		{`"fieldEquals":{"to":"a"}`, `{}`, no},
		{`"fieldEquals":{"to":"a"}`, `{"To":"a"}`, doubt},
		{`"fieldEquals":{"to":"a"}`, `{"to":"a","TO":"b"}`, doubt},
		{`"fieldEquals":{"to":"a"}`, `{"to":["a"]}`, doubt},
		{`"fieldEquals":{"n":1}`, `{"n":1.0}`, doubt},
		{`"fieldEquals":{"n":1}`, `{"n":"1"}`, doubt},
		{`"fieldEquals":{"n":9007199254740993}`, `{"n":9007199254740992}`, doubt},
		{`"fieldEquals":{"n":null}`, `{"n":1}`, no},
		{`"fieldNotEquals":{"to":"a"}`, `{}`, yes},
		{`"fieldNotEquals":{"to":"a"}`, `{"to":"a"}`, no},
		{`"fieldNotEquals":{"to":"a"}`, `{"to":["a"]}`, doubt},
		{`"fieldIn":{"files.1.dry":[true,"yes"]}`, `{"files":[{},{"dry":true}]}`, yes},
		{`"fieldIn":{"files.1.dry":[true]}`, `{"files":[{"dry":true}]}`, no},
		{`"fieldIn":{"files.dry":[true]}`, `{"files":[{"dry":true}]}`, doubt},
		{`"fieldMatches":{"path":"^/docs/"}`, `{"path":"/docs/a"}`, yes},
		{`"fieldMatches":{"path":"^/docs/"}`, `{"path":"/etc/docs/"}`, no},
		{`"fieldMatches":{"path":"^/docs/"}`, `{"path":7}`, doubt},
		{`"fieldExists":["a.b"]`, `{"a":{"b":null}}`, yes},
		{`"fieldExists":["a.b"]`, `{"a":"{\"b\":1}"}`, doubt},
		{`"fieldAbsent":["force"]`, `{"force":false}`, no},
		{`"fieldAbsent":["force"],"fieldExists":["to"]`, `{"to":1}`, yes},
		{`"fieldAbsent":["force"],"fieldExists":["to"]`, `{}`, no},
	} {
		var conditions Conditions
		require.NoError(t, json.Unmarshal([]byte(`{"arguments":{`+c.condition+`}}`), &conditions))
		under := func(kind Type) Verdict {
			rules := compiled(t, tools, companyWide(AllowByDefault), Policy{Type: kind, Conditions: &conditions})
			return rules.Decide(Call{Tool: "send", Arguments: json.RawMessage(c.arguments)}).Verdict
		}
		assert.Equal(t, c.want == yes, under(TypeAllow) == Allow, "allow: %+v", c)
		assert.Equal(t, c.want != no, under(TypeBlock) == Deny, "block: %+v", c)
	}
}

func TestClassifyTakesTheMoreDangerousSignal(t *testing.T) {
	yes, no := new(true), new(false)
	for _, c := range []struct {
		name  string
		hints Hints
		want  Risk
	}{
		{"list_items", Hints{}, Read},
		{"getPost", Hints{}, Read},
		{"search_replace", Hints{}, Write},
		{"list_push", Hints{}, Write},
		{"count_reset", Hints{}, Write},
		{"list_merge_requests", Hints{ReadOnly: yes}, Read},
		{"weather", Hints{ReadOnly: yes}, Read},
		{"weather", Hints{}, Write},
		{"weather", Hints{Destructive: no}, Write},
		{"exec", Hints{ReadOnly: yes}, Write},
		{"mailing_list_join", Hints{}, Write},
		{"get_or_make", Hints{}, Write},
		{"get_and_set", Hints{ReadOnly: yes}, Write},
		{"list_items", Hints{ReadOnly: no}, Write},
		{"list_items", Hints{ReadOnly: yes, Write: yes}, Write},
		{"list_items", Hints{ReadOnly: yes, Destructive: yes}, Destructive},
		{"drop_table", Hints{}, Destructive},
		{"delete_x", Hints{ReadOnly: no}, Destructive},
		{"findAndDELETEItem", Hints{ReadOnly: yes}, Destructive},
		{"repo.branch-remove", Hints{}, Destructive},
	} {
		assert.Equal(t, c.want, Classify(c.name, c.hints), c.name)
	}
}

func TestSelectorsThatWouldMatchByAccidentAreRefused(t *testing.T) {
	normal, err := Selectors{"risk_level": {"write"}, "toolNames": {"a", "b*"}}.Normalized()
	require.NoError(t, err)
	assert.Equal(t, Selectors{RiskLevel: {"write"}, ToolName: {"a", "b*"}}, normal)

	for want, selectors := range map[string]Selectors{
		"want one of actorType":         {"risk": {"write"}},
		"given twice":                   {"toolName": {"a"}, "tool_name": {"b"}},
		"has no value":                  {"agentId": {}},
		"has space around it":           {"toolName": {"a "}},
		"want one of read, write":       {"riskLevel": {"Write"}},
		`"^a.*": the only pattern is *`: {"toolName": {"^a.*"}},
		`"a*": the only pattern is *`:   {"agentId": {"a*"}},
	} {
		_, err := selectors.Normalized()
		assert.ErrorContains(t, err, want)
	}
}

// BenchmarkDecide has as many policies and profile entries as tools. Its cases
// differ in how many of the policies a decision has to look at.
func BenchmarkDecide(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		tools, entries := make([]Tool, size), make([]Entry, min(size, 1000))
		for i := range tools {
			tools[i] = toolOf(fmt.Sprint("server", i%20), fmt.Sprint("get_", i), Read)
		}
		for i := range entries {
			entries[i] = Entry{SelectorType: ByToolName, SelectorValue: tools[i].Name, Effect: Include}
		}
		for _, c := range []struct {
			name      string
			selectors func(i int) Selectors
		}{
			{"one-per-tool", func(i int) Selectors { return Selectors{ToolName: {tools[i].ToolName}} }},
			{"one-per-agent", func(i int) Selectors { return Selectors{AgentID: {fmt.Sprint("agent", i)}} }},
			{"all-match", func(int) Selectors { return Selectors{RiskLevel: {"read"}} }},
		} {
			policies := make([]Policy, size)
			for i := range policies {
				policies[i] = Policy{Type: TypeAllow, Priority: i % 100, Selectors: c.selectors(i)}
			}
			rules := compiled(b, tools, companyWide(DenyByDefault, entries...), policies...)
			decide := func(b *testing.B, r *Rules, i int) {
				if d := r.Decide(Call{Actor: Actor{AgentID: "agent7"}, Tool: tools[i%len(entries)].Name}); d.Reason != AllowPolicy {
					b.Fatal(d.Reason)
				}
			}
			b.Run(fmt.Sprintf("%d/%s", size, c.name), func(b *testing.B) {
				for i := range entries {
					decide(b, rules, i)
				}
				for i := 0; b.Loop(); i++ {
					decide(b, rules, i)
				}
			})
			b.Run(fmt.Sprintf("%d/%s/first-call", size, c.name), func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					if i%len(entries) == 0 {
						b.StopTimer()
						rules = compiled(b, tools, companyWide(DenyByDefault, entries...), policies...)
						b.StartTimer()
					}
					decide(b, rules, i)
				}
			})
		}
	}
}
