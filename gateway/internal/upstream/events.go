package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"sallyport/gateway/internal/mcpwire"
)

// maxResumptions is how often a stream is taken up again without a new event.
const maxResumptions = 5

// readEvents returns the response to q from a stream of events. An older server
// may close the stream and expect the client to fetch the rest, which does not
// repeat the request.
func (l *httpLink) readEvents(ctx context.Context, q *request, body io.Reader) (json.RawMessage, error) {
	var events eventReader
	events.reset(body)
	m, err := l.await(ctx, q, &events, func() {})
	for tries := 1; errors.Is(err, errBroken) && !q.modern() && events.lastID != "" && tries <= maxResumptions; tries++ {
		from := events.lastID
		if !sleep(ctx, max(events.retry, backoff(tries))) {
			return nil, ended(ctx)
		}
		// Its failure is not passed on: it would say that nothing was sent.
		response, failed := l.get(ctx, q.version, from)
		if failed != nil {
			continue
		}
		if isStream(response) {
			events.reset(response.Body)
			m, err = l.await(ctx, q, &events, func() {})
		}
		discard(response)
		if events.lastID != from {
			tries = 0
		}
	}
	if err != nil {
		return nil, err
	}
	return outcome(m, l.secrets)
}

func (l *httpLink) get(ctx context.Context, version mcpwire.Version, lastEventID string) (*http.Response, error) {
	header := l.headers(version)
	header.Del("Content-Type")
	header.Set("Accept", mcpwire.MediaEvents)
	if lastEventID != "" {
		header.Set("Last-Event-Id", lastEventID)
	}
	return l.roundTrip(ctx, http.MethodGet, header, nil)
}

func isStream(response *http.Response) bool {
	return response.StatusCode == http.StatusOK && mcpwire.MediaType(response.Header) == mcpwire.MediaEvents
}

// await acts on a stream's messages until the response to q.
func (l *httpLink) await(ctx context.Context, q *request, events *eventReader, acknowledged func()) (mcpwire.Message, error) {
	for ctx.Err() == nil {
		data, err := events.next()
		if errors.Is(err, ErrTooLarge) {
			return mcpwire.Message{}, err
		}
		if err != nil {
			return mcpwire.Message{}, l.broken(ctx, err)
		}
		switch m, err := mcpwire.Parse(data); {
		case err != nil: // some servers keep a stream alive with plain words
		case answers(m, q):
			return m, nil
		case m.IsRequest():
			if response, err := l.roundTrip(ctx, http.MethodPost, l.headers(q.version), answerServer(m)); err == nil {
				discard(response)
			}
		case m.Method == mcpwire.ToolsChanged:
			l.changed()
		case m.Method == mcpwire.Listening:
			acknowledged()
		case m.Method == mcpwire.Progress && q.call.Progress != nil && progressOf(m) == q.id:
			q.call.Progress(m.Params)
		}
	}
	return mcpwire.Message{}, ended(ctx)
}

// listen keeps a stream open: subscriptions/listen for a modern server, and GET
// for an older one.
func (l *httpLink) listen(q *request, ready func()) {
	gap, opened := false, false
	listening := func() {
		ready()
		if gap {
			l.changed() // whatever was announced meanwhile is lost
		}
		opened = true
	}
	for failures := 0; sleep(l.life, backoff(failures)); failures++ {
		began := time.Now()
		switch status := l.stream(q, listening); {
		case status == 0, status == http.StatusConflict, status == http.StatusTooManyRequests, status >= 500:
		case opened && (status == http.StatusNotFound || status == http.StatusBadRequest):
			l.end() // the session is lost; whoever looks at the tools makes a new one
			l.changed()
			return
		default:
			return // this server has no stream
		}
		ready()
		if gap = true; time.Since(began) > time.Minute {
			failures = 0
		}
	}
}

func (l *httpLink) subscribe(q *request) (*http.Response, error) {
	if q.modern() {
		return l.post(l.life, q)
	}
	return l.get(l.life, q.version, "")
}

// stream reads one stream to its end. If the server answers with something
// else, it returns that answer's status.
func (l *httpLink) stream(q *request, listening func()) int {
	response, err := l.subscribe(q)
	if err != nil {
		return 0
	}
	defer discard(response)
	if !isStream(response) {
		return response.StatusCode
	}
	if !q.modern() {
		listening()
	}
	var events eventReader
	events.reset(response.Body)
	_, _ = l.await(l.life, q, &events, listening) // however it ends, it is opened again
	return 0
}
