package setup

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"sallyport/config"
	"sallyport/examples"
	"sallyport/internal/gh"
	"sallyport/internal/secret"
)

// shutdownGrace lets the last page reach the browser, whose spare connections
// may keep a clean shutdown from ever coming.
const shutdownGrace = 2 * time.Second

// Options are the operator's choices. Those that the file holds may be empty.
type Options struct {
	File         string
	PublicURL    string
	GitHub       string // the site; github.com if empty
	Organization string // the Apps' owner; the person at the browser if empty
	NoAgentApp   bool
	Workflow     examples.Agent
	Listen       string // a loopback address for the browser

	Log io.Writer // takes the link to open, and progress
}

// Result is what is left for the operator to do.
type Result struct {
	PublicURL string
	Installs  []Install
	Workflow  string // the text of examples.WorkflowPath
}

// Install is the page that installs an App.
type Install struct {
	App App
	URL string
}

// session is one run of setup.
type session struct {
	Options
	addresses
	file   settingsFile
	wanted []App
	state  secret.Value // proves that a request comes from the link in the terminal
	origin string       // of our own pages
	done   chan struct{}

	mu         sync.Mutex
	registered map[App]gh.Registration
	unsaved    map[App]gh.Conversion // received, but the file would not take it
}

// Run registers the Apps that the settings lack, with a person at a browser.
// Whenever it ends, running it again goes on from there.
func Run(ctx context.Context, o Options) (Result, error) {
	s, err := resume(ctx, o)
	if err != nil {
		return Result{}, err
	}
	if s.next() == "" {
		return s.result()
	}
	listener, err := listen(o.Listen)
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = listener.Close() }()
	if err := s.prepare(); err != nil {
		return Result{}, err
	}
	if err := s.serve(ctx, listener); err != nil {
		return Result{}, err
	}
	return s.result()
}

var login = regexp.MustCompile(`^[\w-]*$`)

// resume checks the options against the settings, and asks GitHub about the
// Apps that those have. It writes nothing.
func resume(ctx context.Context, o Options) (*session, error) {
	s := &session{
		Options: o, file: settingsFile(o.File), wanted: []App{Gatekeeper, Agent}, done: make(chan struct{}),
		registered: map[App]gh.Registration{}, unsaved: map[App]gh.Conversion{},
	}
	if !login.MatchString(o.Organization) {
		return nil, errors.New("--org must be an organization's login, such as acme")
	}
	getenv, err := s.file.read()
	if err != nil {
		return nil, err
	}
	settings, err := config.ParseSettings(getenv)
	if err != nil {
		return nil, fmt.Errorf("correct these in %s or in the environment, then run setup again:\n%w", o.File, err)
	}
	if s.addresses, err = chooseAddresses(o, getenv); err != nil {
		return nil, err
	}
	if _, err := examples.Workflow(o.Workflow, s.public, string(Gatekeeper)); err != nil {
		return nil, err
	}
	if settings.GitHub != nil {
		if err := s.recall(ctx, *settings.GitHub); err != nil {
			return nil, err
		}
	}
	if _, has := s.registered[Agent]; o.NoAgentApp && !has {
		s.wanted = s.wanted[:1]
	}
	return s, nil
}

func (s *session) recall(ctx context.Context, github config.GitHub) error {
	for i, credentials := range []*config.App{&github.Gatekeeper, github.Agent} {
		if credentials == nil {
			continue
		}
		app := s.wanted[i]
		client, err := gh.NewApp(gh.AppConfig{ID: credentials.ID, PrivateKey: credentials.PrivateKey, APIURL: github.APIURL})
		if err != nil {
			return err
		}
		if s.registered[app], err = client.Registration(ctx); err != nil {
			return fmt.Errorf("%s has the %s App, but GitHub did not confirm it (%s): try again, or run `sallyport doctor`", s.File, app, gh.Reason(err))
		}
		fmt.Fprintf(s.Log, "The %s App, %s, is already in %s.\n", app, s.registered[app].Slug, s.File)
	}
	// A private App can be installed only on its owner, so both need the same one.
	owner := s.registered[Gatekeeper].Owner.Login
	if s.Organization != "" && !strings.EqualFold(s.Organization, owner) {
		return fmt.Errorf("--org is %s, but the gatekeeper App in %s belongs to %s: leave the flag out, or start afresh with another --env-file", s.Organization, s.File, owner)
	}
	s.Organization = organizationOf(s.registered[Gatekeeper])
	return nil
}

