package setup

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/examples"
	"sallyport/internal/ghsim"
)

const publicURL = "https://sallyport.example.org"

// scene is an operator with a simulated GitHub Enterprise and no settings.
type scene struct {
	*testing.T
	hub     *ghsim.Server
	options Options
}

func newScene(t *testing.T) *scene {
	hub := ghsim.New(ghsim.Options{Enterprise: true})
	t.Cleanup(hub.Close)
	hub.Organization("acme")
	return &scene{t, hub, Options{
		File: filepath.Join(t.TempDir(), "sallyport.env"), PublicURL: publicURL, GitHub: hub.WebURL,
		Organization: "acme", Workflow: examples.CLI, Listen: "127.0.0.1:0", Log: io.Discard,
	}}
}

func (s *scene) text() string {
	data, err := os.ReadFile(s.options.File)
	require.NoError(s, err)
	return string(data)
}

func (s *scene) write(text string) {
	require.NoError(s, os.WriteFile(s.options.File, []byte(text), 0o644))
}

// settings reads the file as the service does.
func (s *scene) settings() config.Settings {
	getenv, err := config.Environment(s.options.File)
	require.NoError(s, err)
	settings, err := config.ParseSettings(getenv)
	require.NoError(s, err)
	return settings
}

// running is a Run in the background, and its terminal.
type running struct {
	link   string
	links  chan string
	log    strings.Builder // read it only after wait
	cancel context.CancelFunc
	wait   func() (Result, error)
}

var printedLink = regexp.MustCompile(`http://\S+\?state=\w+`)

func (r *running) Write(p []byte) (int, error) {
	if link := printedLink.Find(p); link != nil {
		r.links <- string(link)
	}
	return r.log.Write(p)
}

func (s *scene) start() *running {
	ctx, cancel := context.WithTimeout(s.Context(), 5*time.Minute)
	r, options := &running{links: make(chan string, 1), cancel: cancel}, s.options
	options.Log = r
	r.wait = sync.OnceValues(func() (Result, error) { defer close(r.links); return Run(ctx, options) })
	go func() { _, _ = r.wait() }()
	s.Cleanup(func() { _ = r.interrupt() })
	if r.link = <-r.links; r.link == "" {
		_, err := r.wait()
		s.Fatalf("setup printed no link: %v", err)
	}
	return r
}

func (r *running) interrupt() error {
	r.cancel()
	_, err := r.wait()
	return err
}

var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (s *scene) get(address string) (status int, page string) {
	response, err := client.Get(address)
	require.NoError(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return response.StatusCode, string(body)
}

var manifestForm = regexp.MustCompile(`(?s)action="(.*?)".*name="manifest" value="(.*?)"`)

// create presses GitHub's button for the App that setup offers now, and returns
// the callback that GitHub sends the browser to. An empty name keeps setup's.
func (s *scene) create(r *running, name string) (callback string) {
	_, page := s.get(r.link)
	form := manifestForm.FindStringSubmatch(page)
	require.NotNil(s, form, page)
	response, err := client.PostForm(html.UnescapeString(form[1]), url.Values{
		"manifest": {html.UnescapeString(form[2])}, "name": {name}, "choice": {"create"},
	})
	require.NoError(s, err)
	defer response.Body.Close()
	require.Equal(s, http.StatusFound, response.StatusCode)
	return response.Header.Get("Location")
}

func (s *scene) follow(callback string, want int) (page string) {
	s.Helper()
	status, page := s.get(callback)
	require.Equal(s, want, status, page)
	return page
}

func (s *scene) register(r *running) (page string) { return s.follow(s.create(r, ""), http.StatusOK) }

func (s *scene) complete() Result {
	r := s.start()
	s.register(r)
	s.register(r)
	result, err := r.wait()
	require.NoError(s, err)
	return result
}
