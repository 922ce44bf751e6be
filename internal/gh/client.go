// Package gh is the only code that talks to GitHub's API. Its clients stay
// inside GitHub's rate limits, retry what is safe to retry, and never use an
// answer that GitHub has not just given or confirmed.
package gh

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-github/v66/github"

	"sallyport/internal/secret"
)

const (
	defaultAPIURL  = "https://api.github.com/"
	defaultTimeout = 10 * time.Second
	userAgent      = "sallyport"
)

// Client calls GitHub with one token, or one installation's tokens. It is safe
// for concurrent use, and its limits hold across all who share it.
type Client struct {
	rest   *github.Client
	limits *limits
}

// TokenOption adjusts a client from NewTokenClient.
type TokenOption func(*transport)

// WithTimeout limits each attempt at a request to d instead of ten seconds.
func WithTimeout(d time.Duration) TokenOption { return func(t *transport) { t.timeout = d } }

// WithWaitNotice calls notice when the client begins to wait for a rate limit.
func WithWaitNotice(notice func(time.Duration)) TokenOption {
	return func(t *transport) { t.limits.onWait = notice }
}

// NewTokenClient returns a client for a fixed token, whose requests are all
// Patient. An empty apiURL means github.com.
func NewTokenClient(apiURL string, token secret.Value, options ...TokenOption) (*Client, error) {
	return newTokenClient(pool(), apiURL, token, options...)
}

func newTokenClient(network http.RoundTripper, apiURL string, token secret.Value, options ...TokenOption) (*Client, error) {
	base, err := parseAPIURL(apiURL)
	if err != nil {
		return nil, err
	}
	if token == "" || strings.ContainsFunc(token.Reveal(), func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token is empty, or holds a character that no token has")
	}
	t := &transport{
		base: base, credential: tokenCredential(wire{next: network}, token), limits: newLimits(),
		cache: newCache(cacheBytes), timeout: defaultTimeout, patience: longWait,
	}
	for _, option := range options {
		option(t)
	}
	return newClient(t), nil
}

func newClient(t *transport) *Client {
	rest := github.NewClient(&http.Client{Transport: t})
	rest.BaseURL, rest.UserAgent = t.base, userAgent
	return &Client{rest, t.limits}
}

// parseAPIURL does not echo its input, which may hold a password.
func parseAPIURL(text string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(cmp.Or(text, defaultAPIURL), "/") + "/")
	if err != nil || base.Scheme != "https" && base.Scheme != "http" || base.Host == "" || base.User != nil || base.RawQuery != "" || base.Fragment != "" {
		return nil, errors.New("the API's URL must look like https://api.github.com or https://HOST/api/v3")
	}
	return base, nil
}

// REST returns the go-github client underneath. Its errors are this package's:
// read them with StatusOf, Permanent and Reason. It does not escape names.
func (c *Client) REST() *github.Client { return c.rest }

// Limit returns the primary rate limit as last seen, or zeros.
func (c *Client) Limit() (limit, remaining int, reset time.Time) {
	c.limits.mu.Lock()
	defer c.limits.mu.Unlock()
	return c.limits.limit, c.limits.remaining, c.limits.reset
}

// ThrottledUntil returns when the latest wait for a rate limit ends or ended.
func (c *Client) ThrottledUntil() time.Time {
	c.limits.mu.Lock()
	defer c.limits.mu.Unlock()
	return later(c.limits.blocked, c.limits.held)
}

// do sends a request, with payload as its JSON body unless that is nil.
func (c *Client) do(ctx context.Context, method, path string, payload any) (*github.Response, []byte, error) {
	if err := checkPath(path); err != nil {
		return nil, nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	req, err := c.rest.NewRequest(method, path, payload)
	if err != nil {
		return nil, nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	resp, err := c.rest.BareDo(ctx, req)
	if accepted, ok := errors.AsType[*github.AcceptedError](err); ok {
		return resp, accepted.Raw, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return resp, answerOf(resp.Response).body, nil
}

// write sends a request whose answer says nothing that we need.
func (c *Client) write(ctx context.Context, method, path string, payload any) error {
	_, _, err := c.do(ctx, method, path, payload)
	return err
}

// call sends a request and decodes its answer.
func call[T any](ctx context.Context, c *Client, method, path string, payload any) (T, error) {
	_, data, err := c.do(ctx, method, path, payload)
	if err != nil {
		var none T
		return none, err
	}
	return decode[T](path, data)
}

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return call[T](ctx, c, http.MethodGet, path, nil)
}

// decode refuses null as well: it would pass for an empty list.
func decode[T any](path string, data []byte) (T, error) {
	var value *T
	if json.Unmarshal(data, &value) != nil || value == nil {
		var none T
		return none, malformed(path)
	}
	return *value, nil
}

func malformed(path string) error { return fmt.Errorf("%s: %w", path, errMalformed) }
