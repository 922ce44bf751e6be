package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"sallyport/gateway/internal/mcpwire"
)

// courtesyTimeout bounds the messages that nobody waits for.
const courtesyTimeout = 2 * time.Second

// httpLink is one session of Streamable HTTP. Its end stops the listening, but
// calls in flight go on for as long as the server answers them.
type httpLink struct {
	*endpoint
	life    context.Context
	end     context.CancelFunc
	closing sync.Once

	// The handshake sets these, before the link is shared.
	sessionID string
	version   mcpwire.Version
}

func (l *httpLink) ended() bool { return l.life.Err() != nil }

func (l *httpLink) close() {
	l.closing.Do(func() {
		replaced := l.ended() && l.endpoint.life.Err() == nil
		l.end()
		if l.sessionID != "" && !replaced {
			l.courtesy(http.MethodDelete, l.version, nil)
		}
	})
}

// courtesy sends a message whose failure changes nothing for the sender.
func (l *httpLink) courtesy(method string, version mcpwire.Version, body []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), courtesyTimeout)
	defer cancel()
	if response, err := l.roundTrip(ctx, method, l.headers(version), body); err == nil {
		discard(response)
	}
}

func (l *httpLink) headers(version mcpwire.Version) http.Header {
	header := make(http.Header, len(l.header)+3)
	maps.Copy(header, l.header)
	if version != "" {
		header[mcpwire.HeaderVersion] = []string{string(version)}
	}
	if l.sessionID != "" && version != mcpwire.Modern {
		header[mcpwire.HeaderSession] = []string{l.sessionID}
	}
	return header
}

func (l *httpLink) post(ctx context.Context, q *request) (*http.Response, error) {
	header := l.headers(q.version)
	if q.modern() {
		header[mcpwire.HeaderMethod] = []string{string(q.method)}
	}
	if q.modern() && q.method == mcpwire.CallTool {
		header[mcpwire.HeaderName] = []string{mcpwire.EncodeHeader(q.call.Name)}
		for _, param := range mcpwire.Params(q.call.InputSchema, q.call.Arguments) {
			if param.Present {
				header[param.Header] = []string{mcpwire.EncodeHeader(param.Value)}
			}
		}
	}
	return l.roundTrip(ctx, http.MethodPost, header, q.encode())
}

func (l *httpLink) send(ctx context.Context, q *request) (json.RawMessage, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.endpoint.life, func() { cancel(errClosed) })()

	result, err := l.exchange(ctx, q)
	// To a modern server, hanging up is the cancellation.
	if err != nil && ctx.Err() != nil && !q.modern() && !errors.Is(err, ErrNotSent) {
		if notice, ok := q.cancellation(); ok {
			go l.courtesy(http.MethodPost, q.version, notice.encode())
		}
	}
	return result, err
}

func (l *httpLink) exchange(ctx context.Context, q *request) (json.RawMessage, error) {
	response, err := l.post(ctx, q)
	if err != nil {
		return nil, err
	}
	defer discard(response)
	if response.StatusCode/100 != 2 {
		return nil, l.refused(q, response)
	}
	switch q.method {
	case mcpwire.Initialize:
		l.sessionID = response.Header.Get(mcpwire.HeaderSession)
	case mcpwire.Initialized:
		l.version = q.version
		return nil, nil
	}
	switch mcpwire.MediaType(response.Header) {
	case mcpwire.MediaJSON:
		return l.readJSON(ctx, q, response)
	case mcpwire.MediaEvents:
		return l.readEvents(ctx, q, response.Body)
	}
	return nil, fmt.Errorf("the server answered HTTP %d with neither JSON nor events; is this its MCP endpoint?", response.StatusCode)
}

func (l *httpLink) readJSON(ctx context.Context, q *request, response *http.Response) (json.RawMessage, error) {
	if response.ContentLength > maxMessageBytes {
		return nil, errMessageTooLarge
	}
	body, err := mcpwire.ReadBody(io.LimitReader(response.Body, maxMessageBytes+1), response.ContentLength)
	if err != nil {
		return nil, l.broken(ctx, err)
	}
	if len(body) > maxMessageBytes {
		return nil, errMessageTooLarge
	}
	response.ContentLength = 0 // nothing is left to drain
	m, err := mcpwire.Parse(body)
	if err != nil {
		return nil, l.secrets.scrubError(fmt.Errorf("the server's answer is malformed: %w", err))
	}
	if !answers(m, q) {
		return nil, errors.New("the server's answer is to another request")
	}
	return outcome(m, l.secrets)
}

// answers also accepts an error without an id, as it came in reply to q alone.
func answers(m mcpwire.Message, q *request) bool {
	return m.Method == "" && (number(m.ID) == q.id || m.Error != nil && mcpwire.Present(m.ID) == nil)
}

// refused turns an HTTP error into ours. The body is quoted only if it is a
// JSON-RPC error.
func (l *httpLink) refused(q *request, response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough without it
	status := response.StatusCode
	err := fmt.Errorf("the server answered HTTP %d %s", status, http.StatusText(status))

	var refusal *RPCError
	m, _ := mcpwire.Parse(body)
	if m.Error != nil {
		_, cause := outcome(m, l.secrets)
		errors.As(cause, &refusal)
		err = fmt.Errorf("%w: %.500s", err, refusal.Message)
	}
	own := refusal != nil && number(m.ID) == q.id
	// The protocol says 404 for a lost session. Servers that follow the
	// TypeScript SDK's examples say 400, with an error that names the session.
	aboutSession := bytes.Contains(bytes.ToLower(body), []byte("session")) && (!own || refusal.Code == -32000 || refusal.Code == -32001)
	turnedAway := status == http.StatusBadRequest || status == http.StatusNotFound

	switch {
	case turnedAway && q.opening:
		return err
	case l.sessionID != "" && (status == http.StatusNotFound && !own || turnedAway && aboutSession),
		turnedAway && refusal != nil && refusal.Code == mcpwire.CodeUnsupportedVersion:
		l.end()
		return notSent(fmt.Errorf("%w: %w", errStale, err))
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusMethodNotAllowed,
		status == http.StatusRequestEntityTooLarge, status == http.StatusUnsupportedMediaType:
		return notSent(err)
	case own && !aboutSession:
		return refusal
	case turnedAway:
		l.end() // another kind of server may be there now
	}
	return err
}
