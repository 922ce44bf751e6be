package gh

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/secret"
)

// The mock is an Enterprise Server, so that every test also covers a base path.
const (
	api      = "https://github.test/api/v3"
	repoURL  = api + "/repos/acme/widgets"
	probeURL = repoURL + "/collaborators/maintainer/permission"
	mintURL  = api + "/app/installations/7/access_tokens"
)

var widgets = Repo{ID: 42, Owner: "acme", Name: "widgets"}

var testKey = sync.OnceValue(func() secret.Value {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return secret.Value(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
})

// mock is an httpmock transport. Tests that wait run it in a synctest bubble,
// where time is exact and costs nothing.
type mock struct {
	*httpmock.MockTransport
	t *testing.T
}

func newMock(t *testing.T) mock { return mock{httpmock.NewMockTransport(), t} }

// on gives the answers in order, then repeats the last. It returns the count of calls.
func (m mock) on(method, url string, answers ...httpmock.Responder) *atomic.Int64 {
	calls := new(atomic.Int64)
	m.RegisterResponder(method, url, func(req *http.Request) (*http.Response, error) {
		return answers[min(int(calls.Add(1)), len(answers))-1](req)
	})
	return calls
}

func (m mock) client(options ...TokenOption) *Client {
	client, err := newTokenClient(m, api, "test-token", options...)
	require.NoError(m.t, err)
	return client
}

func (m mock) app() *App {
	app, err := newApp(m, AppConfig{ID: 1, PrivateKey: testKey(), APIURL: api + "/"})
	require.NoError(m.t, err)
	return app
}

// installation returns a client whose tokens are "token-1", "token-2" and so on.
func (m mock) installation() (client *Client, mints *atomic.Int64) {
	mints = m.on("POST", mintURL, func(req *http.Request) (*http.Response, error) {
		return reply(201, fmt.Sprintf(`{"token": "token-%d", "expires_at": %q}`, mints.Load(), time.Now().Add(time.Hour).Format(time.RFC3339)))(req)
	})
	return m.app().Installation(7), mints
}

// reply answers with headers given as names and values in turn.
func reply(status int, body string, headers ...string) httpmock.Responder {
	return func(*http.Request) (*http.Response, error) {
		resp := httpmock.NewStringResponse(status, body)
		for i := 0; i < len(headers); i += 2 {
			resp.Header.Set(headers[i], headers[i+1])
		}
		return resp, nil
	}
}

// expect answers with then, if the request's body is the JSON wanted.
func (m mock) expect(want string, then httpmock.Responder) httpmock.Responder {
	return func(req *http.Request) (*http.Response, error) {
		got, err := io.ReadAll(req.Body)
		assert.NoError(m.t, err)
		assert.JSONEq(m.t, want, string(got))
		return then(req)
	}
}

func hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func toJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

var writer = reply(200, `{"permission": "write"}`)
