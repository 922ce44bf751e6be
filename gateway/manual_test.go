package gateway_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
)

// shell runs a script, and returns what it printed.
func shell(t *testing.T, script string, env ...string) string {
	for _, program := range []string{"bash", "curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "true" {
			t.Skip(program + " is not installed")
		}
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append([]string{"PATH=" + os.Getenv("PATH")}, env...), &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", output, stderr.String())
	return string(output)
}

// The manual's sh blocks form one script, and its comments are what that prints.
func TestTheManualsCommandsPrintWhatItSays(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		var script, want string
		for _, block := range regexp.MustCompile("(?s)```sh\r?\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../docs/gateway.md"))(t), -1) {
			script += strings.ReplaceAll(string(block[1]), "\r", "")
		}
		for line := range strings.Lines(script) {
			if printed, ok := strings.CutPrefix(line, "# "); ok {
				want += printed
			}
		}
		require.NotEmpty(t, want)
		assert.Equal(t, want, shell(t, script, "URL="+f.url, "SALLYPORT_ADMIN_KEY="+adminKey, "NOTES_URL="+newServer(nil).listen(t, true).url, "NOTES_TOKEN=token"))
	}, func(o *gateway.Options) { o.Runs = nil })
}

// guideVariable names a copy of Paperclip's guide to MCP access governance, which
// is not ours to include. The manual's test covers the same routes without it.
const guideVariable = "SALLYPORT_TEST_PAPERCLIP_GUIDE"

func TestPaperclipsExamplesWorkAsPrinted(t *testing.T) {
	if os.Getenv(guideVariable) == "" {
		t.Skip(guideVariable + " is not set")
	}
	guide := string(must(os.ReadFile(os.Getenv(guideVariable)))(t))
	guide = regexp.MustCompile(`\d{4}-12-31T`).ReplaceAllString(guide, time.Now().AddDate(1, 0, 0).Format("2006")+"-12-31T")
	commands := regexp.MustCompile(`(?ms)^curl .*?(\n\n|\z)`).FindAllString(guide, -1)
	require.Len(t, commands, 10)

	onEach(t, func(t *testing.T, f *fixture) {
		s := newServer(quiet()).listen(t, true)
		s.add("create_item", nil)
		env := []string{
			"PAPERCLIP_URL=" + f.url, "BOARD_API_KEY=" + adminKey, "COMPANY_ID=" + f.company, "PROJECT_ID=project", "GATEWAY_TOKEN=" + f.token,
			"CONNECTION_ID=" + f.connect("items", gateway.TransportConfig{URL: s.url}).ID,
		}
		remaining := commands
		// next runs an example, and returns its JSON on one line.
		next := func() string {
			output := shell(t, remaining[0], env...)
			remaining = remaining[1:]
			head, body, isHTTP := strings.Cut(output, "\r\n\r\n")
			if isHTTP {
				assert.Contains(t, head, "409 Conflict")
				output = body
			}
			var value any
			require.NoError(t, json.Unmarshal([]byte(output), &value), output)
			line := string(must(json.Marshal(value))(t))
			require.NotContains(t, line, "null")
			return line
		}
		field := func(name, line string) string {
			found := regexp.MustCompile(`"` + name + `":"(\w+)"`).FindStringSubmatch(line)
			require.NotNil(t, found, line)
			return found[1]
		}
		assert.Equal(t, `{"discoveredCount":4,"quarantinedCount":3}`, next())
		f.release("items__create_item")
		env = append(env, "PROFILE_ID="+field("id", next()))
		assert.Equal(t, "project", field("targetId", next()))
		assert.NotContains(t, f.as(gateway.SessionInput{AgentID: "agent", ProjectID: "project"}).tools(), "create_item")
		assert.Equal(t, "require_approval", field("policyType", next()))

		paused := next()
		id := field("actionRequestId", paused)
		for _, member := range regexp.MustCompile(`"(error|reasonCode|message)": (".*")`).FindAllStringSubmatch(guide, 3) {
			assert.Contains(t, paused, `"`+member[1]+`":`+member[2])
		}
		assert.Equal(t, 24*time.Hour, f.request(id).ExpiresAt.Sub(f.request(id).CreatedAt))
		env = append(env, "ACTION_REQUEST_ID="+id)
		assert.Equal(t, `{"id":"`+id+`","resolvedByUserId":"admin","status":"executed"}`, next())
		assert.Len(t, s.calls(), 1)
		assert.Equal(t, "trust_rule", field("policyType", next()))
		assert.Regexp(t, `^\[.*"decision":"require_approval","outcome":"pending","reasonCode":"requires_approval_policy","tool":"items__create_item"}]$`, next())
		assert.Equal(t, "example", field("transport", next()))
		assert.Equal(t, 4, strings.Count(next(), `"ok":true`))
	}, func(o *gateway.Options) { o.Runs = nil })
}

func TestTheSmokeTestFailsWhenGovernanceIsWrong(t *testing.T) {
	f := start(t)
	const example = "POST C/examples/" + gateway.ExampleID
	smoke := func() (passed []bool) {
		result := must(f.SmokeExample(t.Context(), operator, f.company, gateway.ExampleID))(t)
		for _, check := range result.Checks {
			passed = append(passed, check.OK)
		}
		return append(passed, result.OK)
	}
	assert.Contains(t, f.admin(example+"/smoke", "").Message, "not installed")
	f.ok(example+"/install", "")
	f.ok(example+"/install", "")
	assert.Len(t, must(f.Connections(t.Context(), f.company))(t), 1)
	assert.Equal(t, []bool{true, true, true, true}, smoke())

	f.release("todo-kv__create_item")
	f.addPolicy(`{"policyType":"allow"}`)
	assert.Equal(t, []bool{true, false, true, false}, smoke())
	f.addPolicy(`{"policyType":"block"}`)
	assert.Equal(t, []bool{false, true, true, false}, smoke())
}

func TestTheExamplesToolsWork(t *testing.T) {
	f := start(t)
	for _, e := range must(f.InstallExample(t.Context(), operator, f.company, gateway.ExampleID))(t).Catalog {
		f.release(e.Name)
	}
	f.addPolicy(`{"policyType":"allow"}`)
	for _, c := range [][3]string{
		{"create_item", `{"title":"b"}`, `{\"id\":2,\"title\":\"b\",\"done\":false}`},
		{"mark_done", `{"id":2}`, `\"done\":true`},
		{"delete_item", `{"id":1}`, `"[{\"id\":2,`},
		{"delete_item", `{"id":1}`, "no such item"},
		{"set_value", `{"key":"k","value":"v"}`, `"text":"v"`},
		{"get_value", `{"key":"k"}`, `"text":"v"`},
	} {
		assert.Contains(t, string(f.call(c[0], c[1]).Result), c[2])
	}
}
