package store

import (
	"context"
	"slices"
	"sync"
)

// maxBatch keeps a statement with a row per item under both engines' limits on arguments.
const maxBatch = 256

// Batch shares one commit among callers that arrive while another is under
// way. A lone caller waits for nobody.
type Batch[T any] struct {
	db    *DB
	write func(context.Context, *Tx, []T) error

	mu      sync.Mutex
	waiting []*group[T] // oldest first; only the last still takes items
}

type group[T any] struct {
	items []T
	done  chan struct{}
	err   error
}

// NewBatch returns a batch that stores its items with write. They succeed or
// fail together, so write must not fail because of what one item holds.
func NewBatch[T any](db *DB, write func(context.Context, *Tx, []T) error) *Batch[T] {
	return &Batch[T]{db: db, write: write}
}

// Add returns once item is durable. If ctx ends first, it may still become so.
func (b *Batch[T]) Add(ctx context.Context, item T) error {
	b.mu.Lock()
	if n := len(b.waiting); n == 0 || len(b.waiting[n-1].items) == maxBatch {
		g := &group[T]{done: make(chan struct{})}
		b.waiting = append(b.waiting, g)
		go b.commit(context.WithoutCancel(ctx), g)
	}
	g := b.waiting[len(b.waiting)-1]
	g.items = append(g.items, item)
	b.mu.Unlock()

	select {
	case <-g.done:
		return g.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commit leaves the group open until the transaction has begun: the wait for
// the writer is what gathers the batch.
func (b *Batch[T]) commit(ctx context.Context, g *group[T]) {
	defer close(g.done)
	defer b.seal(g)
	g.err = b.db.Write(ctx, func(ctx context.Context, tx *Tx) error {
		b.seal(g)
		return b.write(ctx, tx, g.items)
	})
}

func (b *Batch[T]) seal(g *group[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(other *group[T]) bool { return other == g })
}
