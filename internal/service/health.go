package service

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"sallyport/internal/store"
)

const (
	probeTimeout = 3 * time.Second
	// Anyone can ask, so a good answer stands for this long.
	probeInterval = 250 * time.Millisecond
	// A full disk can take the probe's few bytes and still refuse an event.
	failureMemory = 5 * time.Second

	probed store.Mark = "readiness probed"
)

type health struct {
	db       *store.DB
	failedAt atomic.Int64 // when an event last could not be stored

	mu      sync.Mutex
	wroteAt time.Time
}

func (*health) alive(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

// ready says whether an event would be stored. It asks nothing of GitHub, whose
// outage is no reason to turn its webhooks away.
func (h *health) ready(w http.ResponseWriter, r *http.Request) {
	if time.Since(time.Unix(0, h.failedAt.Load())) < failureMemory {
		http.Error(w, "an event could not be stored", http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	written := make(chan error, 1) // a write that has begun outlives ctx
	go func() { written <- h.probe(ctx) }()
	var err error
	select {
	case err = <-written:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		zerolog.Ctx(ctx).Error().Err(err).Msg("the database takes no writes")
		http.Error(w, "the database takes no writes", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (h *health) probe(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.wroteAt) < probeInterval {
		return nil
	}
	err := h.db.SetMark(ctx, probed, store.Now())
	if err == nil {
		h.wroteAt = time.Now()
	}
	return err
}
