package resilience

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-github/v66/github"
	"github.com/palantir/go-githubapp/githubapp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
	"sallyport/internal/stage/stagetest"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

const (
	senders = 64
	// An issue_comment payload from GitHub, most of it addresses that nobody reads.
	usualPayload = 13 << 10
)

// BenchmarkAcknowledge sends distinct commands from 100 threads of ten
// installations, while the service works on them.
func BenchmarkAcknowledge(b *testing.B) {
	for _, engine := range storetest.Engines {
		for _, load := range []struct{ size, commands int }{{usualPayload, 15_000}, {10 * usualPayload, 2000}} {
			b.Run(fmt.Sprintf("%s/KB=%d", engine, load.size>>10), func(b *testing.B) {
				c := newCluster(b, engine)
				p := c.start()
				c.Point(p.URL())
				var threads []ghsim.Delivery
				for i := range 10 {
					for t := c.tenant(fmt.Sprint("org-", i)); len(threads) < 10*(i+1); {
						threads = append(threads, c.template(c.introduce(t).Issue, load.size))
					}
				}
				c.Hub.SetLatency(50 * time.Millisecond)
				requests := make([][]byte, load.commands)
				for i := range requests {
					requests[i] = wire(b, threads[i%len(threads)], fmt.Sprint(review, " number ", i))
				}
				before := c.count(`events`)
				result := send(b, p.Address, requests)
				require.GreaterOrEqual(b, c.count(`events`)-before, load.commands)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(result.perSecond, "commands/s")
				b.ReportMetric(result.p99.Seconds()*1000, "ms-p99")
			})
		}
	}
}

// BenchmarkNoWork sends plain comments to Sallyport and to go-githubapp's stock
// dispatcher, turn about, and reports the medians.
func BenchmarkNoWork(b *testing.B) {
	for _, load := range []struct{ size, events int }{{usualPayload, 10_000}, {10 * usualPayload, 1000}} {
		b.Run(fmt.Sprintf("KB=%d", load.size>>10), func(b *testing.B) {
			c := newCluster(b, store.SQLite)
			ours := c.start()
			stock, err := stagetest.Serve(b.TempDir(), []string{stockVariable + "=" + c.Gatekeeper.Config().WebhookSecret}, os.Args[0])
			require.NoError(b, err)
			defer stock.Kill()
			chatter := wire(b, c.template(c.introduce(c.home()).Issue, load.size), "Thanks, that reads much better.")
			requests := slices.Repeat([][]byte{chatter}, load.events)
			var our, their []float64
			for range 5 {
				our, their = append(our, send(b, ours.Address, requests).perSecond), append(their, send(b, stock.Address, requests).perSecond)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(our), "events/s")
			b.ReportMetric(median(their), "stock-events/s")
			b.ReportMetric(median(our)/median(their), "x-stock")
		})
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

const blank = "COMMENT-BODY"

// template returns the webhook of a comment on a thread. It has every address
// that GitHub's has, and as long a description as makes up the size.
func (c *cluster) template(on *ghsim.Issue, size int) ghsim.Delivery {
	hook := c.Hub.Capture(func() { on.Comment(c.Maintainer, blank) })[0]
	var event github.IssueCommentEvent
	require.NoError(c.tb, json.Unmarshal(hook.Payload, &event))
	addAddresses(reflect.ValueOf(&event).Elem())
	encode := func() []byte {
		payload, err := json.Marshal(event)
		require.NoError(c.tb, err)
		return payload
	}
	const line = "The parser drops the last row of a file that has no final line end.\n"
	event.Issue.Body = new(strings.Repeat(line, max(size-len(encode()), 0)/len(line)))
	hook.Payload = encode()
	return hook
}

func addAddresses(object reflect.Value) {
	for field, value := range object.Fields() {
		switch {
		case field.Type == reflect.TypeFor[*string]() && strings.HasSuffix(field.Name, "URL") && value.IsNil():
			value.Set(reflect.ValueOf(new("https://api.github.com/repos/acme/widgets/" + field.Name)))
		case field.IsExported() && value.Kind() == reflect.Pointer && value.Elem().Kind() == reflect.Struct:
			addAddresses(value.Elem())
		}
	}
}

// wire fills in a template, and returns the signed request's bytes.
func wire(tb testing.TB, hook ghsim.Delivery, text string) []byte {
	hook.Payload = bytes.Replace(hook.Payload, []byte(blank), []byte(text), 1)
	request, err := http.NewRequest(http.MethodPost, "http://127.0.0.1"+githubapp.DefaultWebhookRoute, bytes.NewReader(hook.Payload))
	require.NoError(tb, err)
	request.Header = hook.Header()
	var encoded bytes.Buffer
	require.NoError(tb, request.Write(&encoded))
	return encoded.Bytes()
}

type throughput struct {
	perSecond float64
	p99       time.Duration
}

// send writes ready-made requests, so that the senders take little of the two
// cores that they share with the service.
func send(tb testing.TB, address string, requests [][]byte) throughput {
	var next atomic.Int64
	var all sync.WaitGroup
	times, began := make([]time.Duration, len(requests)), time.Now()
	for range senders {
		all.Go(func() {
			conn, err := net.Dial("tcp", address)
			if !assert.NoError(tb, err) {
				return
			}
			defer func() { _ = conn.Close() }()
			answers := bufio.NewReader(conn)
			for i := next.Add(1) - 1; i < int64(len(requests)); i = next.Add(1) - 1 {
				sent := time.Now()
				if !assert.NoError(tb, exchange(conn, answers, requests[i])) {
					return
				}
				times[i] = time.Since(sent)
			}
		})
	}
	all.Wait()
	slices.Sort(times)
	return throughput{float64(len(requests)) / time.Since(began).Seconds(), times[len(times)*99/100]}
}

func exchange(conn net.Conn, answers *bufio.Reader, request []byte) error {
	if _, err := conn.Write(request); err != nil {
		return err
	}
	answer, err := http.ReadResponse(answers, nil)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if text, _ := io.ReadAll(answer.Body); answer.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", answer.Status, text)
	}
	return nil
}

// stockVariable holds a webhook secret, and turns the test binary into the peer.
const stockVariable = "SALLYPORT_TEST_STOCK_SECRET"

func serveStock() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintf(os.Stderr, `{"message": "serving", "listen": %q}`+"\n", listener.Addr())
	log.Fatal(http.Serve(listener, githubapp.NewEventDispatcher([]githubapp.EventHandler{parsingHandler{}}, os.Getenv(stockVariable))))
}

type parsingHandler struct{}

func (parsingHandler) Handles() []string { return []string{"issue_comment"} }

func (parsingHandler) Handle(_ context.Context, _, _ string, payload []byte) error {
	return json.Unmarshal(payload, new(github.IssueCommentEvent))
}
