// Package service puts Sallyport's parts together, and runs them.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/palantir/go-githubapp/githubapp"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"sallyport/config"
	"sallyport/gateway"
	"sallyport/handlers"
	"sallyport/internal/api"
	"sallyport/internal/audit"
	"sallyport/internal/console"
	"sallyport/internal/gh"
	"sallyport/internal/jobs"
	"sallyport/internal/runs"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

const (
	drainTime     = 20 * time.Second
	sweepInterval = 2 * time.Second
)

// Service is one replica.
type Service struct {
	URL     string // the public one
	DB      *store.DB
	Gateway *gateway.Gateway

	settings config.Settings
	log      zerolog.Logger
	listener net.Listener
	mux      *http.ServeMux
	queue    *jobs.Queue
	metrics  *metrics
	health   *health
	console  *console.Console
	closers  []func() error
}

// Open takes the address and the database, and sends nothing to GitHub. The
// caller must Run the service, which releases them.
func Open(ctx context.Context, settings config.Settings, version string, log zerolog.Logger) (*Service, error) {
	s := &Service{settings: settings, log: log, mux: http.NewServeMux()}
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(err, s.close())
	}
	if err := s.wire(version); err != nil {
		return nil, errors.Join(err, s.close())
	}
	debug.FreeOSMemory() // migrations and schemas leave garbage that an idle process would keep for minutes
	return s, nil
}

func (s *Service) open(ctx context.Context) (err error) {
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.settings.Listen); err != nil {
		return fmt.Errorf("SALLYPORT_LISTEN: %w", err)
	}
	s.closers = append(s.closers, func() error { _ = s.listener.Close(); return nil }) // Serve may have
	s.URL = cmp.Or(s.settings.PublicURL, "http://"+s.listener.Addr().String())

	if s.DB, err = store.Open(ctx, s.settings.Database); err != nil {
		return fmt.Errorf("SALLYPORT_DATABASE: %w", err)
	}
	s.closers = append(s.closers, s.DB.Close)
	release, err := s.DB.Monopolize()
	if err != nil {
		return fmt.Errorf("SALLYPORT_DATABASE: %w", err)
	}
	s.closers = append(s.closers, release)
	if s.queue, err = jobs.New(ctx, s.DB, s.log); err != nil {
		return err
	}
	s.closers = append(s.closers, func() error { s.queue.Close(); return nil })
	return nil
}

func (s *Service) close() (err error) {
	for _, release := range slices.Backward(s.closers) {
		err = errors.Join(err, release())
	}
	return err
}

func (s *Service) wire(version string) (err error) {
	s.metrics, s.health = newMetrics(s.DB, s.queue, version), &health{db: s.DB}
	s.queue.Observe = s.metrics.job
	s.mux.HandleFunc("GET /healthz", s.health.alive)
	s.mux.HandleFunc("GET /readyz", s.health.ready)
	s.mux.Handle("GET /metrics", s.metrics.handler())

	tools := gateway.Options{
		DB: s.DB, Audit: audit.NewLog(s.DB), AdminKey: s.settings.AdminKey,
		PublicURL: s.URL, Version: version, Logger: s.log, Metrics: s.metrics.registry,
	}
	if s.settings.SecretKey != "" {
		if tools.Box, err = s.box(s.settings.SecretKey); err != nil {
			return err
		}
	}
	github, err := s.apps()
	if err != nil {
		return err
	}
	if github != nil {
		agents := api.New(api.Options{
			DB: s.DB, Audit: tools.Audit, Queue: s.queue, Settings: github.Settings, PublicURL: s.URL,
			AdminKey: s.settings.AdminKey, Gatekeeper: github.Gatekeeper, Tokens: github.Tokens,
		})
		agents.Register(s.mux)
		tools.Runs, tools.Builtins = agents, agents.Builtins()
	}
	if s.Gateway, err = gateway.New(tools); err != nil {
		return err
	}
	s.Gateway.Register(s.mux)
	pages := console.Options{DB: s.DB, Gateway: s.Gateway, AdminKey: s.settings.AdminKey, GitHub: s.settings.GitHub, PublicURL: s.URL, Version: version}
	if github != nil {
		github.Gateway, pages.Gatekeeper = s.Gateway, github.Gatekeeper
		s.mux.Handle(webhookRoute, handlers.New(*github).Webhook())
	}
	s.console = console.New(pages)
	s.console.Register(s.mux)
	jobs.Handle(s.queue, s.prune)
	s.queue.Every(pruneInterval, pruneJob{})
	return nil
}

const webhookRoute = "POST " + githubapp.DefaultWebhookRoute

// box seals with key, and also opens what the previous secret key sealed.
func (s *Service) box(key secret.Value) (*secret.Box, error) {
	if previous := s.settings.PreviousSecretKey; previous != "" {
		return secret.NewBox(key, previous)
	}
	return secret.NewBox(key)
}

// apps returns the handlers' parts, but for the gateway. It returns nil without GitHub.
func (s *Service) apps() (o *handlers.Options, err error) {
	settings := s.settings.GitHub
	if settings == nil {
		return nil, err
	}
	app := func(a config.App) (*gh.App, error) {
		return gh.NewApp(gh.AppConfig{ID: a.ID, PrivateKey: a.PrivateKey, APIURL: settings.APIURL, Observe: s.metrics.github})
	}
	o = &handlers.Options{DB: s.DB, Queue: s.queue, Settings: *settings, PublicURL: s.URL, Tokens: runs.Tokens{DB: s.DB}}
	if o.Gatekeeper, err = app(settings.Gatekeeper); err != nil || settings.Agent == nil {
		return o, err
	}
	if o.Agent, err = app(*settings.Agent); err != nil {
		return nil, err
	}
	// Whoever has the App's key can mint tokens anyway, so it will do to seal them.
	o.Tokens.Agent = o.Agent
	o.Tokens.Box, err = s.box(cmp.Or(s.settings.SecretKey, settings.Agent.PrivateKey))
	return o, err
}

// Run serves until ctx ends, and then lets requests and jobs finish.
func (s *Service) Run(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.observed(s.mux),
		BaseContext:       func(net.Listener) context.Context { return s.log.WithContext(context.WithoutCancel(ctx)) },
		ErrorLog:          standardLogger(s.log),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute, // a push extends its own
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	group, ctx := errgroup.WithContext(s.log.WithContext(ctx))
	group.Go(func() error {
		if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error { return s.queue.Run(ctx) })
	group.Go(func() error { s.sweep(ctx); return nil })
	group.Go(func() error { s.Gateway.Run(ctx); return nil })
	group.Go(func() error {
		<-ctx.Done()
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
		defer cancel()
		if server.Shutdown(draining) != nil {
			return server.Close()
		}
		return nil
	})
	s.log.Info().Str("listen", s.listener.Addr().String()).Str("url", s.URL).Str("database", string(s.DB.Engine())).
		Bool("github", s.settings.GitHub != nil).Msg("serving")
	return errors.Join(group.Wait(), s.close())
}

func (s *Service) sweep(ctx context.Context) {
	for ticks := time.Tick(sweepInterval); ctx.Err() == nil; {
		if err := s.Gateway.Maintain(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg("could not sweep the gateway's requests")
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}
