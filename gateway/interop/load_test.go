//go:build unix

package interop

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// target is one way to call the echo server.
type target struct {
	url    string
	header http.Header
	body   string // a format that takes the arguments
	client *http.Client

	calls atomic.Int64
}

func newTarget(b *testing.B, url, body string, header http.Header) *target {
	header.Set("Content-Type", "application/json")
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: time.Minute}
	b.Cleanup(client.CloseIdleConnections)
	return &target{url: url, header: header, body: body, client: client}
}

func overMCP(b *testing.B, url, token, tool string) *target {
	return newTarget(b, url, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":%s,"_meta":{`+
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},`+
		`"io.modelcontextprotocol/clientInfo":{"name":"benchmark","version":"1"}}}}`,
		http.Header{
			"Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + token},
			"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {tool},
		})
}

// drive makes so many calls from so many clients. Every call has arguments of
// its own, and counts only if they come back.
func (t *target) drive(b *testing.B, clients, calls int, padding string) {
	var group errgroup.Group
	var next atomic.Int64
	for range clients {
		group.Go(func() error {
			var answer bytes.Buffer
			for next.Add(1) <= int64(calls) {
				if err := t.call(b.Context(), &answer, fmt.Appendf(nil, `"%s%d"`, padding, t.calls.Add(1))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
}

func (t *target) call(ctx context.Context, answer *bytes.Buffer, text json.RawMessage) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(fmt.Appendf(nil, t.body, `{"text":`+string(text)+`}`)))
	if err != nil {
		return err
	}
	r.Header = t.header
	response, err := t.client.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer.Reset()
	if _, err := io.Copy(answer, response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK || !bytes.Contains(answer.Bytes(), append([]byte(`"type":"text","text":`), text...)) {
		return fmt.Errorf("no echo in HTTP %d: %s", response.StatusCode, answer)
	}
	return nil
}

// compare lets the two targets take turns, so that both meet the same noise.
// One iteration is a turn of each. CPU time, which counts clients, gateway and
// server, is the steadier figure on a busy machine.
func compare(b *testing.B, cpu func() time.Duration, direct, through *target, clients int, padding string) {
	const callsPerTurn = 400
	targets := []*target{direct, through}
	for _, t := range targets {
		t.drive(b, clients, callsPerTurn/4, padding)
	}
	var spent, used [2]time.Duration
	calls := 0.0
	for b.Loop() {
		for i, t := range targets {
			before, began := cpu(), time.Now()
			t.drive(b, clients, callsPerTurn, padding)
			spent[i] += time.Since(began)
			used[i] += cpu() - before
		}
		calls += callsPerTurn
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(calls/spent[0].Seconds(), "direct-calls/s")
	b.ReportMetric(calls/spent[1].Seconds(), "calls/s")
	b.ReportMetric(100*spent[0].Seconds()/spent[1].Seconds(), "%-of-direct")
	b.ReportMetric(float64(used[0].Microseconds())/calls, "direct-cpu-µs/call")
	b.ReportMetric(float64(used[1].Microseconds())/calls, "cpu-µs/call")
}
