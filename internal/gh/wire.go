package gh

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"time"
)

// maxAnswerBytes is more than twice a full page of the largest comments.
const maxAnswerBytes = 64 << 20

// pool is shared by all clients, and keeps enough connections alive for several
// tokens at full concurrency where the server does not speak HTTP/2.
var pool = sync.OnceValue(func() http.RoundTripper {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 8 * maxInFlight,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: defaultTimeout,
		// Without pings, every retry would go down the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}
})

// wire is the layer below authentication, so it also sees requests for tokens.
// It reads each answer whole: a body that breaks off fails the attempt, while
// that can still be retried.
type wire struct {
	next    http.RoundTripper
	observe func(status int, took time.Duration) // may be nil
}

func (w wire) RoundTrip(req *http.Request) (*http.Response, error) {
	start, status := time.Now(), 0
	if w.observe != nil {
		defer func() { w.observe(status, time.Since(start)) }()
	}
	resp, err := w.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.ContentLength > maxAnswerBytes {
		return nil, errTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxAnswerBytes {
		return nil, errTooLarge
	}
	status = resp.StatusCode
	whole := *resp
	whole.Body = newBody(data)
	return &whole, nil
}

// body is an answer's body that is already in memory.
type body struct {
	*bytes.Reader
	data []byte
}

func newBody(data []byte) body { return body{bytes.NewReader(data), data} }

func (body) Close() error { return nil }

// answer is a whole response. Nothing may change its body: the cache shares it.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// answerOf takes a response that has passed through wire.
func answerOf(resp *http.Response) answer {
	whole, _ := resp.Body.(body)
	return answer{resp.StatusCode, resp.Header, whole.data}
}