func listen(address string) (net.Listener, error) {
	if host, _, err := net.SplitHostPort(address); err != nil || !config.Loopback(host) {
		return nil, errors.New("--listen must be a loopback HOST:PORT; from another machine, forward that port with `ssh -L`")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port with --listen", err)
	}
	return listener, nil
}

// prepare writes all that does not come from GitHub.
func (s *session) prepare() error {
	getenv, err := s.file.read()
	if err != nil {
		return err
	}
	held := func(name, fallback string) setting {
		return setting{name, cmp.Or(strings.TrimSpace(getenv(name)), fallback)}
	}
	key := held("SALLYPORT_SECRET_KEY", secret.NewToken("").Reveal())
	settings := []setting{held("SALLYPORT_PUBLIC_URL", s.public), held("SALLYPORT_ADMIN_KEY", secret.NewToken("").Reveal()), key}
	if s.site != publicSite {
		settings = append(settings, held("GITHUB_WEB_URL", s.site), held("GITHUB_V3_API_URL", s.api))
	}
	// The state outlasts this process, so that an App which was created while
	// setup was stopped can still be collected.
	mac := hmac.New(sha256.New, []byte(key.value))
	mac.Write([]byte("setup " + s.public))
	s.state = secret.Value(hex.EncodeToString(mac.Sum(nil)[:16]))
	return s.file.add("Sallyport's settings. Keep this file private, and keep a copy.", settings)
}

func (s *session) serve(ctx context.Context, listener net.Listener) error {
	s.origin = "http://" + listener.Addr().String()
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	fmt.Fprintf(s.Log, "Open this in a browser that is signed in to %s:\n\n  %s\n\n", s.site, s.link())
	go func() { failed <- server.Serve(listener) }()

	var err error
	select {
	case <-s.done:
	case <-ctx.Done():
	case err = <-failed:
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(grace)
	defer func() { _ = server.Close() }()

	s.mu.Lock() // waits for a key that is on its way
	defer s.mu.Unlock()
	if app, stranded := s.unsaved[s.next()]; stranded {
		if err := s.save(s.next()); err != nil {
			return fmt.Errorf("the key of %s could not be saved: %w\nDelete that App at %s, then run setup again", app.Slug, err, SettingsURL(s.site, app.Registration))
		}
	}
	if s.next() != "" {
		return errors.Join(err, fmt.Errorf("stopped before the %s App was registered; run setup again to go on", s.next()))
	}
	return nil
}

func (s *session) link() string { return s.origin + "/?state=" + s.state.Reveal() }

// next returns the App to register now, or "" if there is none left.
func (s *session) next() App {
	for _, app := range s.wanted {
		if _, ok := s.registered[app]; !ok {
			return app
		}
	}
	return ""
}

// save moves an App's credentials from memory to the file.
func (s *session) save(app App) error {
	received := s.unsaved[app]
	if err := s.file.add(fmt.Sprintf("The %s App, %q.", app, received.Slug), app.credentials(received)); err != nil {
		return err
	}
	delete(s.unsaved, app)
	s.registered[app] = received.Registration
	fmt.Fprintf(s.Log, "Saved the %s App, %s, in %s.\n", app, received.Slug, s.File)
	if s.next() == "" {
		close(s.done)
	}
	return nil
}

func (s *session) result() (Result, error) {
	result := Result{PublicURL: s.public}
	for _, app := range s.wanted {
		result.Installs = append(result.Installs, Install{app, InstallURL(s.registered[app])})
	}
	var err error
	result.Workflow, err = examples.Workflow(s.Workflow, s.public, s.registered[Gatekeeper].Slug)
	return result, err
}
