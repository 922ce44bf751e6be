package ghsim

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Options choose the kind of GitHub. The zero value is github.com.
type Options struct {
	Enterprise    bool          // one host, with the API under /api/v3 and no rate limits
	NoLastLink    bool          // Link headers have no rel="last"
	NoRunDetails  bool          // a dispatch never names its workflow run
	TokenLifetime time.Duration // of installation tokens; an hour by default
}

// Server is one simulated GitHub.
type Server struct {
	APIURL string // with no trailing slash, like the other two
	WebURL string
	Issuer string // of Actions' OIDC tokens

	options    Options
	servers    []*http.Server
	transport  *http.Transport
	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	offset     atomic.Int64 // how far the clock was advanced
	captureMu  sync.Mutex

	// mu guards all that follows, and everything reachable from it. Unexported
	// methods expect it to be held unless they say otherwise.
	mu        sync.Mutex
	changed   chan struct{} // nil while nobody waits
	lastID    int64
	dir       string // holds the git repositories; made on first use
	accounts  map[string]*Account
	repos     map[string]*Repo // by lower-case full name, former names included
	reposByID map[int64]*Repo
	apps      []*App
	installs  map[int64]*Installation
	tokens    map[string]*Token
	minted    []*Token
	codes     map[string]grant
	reactions map[int64][]Reaction    // by the id of what was reacted to
	runs      map[string]*WorkflowRun // by OIDC request token

	outbox     outbox
	silence    int
	captured   *[]Delivery
	onDispatch func(WorkflowRun)

	latency  time.Duration
	faults   []*activeFault
	limits   Limits
	budgets  map[int64]*budget
	requests Requests
}

// New starts a simulated GitHub on loopback.
func New(options Options) *Server {
	s := &Server{
		options:   options,
		transport: &http.Transport{MaxIdleConnsPerHost: 128},
		lastID:    1000,
		accounts:  map[string]*Account{},
		repos:     map[string]*Repo{},
		reposByID: map[int64]*Repo{},
		installs:  map[int64]*Installation{},
		tokens:    map[string]*Token{},
		codes:     map[string]grant{},
		reactions: map[int64][]Reaction{},
		runs:      map[string]*WorkflowRun{},
		budgets:   map[int64]*budget{},
	}
	s.life, s.stop = context.WithCancel(context.Background())

	web := listen()
	s.WebURL = "http://" + web.Addr().String()
	s.Issuer = s.WebURL + issuerPath
	if options.Enterprise {
		s.APIURL = s.WebURL + enterprisePrefix
		mux := http.NewServeMux()
		mux.Handle(enterprisePrefix+"/", http.StripPrefix(enterprisePrefix, http.HandlerFunc(s.serveAPI)))
		mux.HandleFunc("/", s.serveWeb)
		s.start(web, mux)
		return s
	}
	api := listen()
	s.APIURL = "http://" + api.Addr().String()
	s.limits = GitHubLimits()
	s.start(web, http.HandlerFunc(s.serveWeb))
	s.start(api, http.HandlerFunc(s.serveAPI))
	return s
}

const enterprisePrefix = "/api/v3"

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func (s *Server) start(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	s.servers = append(s.servers, server)
	go func() { _ = server.Serve(listener) }()
}

// Close stops the server, abandons webhooks in flight, waits for OnDispatch
// hooks to return, and removes the git repositories.
func (s *Server) Close() {
	// Stopping under the lock means that no background work starts after this.
	s.update(s.stop)
	for _, server := range s.servers {
		_ = server.Close()
	}
	s.background.Wait()
	s.transport.CloseIdleConnections()
	s.update(func() { _ = os.RemoveAll(s.dir) })
}

// Now is the simulated time, which stamps what people write and expires tokens,
// codes and rate limits. JWTs, which clients date by their own clocks, are
// checked and issued by the real time.
func (s *Server) Now() time.Time { return time.Now().Add(time.Duration(s.offset.Load())) }

// Advance moves the simulated time. A negative step lets a story write in the past.
func (s *Server) Advance(step time.Duration) { s.offset.Add(int64(step)) }

func (s *Server) stamp() time.Time { return s.Now().UTC().Truncate(time.Second) }

// Wait returns once done is true, or fails when ctx ends. It asks again whenever
// anything happens here, and now and then besides, so done may also look at
// things outside the simulator.
func (s *Server) Wait(ctx context.Context, done func() bool) error {
	tick := time.NewTicker(25 * time.Millisecond)
	defer tick.Stop()
	for {
		changed := view(s, func() chan struct{} {
			if s.changed == nil {
				s.changed = make(chan struct{})
			}
			return s.changed
		})
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-tick.C:
		case <-ctx.Done():
			return fmt.Errorf("waiting on the simulated GitHub: %w", ctx.Err())
		}
	}
}

// view takes the lock and reads.
func view[T any](s *Server, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

// update takes the lock, makes a change that causes no webhook, and wakes waiters.
func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// id returns the id that a story chose, or else a new one.
func (s *Server) id(chosen int64) int64 {
	if chosen != 0 {
		return chosen
	}
	s.lastID++
	return s.lastID
}
