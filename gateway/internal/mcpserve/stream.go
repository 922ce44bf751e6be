package mcpserve

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"sallyport/gateway/internal/mcpwire"
)

// stream turns a response into server-sent events, once there is progress to
// report. A nil stream never does.
type stream struct {
	w     http.ResponseWriter
	token json.RawMessage

	mu       sync.Mutex
	last     float64
	started  bool
	finished bool
}

func newStream(w http.ResponseWriter, r *http.Request, token json.RawMessage) *stream {
	if token == nil {
		return nil
	}
	accept := strings.ToLower(strings.Join(r.Header["Accept"], ","))
	if !strings.Contains(accept, mcpwire.MediaEvents) && !strings.Contains(accept, "/*") {
		return nil
	}
	return &stream{w: w, token: token, last: math.Inf(-1)}
}

func (s *stream) progress(params json.RawMessage) {
	var done, rest []byte
	err := mcpwire.Members(params, func(name []byte, value json.RawMessage) {
		switch key, kind := string(name), mcpwire.Kind(value); {
		case key == "progress":
			done = value
		case key == "total" && kind == '0', key == "message" && kind == '"':
			rest = fmt.Appendf(rest, ",%q:%s", key, value)
		}
	})
	amount, notNumber := strconv.ParseFloat(string(done), 64)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || notNumber != nil || amount <= s.last || s.finished {
		return
	}
	s.last = amount
	s.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":{"progressToken":%s,"progress":%s%s}}`, mcpwire.Progress, s.token, done, rest))
}

// finish ends the stream, and reports whether the response went out on it.
func (s *stream) finish(response []byte) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	if s.started {
		s.send(response)
	}
	return s.started
}

// send ignores errors: a failed write ends the request's context, which tells the call.
func (s *stream) send(message []byte) {
	if !s.started {
		s.started = true
		setContentType(s.w, mcpwire.MediaEvents)
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	mcpwire.Flatten(message)
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(patience))
	fmt.Fprintf(s.w, "event: message\ndata: %s\n\n", message)
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}
