package resilience

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"sallyport/internal/stage/stagetest"
	"sallyport/internal/store"
)

// aRunWithACall takes one run from its command to a tool call.
func (c *cluster) aRunWithACall() {
	c.tb.Helper()
	c.command(c.introduce(c.home()).Issue, review)
	require.NoError(c.tb, stagetest.Call(c.ctx, c.Stage, c.claim(c.Repo, 1), "sallyport_read_failed_checks", `{}`).Err())
}

func TestATraceFollowsAWebhookThroughItsJobs(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	traces := map[string][]string{} // the names of each one's spans
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var export collector.ExportTraceServiceRequest
		assert.NoError(t, proto.Unmarshal(body, &export))
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					traces[string(span.TraceId)] = append(traces[string(span.TraceId)], span.Name)
				}
			}
		}
	}))
	defer receiver.Close()
	c := newCluster(t, store.SQLite)
	c.Settings["OTEL_EXPORTER_OTLP_ENDPOINT"] = receiver.URL
	p := c.start()
	c.aRunWithACall()
	c.stop(p)

	mu.Lock()
	defer mu.Unlock()
	with := map[string][]string{}
	for _, names := range traces {
		for _, name := range names {
			with[name] = names
		}
	}
	require.Subset(t, with["job dispatch_run"], []string{"POST /api/github/hook", "job event"}, fmt.Sprint(with))
	require.Greater(t, len(with["POST /api/tool-gateway/tools/call"]), 1, fmt.Sprint(with))
}

func TestTheManualsMetricsExistAndNameNobody(t *testing.T) {
	t.Parallel()
	c := newCluster(t, store.SQLite)
	c.start()
	c.aRunWithACall()
	metrics := c.Ask(c.ctx, "GET /metrics", "", "").Body
	manual, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	names := regexp.MustCompile(`sallyport_[a-z_]+`).FindAllString(string(manual), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		require.Contains(t, metrics, "\n"+name)
	}
	for _, name := range []string{c.Repo.Owner.Login, c.Repo.Name, c.Maintainer.Login} {
		require.NotContains(t, metrics, name)
	}
}
