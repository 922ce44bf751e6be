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

// target is one way to call the echo server, and the time spent on it so far.
type target struct {
	url    string
	header http.Header
	body   string // a format that takes the arguments
	client *http.Client

	calls atomic.Int64
	spent time.Duration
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
	began := time.Now()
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
	t.spent += time.Since(began)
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
// One iteration is a turn of each.
func compare(b *testing.B, direct, through *target, clients int, padding string) {
	const callsPerTurn = 400
	for _, t := range []*target{direct, through} {
		t.drive(b, clients, callsPerTurn/4, padding)
		t.spent = 0
	}
	calls := 0.0
	for b.Loop() {
		direct.drive(b, clients, callsPerTurn, padding)
		through.drive(b, clients, callsPerTurn, padding)
		calls += callsPerTurn
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(calls/direct.spent.Seconds(), "direct-calls/s")
	b.ReportMetric(calls/through.spent.Seconds(), "calls/s")
	b.ReportMetric(100*direct.spent.Seconds()/through.spent.Seconds(), "%-of-direct")
}
