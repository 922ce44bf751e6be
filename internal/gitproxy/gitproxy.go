// Package gitproxy is a run's git remote. It holds the write token that the
// agent never sees, and passes a push on only if it updates the run's own branch.
package gitproxy

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"sallyport/internal/secret"
)

// The limits of one request.
const (
	MaxCommandBytes = 1 << 20 // the list of refs and shallow commits
	MaxPushBytes    = 2 << 30 // the whole push once unzipped; GitHub takes no more
	Timeout         = 15 * time.Minute
)

const (
	service           = "git-receive-pack"
	advertisementType = "application/x-git-receive-pack-advertisement"
	requestType       = "application/x-git-receive-pack-request"
	resultType        = "application/x-git-receive-pack-result"
)

// Push says what one authenticated run may do.
type Push struct {
	Branch   string // without refs/heads/; if empty, every push is refused
	Upstream string // the repository's URL, ending in .git
	// Token returns a write token. It is never called for a refused push.
	Token func(context.Context) (secret.Value, error)
	// Decided is called before anything is forwarded. An error stops the push.
	Decided func(context.Context, Decision) error
}

// Decision is the ruling on one push. Allowed means forwarded: GitHub may still
// reject it.
type Decision struct {
	Allowed bool
	Refs    []string // the first few that the caller named; the caller's text
	NewSHA  string   // if allowed
	Reason  string   // if refused; never the caller's text
}

// A redirect would carry the token to an address that nobody configured.
var upstream = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Serve answers the two requests of a push over git's smart HTTP, which it knows
// by the end of their path. The caller has authenticated the run.
func Serve(w http.ResponseWriter, r *http.Request, push Push) { push.serve(w, r, MaxPushBytes) }

func (p Push) serve(w http.ResponseWriter, r *http.Request, maxBytes int64) {
	deadline := time.Now().Add(Timeout)
	ctx, cancel := context.WithDeadline(r.Context(), deadline)
	defer cancel()
	// A push outlasts the server's own timeouts. A writer without deadlines has none to lift.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(deadline)
	_ = control.SetWriteDeadline(deadline)
	w.Header().Set("Cache-Control", "no-store")

	switch {
	case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/info/refs") && r.URL.Query().Get("service") == service:
		p.forward(ctx, w, nil)
	case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/"+service):
		p.receive(ctx, w, r, maxBytes)
	default:
		http.Error(w, "this remote only takes pushes", http.StatusForbidden)
	}
}

func (p Push) receive(ctx context.Context, w http.ResponseWriter, r *http.Request, maxBytes int64) {
	if r.ContentLength > maxBytes {
		refuseSize(w, maxBytes)
		return
	}
	var list commandList
	body, err := decode(r, maxBytes)
	if err == nil {
		list, err = readCommands(body)
	}
	if err == nil && len(list.updates) == 0 && body.Buffered() == 0 {
		// Git tries its credentials on an empty list before it sends a large pack.
		w.Header().Set("Content-Type", resultType)
		return
	}
	decision := list.decide(p.Branch, err)
	if err := p.Decided(ctx, decision); err != nil {
		http.Error(w, "the push could not be recorded, so it was not made", http.StatusServiceUnavailable)
		return
	}
	if !decision.Allowed {
		http.Error(w, decision.Reason, http.StatusForbidden)
		return
	}
	p.forward(ctx, w, io.MultiReader(list.encode(), body))
}

func decode(r *http.Request, maxBytes int64) (*bufio.Reader, error) {
	body := r.Body
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, errMalformed
		}
		body = unzipped
	default:
		return nil, errors.New("the push's Content-Encoding is not gzip")
	}
	return bufio.NewReader(http.MaxBytesReader(nil, body, maxBytes)), nil
}

func refuseSize(w http.ResponseWriter, maxBytes int64) {
	http.Error(w, fmt.Sprintf("the push is over %d bytes", maxBytes), http.StatusRequestEntityTooLarge)
}

// upload tells when the transport has finished with a request's body.
type upload struct {
	io.Reader
	closed func()
}

func (u upload) Close() error { u.closed(); return nil }

// forward sends a push upstream, or asks for the list of refs if push is nil.
// No header crosses in either direction, nor any body but git's own answer.
func (p Push) forward(ctx context.Context, w http.ResponseWriter, push io.Reader) {
	token, err := p.Token(ctx)
	if err != nil {
		http.Error(w, "Sallyport could not get a token from GitHub", http.StatusServiceUnavailable)
		return
	}
	method, path, answerType := http.MethodGet, "/info/refs?service="+service, advertisementType
	if push != nil {
		method, path, answerType = http.MethodPost, "/"+service, resultType
	}
	request, err := http.NewRequestWithContext(ctx, method, p.Upstream+path, nil)
	if err != nil {
		http.Error(w, "the repository's address is not a URL", http.StatusInternalServerError)
		return
	}
	request.SetBasicAuth("x-access-token", token.Reveal())
	request.Header.Set("User-Agent", "git/sallyport") // git hosts route on this prefix
	var uploading sync.WaitGroup
	if push != nil {
		uploading.Add(1)
		request.Body = upload{push, sync.OnceFunc(uploading.Done)}
		request.Header.Set("Content-Type", requestType)
		request.Header.Set("Accept", resultType)
	}

	answer, err := upstream.Do(request)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		refuseSize(w, tooLarge.Limit)
		return
	}
	if err != nil {
		http.Error(w, "the connection to GitHub failed", http.StatusBadGateway)
		return
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK || answer.Header.Get("Content-Type") != answerType {
		http.Error(w, fmt.Sprintf("GitHub did not answer as a git remote (HTTP %d)", answer.StatusCode), http.StatusBadGateway)
		return
	}
	// An HTTP/1 server stops reading a request once its answer has begun.
	uploading.Wait()
	w.Header().Set("Content-Type", answerType)
	if _, err := io.Copy(flushing{w}, answer.Body); err != nil {
		panic(http.ErrAbortHandler) // half an answer must not look whole
	}
}

// flushing lets git's keep-alive packets through while GitHub checks a large pack.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	_ = http.NewResponseController(f.w).Flush() // without it the answer only comes later
	return n, err
}
