package gh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v66/github"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/palantir/go-githubapp/githubapp"

	"sallyport/internal/secret"
)

const (
	defaultMaxWait   = 5 * time.Second
	maxInstallations = 4096
)

// AppConfig describes a GitHub App.
type AppConfig struct {
	ID         int64
	PrivateKey secret.Value // PEM
	APIURL     string       // empty means github.com
	// Observe, if set, is told of every attempt, with status 0 if it got no answer.
	Observe func(status int, took time.Duration)
	// MaxWait is how long a request waits for a rate limit before it fails with
	// a *ThrottledError: five seconds if zero.
	MaxWait time.Duration
}

// App acts as a GitHub App, and hands out its installations' clients.
type App struct {
	base          *url.URL
	wire          wire
	maxWait       time.Duration
	cache         *cache
	creator       githubapp.ClientCreator
	self          *Client
	installations *lru.Cache[int64, *Client]
	identity      atomic.Pointer[Identity]
}

// NewApp checks the key and the URL. It sends nothing.
func NewApp(config AppConfig) (*App, error) { return newApp(pool(), config) }

func newApp(network http.RoundTripper, config AppConfig) (*App, error) {
	base, err := parseAPIURL(config.APIURL)
	if err != nil {
		return nil, err
	}
	app := &App{base: base, wire: wire{network, config.Observe}, maxWait: cmp.Or(config.MaxWait, defaultMaxWait), cache: newCache(cacheBytes)}
	app.creator = githubapp.NewClientCreator(base.String(), "", config.ID, []byte(config.PrivateKey.Reveal()), githubapp.WithTransport(mintGuard{app.wire}))
	signed := &credential{create: app.creator.NewAppClient}
	if _, _, err := signed.current(); err != nil {
		return nil, errors.New("the private key is not an RSA key in PEM form")
	}
	app.self = app.client(signed, 0)
	if app.installations, err = lru.New[int64, *Client](maxInstallations); err != nil {
		return nil, err
	}
	return app, nil
}

func (a *App) client(signed *credential, installation int64) *Client {
	return newClient(&transport{
		base: a.base, credential: signed, limits: newLimits(),
		cache: a.cache, installation: installation, timeout: defaultTimeout, patience: a.maxWait,
	})
}

// Installation returns the client of one installation. All callers get the
// same one, and so share its token and its limits.
func (a *App) Installation(id int64) *Client {
	if client, ok := a.installations.Get(id); ok {
		return client
	}
	create := func() (*github.Client, error) { return a.creator.NewInstallationClient(id) }
	client := a.client(&credential{create: create, renewable: true}, id)
	if earlier, ok, _ := a.installations.PeekOrAdd(id, client); ok {
		return earlier
	}
	return client
}

// InstallationFor returns the installation that covers repo, or ErrNotFound.
func (a *App) InstallationFor(ctx context.Context, repo Repo) (int64, error) {
	installation, err := get[struct {
		ID int64 `json:"id"`
	}](ctx, a.self, repo.path("/installation"))
	return installation.ID, err
}

// Identity is what GitHub knows an App as.
type Identity struct {
	ID          int64       `json:"id"`
	Slug        string      `json:"slug"`
	Login       string      `json:"login"` // of its bot: "slug[bot]"
	Permissions Permissions `json:"permissions"`
	Events      []string    `json:"events"`
}

// Identity asks GitHub until it has had an answer once.
func (a *App) Identity(ctx context.Context) (Identity, error) {
	if known := a.identity.Load(); known != nil {
		return *known, nil
	}
	identity, err := get[Identity](ctx, a.self, "app")
	if err != nil {
		return Identity{}, err
	}
	if identity.Slug == "" {
		return Identity{}, malformed("app")
	}
	identity.Login = identity.Slug + "[bot]"
	a.identity.Store(&identity)
	return identity, nil
}

// Delivery is one attempt at delivering a webhook. Attempts at the same event
// share a GUID.
type Delivery struct {
	ID             int64     `json:"id"`
	GUID           string    `json:"guid"`
	DeliveredAt    time.Time `json:"delivered_at"`
	Redelivery     bool      `json:"redelivery"`
	StatusCode     int       `json:"status_code"` // 0 if we gave no answer
	Event          string    `json:"event"`
	Action         string    `json:"action"`
	InstallationID int64     `json:"installation_id"`
	RepositoryID   int64     `json:"repository_id"`
}

// Deliveries yields the App's webhook deliveries, newest first, and reads only
// the pages that the caller gets to. An error is the last thing yielded.
func (a *App) Deliveries(ctx context.Context) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		const first = "app/hook/deliveries?per_page=100"
		for path := first; ; {
			var page []Delivery
			resp, data, err := a.self.do(ctx, http.MethodGet, path, nil)
			if err == nil {
				page, err = decode[[]Delivery](path, data)
			}
			if err != nil {
				yield(Delivery{}, err)
				return
			}
			for _, delivery := range page {
				if !yield(delivery, nil) {
					return
				}
			}
			next := first + "&cursor=" + url.QueryEscape(resp.Cursor)
			if resp.Cursor == "" || next == path {
				return
			}
			path = next
		}
	}
}

// Redeliver asks GitHub to send a delivery again.
func (a *App) Redeliver(ctx context.Context, id int64) error {
	return a.self.write(ctx, http.MethodPost, fmt.Sprintf("app/hook/deliveries/%d/attempts", id), nil)
}
