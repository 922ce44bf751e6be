package mcpserve

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"sallyport/gateway/internal/mcpwire"
)

// patience is how long a caller may take to send a body or to accept an event.
// It also bounds how old the check of its token is when a call begins.
const patience = 30 * time.Second

type handler struct {
	authenticate func(*http.Request) (Tools, error)
	origins      origins
	serverInfo   string
}

// buffers hold responses while they are put together.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

const maxPooledBytes = 256 << 10

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tools, refused := h.admit(r)
	var body []byte
	if refused == nil {
		body, refused = readBody(w, r)
	}
	switch {
	case refused != nil:
		writeJSON(w, r, refused.status, refused.appendTo(nil, nil))
	case mcpwire.Kind(body) == '[':
		h.serveBatch(w, r, body)
	default:
		h.serveOne(w, r, tools, body)
	}
}

func (h *handler) admit(r *http.Request) (Tools, *refusal) {
	if refused := h.origins.check(r); refused != nil {
		return nil, refused
	}
	tools, err := h.authenticate(r)
	switch {
	case errors.Is(err, ErrUnauthorized):
		return nil, toolsError(err)
	case err != nil:
		return nil, refuse(http.StatusServiceUnavailable, mcpwire.CodeInternal, "the token could not be checked; try again")
	case r.Method != http.MethodPost:
		return nil, invalid(http.StatusMethodNotAllowed, "this endpoint has no sessions and no event stream; use POST")
	case mcpwire.MediaType(r.Header) != mcpwire.MediaJSON:
		return nil, invalid(http.StatusUnsupportedMediaType, "Content-Type must be %s", mcpwire.MediaJSON)
	}
	return tools, nil
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, *refusal) {
	if r.ContentLength > maxBodyBytes {
		return nil, tooLarge()
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(patience)) // a writer without deadlines has no network behind it
	body, err := mcpwire.ReadBody(http.MaxBytesReader(w, r.Body, maxBodyBytes), r.ContentLength)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, invalid(http.StatusBadRequest, "the body did not arrive whole")
	}
	_ = control.SetReadDeadline(time.Time{})
	if !utf8.Valid(body) {
		return nil, refuse(http.StatusBadRequest, mcpwire.CodeParse, "the body is not UTF-8")
	}
	if mcpwire.DeeperThan(body, maxDepth) {
		return nil, invalid(http.StatusBadRequest, "the body is nested deeper than %d levels", maxDepth)
	}
	return body, nil
}

func tooLarge() *refusal {
	return invalid(http.StatusRequestEntityTooLarge, "the body is larger than %d MiB", maxBodyBytes>>20)
}

func (h *handler) serveOne(w http.ResponseWriter, r *http.Request, tools Tools, body []byte) {
	q, refused := parseRequest(r.Header, body)
	if refused != nil {
		writeJSON(w, r, refused.status, refused.appendTo(nil, q.ID))
		return
	}
	if !q.IsRequest() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	events := newStream(w, r, q.progressToken)
	buffer := buffers.Get().(*[]byte)
	response, status := h.respond((*buffer)[:0], r, tools, &q, events)
	if !events.finish(response) {
		writeJSON(w, r, status, response)
	}
	if cap(response) <= maxPooledBytes {
		*buffer = response
		buffers.Put(buffer)
	}
}

// serveBatch answers in order, and writes each answer before it works on the
// next, so that a batch holds no more memory than one call does.
func (h *handler) serveBatch(w http.ResponseWriter, r *http.Request, body []byte) {
	messages, refused := splitBatch(r.Header, body)
	if refused != nil {
		writeJSON(w, r, refused.status, refused.appendTo(nil, nil))
		return
	}
	separator := byte('[')
	for _, message := range messages {
		q, refused := parseRequest(r.Header, message)
		if refused == nil && !q.IsRequest() {
			continue
		}
		var tools Tools
		if refused == nil {
			tools, refused = h.admit(r) // the token may have ended during an earlier call
		}
		response := []byte{separator}
		if refused != nil {
			response = refused.appendTo(response, q.ID)
		} else {
			response, _ = h.respond(response, r, tools, &q, nil)
		}
		setContentType(w, mcpwire.MediaJSON)
		if _, err := w.Write(response); err != nil || r.Context().Err() != nil {
			return
		}
		separator = ','
	}
	if separator == '[' {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	_, _ = w.Write([]byte("]"))
}

func splitBatch(header http.Header, body []byte) ([]json.RawMessage, *refusal) {
	if mcpwire.Version(header.Get(mcpwire.HeaderVersion)) > mcpwire.LastBatching {
		return nil, invalid(http.StatusBadRequest, "batches are not part of protocol versions after %s", mcpwire.LastBatching)
	}
	messages, err := mcpwire.Elements(body, maxBatch)
	switch {
	case errors.Is(err, mcpwire.ErrTooMany) || err == nil && len(messages) == 0:
		return nil, invalid(http.StatusBadRequest, "a batch must have from 1 to %d messages", maxBatch)
	case err != nil:
		return nil, malformed(err)
	}
	return messages, nil
}

func (f *refusal) appendTo(dst []byte, id json.RawMessage) []byte {
	return mcpwire.AppendError(dst, id, f.Code, f.Message, f.Data)
}

func setContentType(w http.ResponseWriter, mediaType string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-store")
}

func writeJSON(w http.ResponseWriter, r *http.Request, status int, body []byte) {
	switch status {
	case http.StatusUnauthorized:
		challenge := `Bearer realm="sallyport"`
		if r.Header.Get("Authorization") != "" {
			challenge += `, error="invalid_token"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	}
	setContentType(w, mcpwire.MediaJSON)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has left cannot be told
}
