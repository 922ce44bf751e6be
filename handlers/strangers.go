package handlers

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"sallyport/internal/jobs"
	"sallyport/internal/repos"
)

// Anyone can comment on a public repository, and each command costs a probe.
// So people never seen to have access share a fifth of the installation's
// hourly limit, well inside the limit per minute, and never its last quarter:
// GitHub counts that, so it holds across replicas and restarts.
const (
	strangersDivisor   = 5
	strangersPerMinute = 200
	reserveDivisor     = 4
	usualLimit         = 5000
	sharesKept         = 20_000
	// A stranger's event that has waited this long is dropped, on the record.
	strangersPatience = 24 * time.Hour
	// How often a flooded repository's collaborators are listed, to find the
	// writers among those who wait.
	listingInterval = 5 * time.Minute
)

var errCrowdedOut = errors.New("strangers kept their share of the rate limit used up for a day")

// window counts uses until a moment, and then starts again.
type window struct {
	ends time.Time
	used int
}

func (w *window) full(now time.Time, length time.Duration, most int) bool {
	if !now.Before(w.ends) {
		*w = window{ends: now.Add(length)}
	}
	return w.used >= most
}

// share is what strangers have used of one installation's rate limit.
type share struct{ hour, minute window }

// take uses one probe, or returns when to ask again.
func (s *share) take(now time.Time, limit, remaining int, reset time.Time) (wait time.Time) {
	switch {
	case limit > 0 && remaining <= limit/reserveDivisor && now.Before(reset):
		return reset
	case s.hour.full(now, time.Hour, max(cmp.Or(limit, usualLimit)/strangersDivisor, 1)):
		return s.hour.ends
	case s.minute.full(now, time.Minute, strangersPerMinute):
		return s.minute.ends
	}
	s.hour.used++
	s.minute.used++
	return time.Time{}
}

type shares struct {
	mu             sync.Mutex
	byInstallation *simplelru.LRU[int64, *share]
	listed         *simplelru.LRU[int64, time.Time] // by repository
}

func newShares() *shares {
	s := &shares{}
	s.byInstallation, _ = simplelru.NewLRU[int64, *share](sharesKept, nil) // fails only for a size below 1
	s.listed, _ = simplelru.NewLRU[int64, time.Time](sharesKept, nil)
	return s
}

func (s *shares) take(t *task) (wait time.Time, list bool) {
	limit, remaining, reset := t.client.Limit()
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	used, ok := s.byInstallation.Get(t.repo.Installation)
	if !ok {
		used = &share{}
		s.byInstallation.Add(t.repo.Installation, used)
	}
	wait = used.take(now, limit, remaining, reset)
	if last, _ := s.listed.Get(t.repo.ID); !wait.IsZero() && now.Sub(last) > listingInterval {
		s.listed.Add(t.repo.ID, now)
		list = true
	}
	return wait, list
}

// ration lets the event's sender be probed, or postpones the job. It reports
// whether the sender is, for all we know, a stranger.
func (t *task) ration(ctx context.Context) (stranger bool, err error) {
	if !t.event.Stranger || t.event.Sender.Deleted() {
		return t.event.Stranger, nil
	}
	if seen, err := repos.SeenWriter(ctx, t.DB, t.repo.Installation, t.event.Sender.ID); err != nil || seen {
		return false, err
	}
	wait, list := t.strangers.take(t)
	if wait.IsZero() {
		return true, nil
	}
	if list {
		if err := t.noteWriters(ctx); err != nil {
			return true, err
		}
		wait = time.Now()
	}
	if t.event.Age() > strangersPatience {
		return true, errCrowdedOut
	}
	// A later listing may show the sender to be a writer; and a flood should not
	// come back all at once.
	latest := time.Now().Add(listingInterval + t.event.Age())
	if wait.After(latest) {
		wait = latest
	}
	return true, jobs.Later{At: wait.Add(rand.N(max(time.Until(wait)/4, time.Millisecond)))}
}

// noteWriters lets a maintainer who first speaks during a flood skip it. The
// list can leave writers out, and it admits nobody: they are probed as ever.
func (t *task) noteWriters(ctx context.Context) error {
	writers, _ := t.client.Writers(ctx, t.repo.Repo) // without it they only wait longer
	return t.write(ctx, func(c *change) {
		for _, writer := range writers {
			c.ok(repos.NoteWriter(c.ctx, c.tx, t.repo.Installation, writer.ID))
		}
	})
}
