package jobs

import (
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/riverqueue/river"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
)

// An installation's jobs go to the default queue while they arrive no faster
// than people work. The excess goes to a second queue with few workers, where a
// flood delays nobody but other floods.
const (
	crowdedQueue = "crowded"
	laneRate     = 2 // jobs a second
	laneBurst    = 40
	lanesKept    = 20_000
)

// Lane says on whose behalf a job is added. Strangers have an allowance of
// their own, and come last among the crowded.
type Lane struct {
	Installation int64
	Stranger     bool
	Cause        trace.SpanContext // the request that the job's trace continues
}

type laneKey struct {
	installation int64
	stranger     bool
}

type lanes struct {
	mu         sync.Mutex
	allowances *simplelru.LRU[laneKey, *rate.Limiter]
}

func newLanes() *lanes {
	allowances, _ := simplelru.NewLRU[laneKey, *rate.Limiter](lanesKept, nil) // fails only for a size below 1
	return &lanes{allowances: allowances}
}

// parentQueue is the context key of the queue that the running job came from.
type parentQueue struct{}

// place picks a job's queue and priority. Work that finishes what was begun
// comes before work that begins more.
func (l *lanes) place(ctx context.Context, lane Lane) river.InsertOpts {
	if lane.Installation == 0 {
		queue, _ := ctx.Value(parentQueue{}).(string)
		return river.InsertOpts{Queue: queue, Priority: 1}
	}
	opts := river.InsertOpts{Priority: 2}
	if lane.Stranger {
		opts.Priority = 3
	}
	if !l.allowance(laneKey{lane.Installation, lane.Stranger}).Allow() {
		opts.Queue = crowdedQueue
	}
	return opts
}

func (l *lanes) allowance(key laneKey) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	limiter, ok := l.allowances.Get(key)
	if !ok {
		limiter = rate.NewLimiter(laneRate, laneBurst)
		l.allowances.Add(key, limiter)
	}
	return limiter
}
