package gh

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	perPage      = 100
	maxPages     = 1000
	maxListBytes = 512 << 20
	maxPasses    = 5
	maxLookahead = 8
)

// listing reads one paginated list whole.
//
// It asks for pages by number, so no URL from an answer is ever requested. A
// row that is deleted meanwhile shifts the rest, and one of those could fall
// between two pages. So once the end is reached, every page before it is read
// again, and the list counts only if they all still hold the same rows.
type listing[T any, K comparable] struct {
	client *Client
	path   string
	key    func(T) K
	rows   func(path string, data []byte) ([]T, error) // nil for a plain array
	onPage func([]T)                                   // may be nil; is called concurrently
}

type page[T any] struct {
	rows []T
	sum  [sha256.Size]byte
	next bool // the Link header names a next page
	last int  // and the last one, if it is not 0
}

// more does not rely on Link alone: after a 304, that may be as old as the
// cached page, which stays the same when a new one begins behind it.
func (p page[T]) more() bool { return len(p.rows) >= perPage || p.next && len(p.rows) > 0 }

func (l listing[T, K]) all(ctx context.Context) ([]T, error) {
	for range maxPasses {
		pages, err := l.pass(ctx)
		if err != nil {
			return nil, err
		}
		settled, err := l.unchanged(ctx, pages[:len(pages)-1])
		if err != nil {
			return nil, err
		}
		if settled {
			return l.join(pages), nil
		}
	}
	return nil, fmt.Errorf("%s: %w", l.path, errUnsettled)
}

// pass reads up to the first page that has none after it, as many at a time as
// are known or likely to exist.
func (l listing[T, K]) pass(ctx context.Context) ([]page[T], error) {
	var pages []page[T]
	var size atomic.Int64
	for through := 1; through <= maxPages; {
		from := len(pages)
		pages = append(pages, make([]page[T], through-from)...)
		err := each(ctx, from, through, func(ctx context.Context, i int) error {
			p, data, err := l.fetch(ctx, i)
			if err != nil {
				return err
			}
			if size.Add(int64(len(data))) > maxListBytes {
				return fmt.Errorf("%s: %w", l.path, errTooLarge)
			}
			if p.rows, err = l.decode(data); err == nil && l.onPage != nil {
				l.onPage(p.rows)
			}
			pages[i] = p
			return err
		})
		if err != nil {
			return nil, err
		}
		if end := slices.IndexFunc(pages, func(p page[T]) bool { return !p.more() }); end >= 0 {
			return pages[:end+1], nil
		}
		switch tail := pages[through-1]; {
		case tail.last > through:
			through = tail.last
		case tail.next:
			through += min(through, maxLookahead)
		default:
			through++
		}
	}
	return nil, fmt.Errorf("%s: %w", l.path, errTooLarge)
}

// unchanged reports whether the pages still hold the same rows. An edit to a
// row, or a reaction, moves nothing and so does not count.
func (l listing[T, K]) unchanged(ctx context.Context, pages []page[T]) (bool, error) {
	var moved atomic.Bool
	err := each(ctx, 0, len(pages), func(ctx context.Context, i int) error {
		again, data, err := l.fetch(ctx, i)
		if err != nil || again.sum == pages[i].sum {
			return err
		}
		rows, err := l.decode(data)
		if !slices.EqualFunc(rows, pages[i].rows, func(a, b T) bool { return l.key(a) == l.key(b) }) {
			moved.Store(true)
		}
		return err
	})
	return !moved.Load(), err
}

// join drops the second copy of a row that was seen on two pages.
func (l listing[T, K]) join(pages []page[T]) []T {
	var none K
	rows := make([]T, 0, len(pages)*len(pages[0].rows))
	seen := make(map[K]bool, cap(rows))
	for _, p := range pages {
		for _, row := range p.rows {
			if key := l.key(row); key == none || !seen[key] {
				seen[key] = true
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// fetch requests the page at index i, and leaves its rows undecoded.
func (l listing[T, K]) fetch(ctx context.Context, i int) (page[T], []byte, error) {
	separator := "?"
	if strings.Contains(l.path, "?") {
		separator = "&"
	}
	resp, data, err := l.client.do(ctx, http.MethodGet, fmt.Sprintf("%s%sper_page=%d&page=%d", l.path, separator, perPage, i+1), nil)
	if err != nil {
		return page[T]{}, nil, err
	}
	return page[T]{sum: sha256.Sum256(data), next: resp.NextPage != 0, last: resp.LastPage}, data, nil
}

func (l listing[T, K]) decode(data []byte) ([]T, error) {
	if l.rows != nil {
		return l.rows(l.path, data)
	}
	return decode[[]T](l.path, data)
}

// each calls do for from ≤ i < to, concurrently, and stops at the first error.
func each(ctx context.Context, from, to int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxInFlight)
	for i := from; i < to; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func convert[From, To any](rows []From, one func(From) To) []To {
	converted := make([]To, len(rows))
	for i, row := range rows {
		converted[i] = one(row)
	}
	return converted
}
