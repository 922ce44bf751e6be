package gh

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"sallyport/internal/secret"
)

const maxRedirects = 3

// transport sits between go-github and a credential. It follows renames,
// revalidates what it has cached, and retries within GitHub's limits.
//
// Only successes come out as responses, and without their rate-limit headers.
// Shown anything else, go-github would refuse later requests by itself, for up
// to an hour.
type transport struct {
	base         *url.URL
	credential   *credential
	limits       *limits
	cache        *cache
	installation int64         // 0 for an App's own requests and for a fixed token
	timeout      time.Duration // for one attempt
	patience     time.Duration // for rate limits, over all attempts of one request
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close() // attempts read from GetBody
	}
	path, ok := t.within(req.URL)
	if !ok {
		return nil, errMoved
	}
	route := endpoint(req.Method, path)
	ctx, span := otel.Tracer("sallyport/internal/gh").Start(req.Context(), route, trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()

	a, err := t.follow(req.WithContext(ctx), route)
	if a.status != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", a.status))
	}
	if err != nil {
		span.SetStatus(codes.Error, Reason(err))
		return nil, err
	}
	return &http.Response{
		StatusCode: a.status, Status: fmt.Sprint(a.status, " ", http.StatusText(a.status)), Request: req,
		Header: http.Header{"Link": a.header.Values("Link")}, Body: newBody(a.body), ContentLength: int64(len(a.body)),
	}, nil
}

// within returns the path below the API's root. The token goes nowhere else.
func (t *transport) within(u *url.URL) (string, bool) {
	path, ok := strings.CutPrefix(u.EscapedPath(), t.base.EscapedPath())
	return path, ok && u.Scheme == t.base.Scheme && strings.EqualFold(u.Host, t.base.Host)
}

// follow repeats the request, with its method and body, at a repository's new
// name. It follows no other redirect: a transferred issue belongs to another
// repository, with other writers.
func (t *transport) follow(req *http.Request, route string) (answer, error) {
	for range maxRedirects + 1 {
		a, err := t.revalidate(req, route)
		if err != nil || a.status/100 == 2 {
			return a, err
		}
		target, err := req.URL.Parse(a.header.Get("Location"))
		if err != nil || a.status == http.StatusSeeOther || !t.renamed(req.URL, target) {
			return a, errMoved
		}
		target.RawQuery = req.URL.RawQuery
		req = req.WithContext(req.Context())
		req.URL = target
	}
	return answer{}, errMoved
}

func (t *transport) renamed(from, to *url.URL) bool {
	before, _ := t.within(from)
	after, ok := t.within(to)
	rest := func(path string) string {
		path, _ = url.PathUnescape(repositoryPrefix.ReplaceAllString(path, "")) // EscapedPath is always valid
		return path
	}
	return ok && before != after && rest(before) == rest(after)
}

// revalidate asks GitHub every time. A cached body is used only after a 304.
func (t *transport) revalidate(req *http.Request, route string) (answer, error) {
	if req.Method != http.MethodGet {
		return t.send(req, route)
	}
	key := cacheKey{t.installation, req.Header.Get("Accept"), req.URL.String()}
	old, found := t.cache.get(key)
	if found {
		req = req.Clone(req.Context())
		req.Header.Set("If-None-Match", old.etag)
	}
	a, err := t.send(req, route)
	switch {
	case err != nil:
	case a.status == http.StatusNotModified && !found:
		err = errMalformed
	case a.status == http.StatusNotModified:
		if a.header.Get("Link") == "" {
			a.header = http.Header{"Link": {old.link}}
		}
		a.status = http.StatusOK
		a.body, err = old.body()
	case a.status == http.StatusOK:
		t.cache.put(key, cached{a.header.Get("ETag"), a.header.Get("Link"), deflate(a.body)})
	}
	return a, err
}

// messageOf returns what an error's body says, on one line and of bounded length.
func messageOf(a answer) string {
	var refusal struct {
		Message string          `json:"message"`
		Errors  json.RawMessage `json:"errors"`
	}
	if json.Unmarshal(a.body, &refusal) != nil {
		return ""
	}
	message := secret.Redact(refusal.Message + " " + string(refusal.Errors))
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(message), " "))
}
