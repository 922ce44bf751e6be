package ghsim_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-github/v66/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

const owner, name, repoPath = "acme", "widgets", "/repos/acme/widgets"

// scene is a repository with an App on it, whose webhooks go-github checks and parses.
type scene struct {
	*testing.T
	hub                  *ghsim.Server
	maintainer, stranger *ghsim.Account
	repo                 *ghsim.Repo
	app                  *ghsim.App
	installation         *ghsim.Installation
	token                string
	api                  *github.Client

	mu     sync.Mutex
	events []any
}

func newScene(t *testing.T, options ghsim.Options, config ghsim.RepoConfig) *scene {
	s := &scene{T: t, hub: ghsim.New(options)}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the simulator is closing
		}
		assert.NoError(t, github.ValidateSignature(r.Header.Get(github.SHA256SignatureHeader), body, []byte("secret")))
		event, err := github.ParseWebHook(github.WebHookType(r), body)
		assert.NoError(t, err)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, event)
	}))
	t.Cleanup(receiver.Close)
	t.Cleanup(s.hub.Close)

	config.Name = name
	s.maintainer, s.stranger = s.hub.User("maintainer"), s.hub.User("stranger")
	s.repo = s.hub.Organization(owner).NewRepo(config)
	s.repo.Grant(s.maintainer, ghsim.Write)
	s.app = s.hub.NewApp(ghsim.AppConfig{Slug: "gate", WebhookURL: receiver.URL, WebhookSecret: "secret"})
	s.installation = s.app.Install(s.repo.Owner, ghsim.InstallConfig{})
	s.token = s.installation.Token(nil)
	s.api = s.client(s.token)
	return s
}

func usualScene(t *testing.T) *scene { return newScene(t, ghsim.Options{}, ghsim.RepoConfig{}) }

func (s *scene) client(token string) *github.Client {
	client := github.NewClient(nil)
	if token != "" {
		client = client.WithAuthToken(token)
	}
	client.BaseURL, _ = url.Parse(s.hub.APIURL + "/")
	return client
}

type answer struct {
	status int // 0 if there was none
	header http.Header
	body   string
}

// ask sends "METHOD /path", or "METHOD URL", and follows no redirect.
func (s *scene) ask(token, line, body string, headers ...string) answer {
	method, target, _ := strings.Cut(line, " ")
	if strings.HasPrefix(target, "/") {
		target = s.hub.APIURL + target
	}
	request, err := http.NewRequestWithContext(s.Context(), method, target, strings.NewReader(body))
	require.NoError(s, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return answer{}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (s *scene) wait(done func() bool) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	require.NoError(s, s.hub.Wait(ctx, done))
}

// received returns the events of one type that the App has had.
func received[T any](s *scene) (events []*T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range s.events {
		if e, ok := event.(*T); ok {
			events = append(events, e)
		}
	}
	return events
}

func names(deliveries []ghsim.Delivery) (list []string) {
	for _, d := range deliveries {
		list = append(list, strings.TrimSpace(d.Event+" "+d.Action))
	}
	return list
}
