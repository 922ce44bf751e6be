package gh

import (
	"net/http"
	"strings"
	"sync"

	"github.com/google/go-github/v66/github"

	"sallyport/internal/secret"
)

// credential holds the transport that signs requests. ghinstallation keeps its
// token until it expires, even after a 401, so renewing means replacing the
// transport.
type credential struct {
	create    func() (*github.Client, error)
	renewable bool

	mu         sync.Mutex
	signer     http.RoundTripper
	generation int
}

// tokenCredential signs with a fixed token. It does not come from go-githubapp,
// whose token clients ignore the transport that they are given.
func tokenCredential(next http.RoundTripper, token secret.Value) *credential {
	return &credential{create: func() (*github.Client, error) {
		return github.NewClient(&http.Client{Transport: next}).WithAuthToken(token.Reveal()), nil
	}}
}

// current returns the one transport that concurrent requests share, so that
// they also share one token.
func (c *credential) current() (signer http.RoundTripper, generation int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.signer == nil {
		client, err := c.create()
		if err != nil {
			return nil, 0, err
		}
		c.signer = client.Client().Transport
	}
	return c.signer, c.generation, nil
}

// discard drops a token that GitHub rejected, unless it was replaced already.
func (c *credential) discard(generation int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.renewable && c.generation == generation {
		c.signer = nil
		c.generation++
	}
}

// mintGuard fails a request for a token whose answer claims success but holds
// none. Given such an answer, ghinstallation panics or signs with nothing.
type mintGuard struct{ wire }

func (g mintGuard) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := g.wire.RoundTrip(req)
	minted := req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/access_tokens")
	if err != nil || !minted || resp.StatusCode/100 != 2 {
		return resp, err
	}
	if got, err := decode[struct{ Token string }](req.URL.Path, answerOf(resp).body); err != nil || got.Token == "" {
		return nil, errMalformed
	}
	return resp, nil
}
