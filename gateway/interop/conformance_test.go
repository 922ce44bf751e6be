package interop

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
	"sallyport/internal/audit"
)

// scenarios are those for a server that has tools and nothing else, each with
// the tool that it calls. The suite's others need resources, prompts, logging,
// sampling, elicitation or a session, except json-schema-2020-12, which looks
// in the list for a name without the gateway's prefix.
var scenarios = map[string]string{
	"server-initialize":            "",
	"ping":                         "",
	"tools-list":                   "",
	"dns-rebinding-protection":     "",
	"tools-call-simple-text":       "test_simple_text",
	"tools-call-image":             "test_image_content",
	"tools-call-audio":             "test_audio_content",
	"tools-call-embedded-resource": "test_embedded_resource",
	"tools-call-mixed-content":     "test_multiple_content_types",
	"tools-call-error":             "test_error_handling",
	"tools-call-with-progress":     "test_tool_with_progress",
}

// withToken returns an address of the gateway that needs no token, since the
// suite cannot send one. Host and Origin pass through as they came.
func (f *fixture) withToken() string {
	target, err := url.Parse(f.url)
	require.NoError(f.tb, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+f.token)
	}})
	f.tb.Cleanup(proxy.Close)
	return proxy.URL
}

func TestConformance(t *testing.T) {
	suite := script(t, "conformance")
	server := filepath.Join(t.TempDir(), "server.exe")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", server, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput()
	require.NoError(t, err, "%s", output)

	f := start(t)
	catalog := f.connect("everything", gateway.TransportConfig{Command: server})
	for _, entry := range catalog {
		if entry.Status == policy.Quarantined {
			f.release(entry)
		}
	}
	f.addPolicy(policy.TypeAllow, "test_*")
	address := f.withToken() + "/mcp"

	for scenario, tool := range scenarios {
		t.Run(scenario, func(t *testing.T) {
			cmd := node(t, suite, "server", "--url", address, "--scenario", scenario)
			cmd.Dir = t.TempDir()
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
			assert.Regexp(t, `Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`, string(output))
			if tool != "" {
				// Some scenarios would take a refusal's text for the tool's.
				assert.Equal(t, []audit.Outcome{audit.Allowed}, f.decisions(catalog[tool]))
			}
		})
	}
}
