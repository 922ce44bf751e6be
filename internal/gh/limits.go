package gh

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// GitHub's secondary limits, and our margin inside them.
const (
	maxInFlight     = 32
	pointsPerWindow = 900
	writePoints     = 5
	window          = time.Minute + time.Second // GitHub counts from arrival, we from departure
)

// longWait is how long one request of a patient caller may be held back.
const longWait = 5 * time.Minute

type patientKey struct{}

// Patient returns a context whose requests each wait up to five minutes for a
// rate limit, instead of failing with a *ThrottledError. Work that needs more
// than one minute's worth of requests cannot finish without it.
func Patient(ctx context.Context) context.Context {
	return context.WithValue(ctx, patientKey{}, true)
}

// limits is what all requests on one token share.
type limits struct {
	slots  chan struct{}
	onWait func(time.Duration) // may be nil

	mu        sync.Mutex
	blocked   time.Time              // GitHub said to send nothing before this
	held      time.Time              // the end of the latest wait, for GitHub's sake or our own pace
	strikes   int                    // throttled answers in a row that named no time
	spent     map[string][]time.Time // by endpoint, one entry per point, oldest first
	sweep     *time.Timer
	limit     int
	remaining int
	reset     time.Time
}

func newLimits() *limits {
	return &limits{slots: make(chan struct{}, maxInFlight), spent: map[string][]time.Time{}}
}

// enter returns once the request may be sent; leave must follow. It takes what
// it waits for a rate limit out of patience, and fails at once if that is too
// little. Nobody holds a slot while waiting, so other endpoints go on.
func (l *limits) enter(ctx context.Context, endpoint string, points int, patience *time.Duration) error {
	for {
		select {
		case l.slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		until, news := l.spend(endpoint, points)
		if until.IsZero() {
			return nil
		}
		l.leave()
		wait := time.Until(until)
		deadline, bounded := ctx.Deadline()
		if *patience -= wait; *patience < 0 || bounded && deadline.Before(until) {
			return &ThrottledError{until}
		}
		if news && l.onWait != nil {
			l.onWait(wait)
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func (l *limits) leave() { <-l.slots }

// spend books the points, or says when to ask again and whether that is
// notably later than any wait before it.
func (l *limits) spend(endpoint string, points int) (until time.Time, news bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.expire(now)
	switch over := len(l.spent[endpoint]) + points - pointsPerWindow; {
	case now.Before(l.blocked):
		until = l.blocked
	case over > 0:
		until = l.spent[endpoint][over-1].Add(window)
	default:
		for range points {
			l.spent[endpoint] = append(l.spent[endpoint], now)
		}
		l.expireLater()
		return time.Time{}, false
	}
	news = until.Sub(later(l.held, now)) > time.Second/2
	l.held = later(l.held, until)
	return until, news
}

func (l *limits) expire(now time.Time) {
	for name, times := range l.spent {
		for len(times) > 0 && now.Sub(times[0]) >= window {
			times = times[1:]
		}
		if l.spent[name] = times; len(times) == 0 {
			delete(l.spent, name)
		}
	}
}

// expireLater frees the points of a token that goes quiet, as most of thousands do.
func (l *limits) expireLater() {
	if l.sweep != nil {
		l.sweep.Reset(window)
		return
	}
	l.sweep = time.AfterFunc(window, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.expire(time.Now())
	})
}

// note records the primary limit, if the answer states it.
func (l *limits) note(header http.Header) {
	limit, hasLimit := headerInt(header, "X-RateLimit-Limit")
	remaining, hasRemaining := headerInt(header, "X-RateLimit-Remaining")
	seconds, _ := headerInt(header, "X-RateLimit-Reset")
	if !hasLimit || !hasRemaining {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit, l.remaining, l.reset = int(limit), int(remaining), time.Unix(seconds, 0)
}

// obey reports whether the answer is throttling, and if so holds back every
// request on the token for as long as it says.
func (l *limits) obey(a answer) (until time.Time, isThrottled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	fresh := !now.Before(l.blocked) // else the request was in flight when the block began
	if !throttled(a) {
		if fresh {
			l.strikes = 0
		}
		return time.Time{}, false
	}
	wait, named := namedWait(a.header, now)
	if !named && fresh {
		wait = time.Minute << min(l.strikes, 4)
		l.strikes++
	}
	l.blocked = later(l.blocked, now.Add(wait))
	return l.blocked, true
}

func throttled(a answer) bool {
	if a.status != http.StatusForbidden {
		return a.status == http.StatusTooManyRequests
	}
	message := strings.ToLower(messageOf(a))
	return a.header.Get("Retry-After") != "" || a.header.Get("X-RateLimit-Remaining") == "0" ||
		strings.Contains(message, "rate limit") || strings.Contains(message, "abuse detection")
}

// namedWait reads the wait from a throttled answer. Instants are measured
// against GitHub's clock, since ours may be off.
func namedWait(header http.Header, now time.Time) (time.Duration, bool) {
	const day = 24 * 60 * 60
	if seconds, ok := headerInt(header, "Retry-After"); ok {
		return time.Duration(min(seconds, day)) * time.Second, true
	}
	end, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		reset, ok := headerInt(header, "X-RateLimit-Reset")
		if !ok || header.Get("X-RateLimit-Remaining") != "0" {
			return 0, false
		}
		end = time.Unix(reset, 0)
	}
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	return min(max(end.Sub(now), time.Second), day*time.Second), true
}

func headerInt(header http.Header, name string) (int64, bool) {
	n, err := strconv.ParseInt(header.Get(name), 10, 64)
	return n, err == nil && n >= 0
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
