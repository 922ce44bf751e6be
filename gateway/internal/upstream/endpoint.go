package upstream

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"sallyport/gateway/internal/mcpwire"
)

const (
	// idleTimeout is below the five seconds after which Node and uvicorn close an
	// idle connection. A call written as they do so could not be sent again.
	idleTimeout  = 4 * time.Second
	maxRedirects = 3
)

// errBroken marks a request that may have arrived, but whose answer did not.
var errBroken = errors.New("the connection broke before the answer came")

// endpoint is a server's URL, with the connections that all its sessions share.
type endpoint struct {
	life      context.Context // the client's
	url       *url.URL        // nil if the configured one is not usable
	header    http.Header
	transport *http.Transport
	secrets   secrets
	changed   func()
}

func newEndpoint(life context.Context, config Config, secrets secrets, changed func()) *endpoint {
	e := &endpoint{life: life, header: http.Header{"User-Agent": {"sallyport"}}, secrets: secrets, changed: changed}
	e.transport = &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout:    10 * time.Second,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: 64 << 10,
		DisableCompression:     true,
	}
	if u, err := url.Parse(config.URL); err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") {
		if u.User != nil {
			e.header.Set("Authorization", "Basic "+basicCredentials(u.User))
		}
		e.url = u
	}
	for name, value := range config.Headers {
		e.header.Set(name, strings.TrimSpace(value.Reveal()))
	}
	e.header.Set("Content-Type", mcpwire.MediaJSON)
	e.header.Set("Accept", mcpwire.MediaJSON+", "+mcpwire.MediaEvents)
	return e
}

func basicCredentials(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

func (e *endpoint) dial(context.Context) (link, error) {
	if e.url == nil {
		return nil, errors.New("the server's URL must be http://HOST/… or https://HOST/…")
	}
	l := &httpLink{endpoint: e}
	l.life, l.end = context.WithCancel(e.life)
	return l, nil
}

func (e *endpoint) close() { e.transport.CloseIdleConnections() }

// roundTrip sends one HTTP request. It follows only redirects that keep the
// method and stay on the origin, as from /mcp to /mcp/.
func (e *endpoint) roundTrip(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	target := e.url
	for range maxRedirects + 1 {
		response, err := e.once(ctx, method, target, header, body)
		if err != nil || response.StatusCode != http.StatusTemporaryRedirect && response.StatusCode != http.StatusPermanentRedirect {
			return response, err
		}
		discard(response)
		next, err := target.Parse(response.Header.Get("Location"))
		if err != nil || next.Scheme != e.url.Scheme || !strings.EqualFold(next.Host, e.url.Host) {
			return nil, notSent(errors.New("the server redirects to another origin, where its credentials are not sent; configure the final URL"))
		}
		target = next
	}
	return nil, notSent(errors.New("the server redirects too often"))
}

func (e *endpoint) once(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	r := http.Request{Method: method, URL: target, Host: header.Get("Host"), Header: header}
	if body != nil {
		// Without GetBody, net/http cannot replay the request.
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	response, err := e.transport.RoundTrip(r.WithContext(httptrace.WithClientTrace(ctx, trace)))
	switch {
	case err == nil:
		return response, nil
	case connected.Load():
		return nil, e.broken(ctx, err)
	case ctx.Err() != nil:
		return nil, notSent(ended(ctx))
	}
	return nil, notSent(e.secrets.scrubError(err))
}

func (e *endpoint) broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ended(ctx)
	}
	return fmt.Errorf("%w: %w", errBroken, e.secrets.scrubError(err))
}

// ended says why ctx ended, in a way that errors.Is can tell whatever its cause.
func ended(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), errClosed) {
		return errClosed
	}
	return ctx.Err()
}

// discard closes a response. Its connection is kept if the body ends promptly.
func discard(response *http.Response) {
	if response.ContentLength != 0 {
		timer := time.AfterFunc(20*time.Millisecond, func() { _ = response.Body.Close() })
		_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
		timer.Stop()
	}
	_ = response.Body.Close()
}
