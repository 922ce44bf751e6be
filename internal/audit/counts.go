package audit

import (
	"context"
	"time"

	"sallyport/internal/store"
)

// Span is a length of time by which decisions are counted. Days are those of UTC.
type Span time.Duration

// The spans.
const (
	Hour = Span(time.Hour)
	Day  = Span(24 * time.Hour)
)

// Count is how many decisions had one outcome within one span.
type Count struct {
	Start   store.Time
	Outcome Outcome
	N       int64
}

// Counts returns the decisions, which are the records that are not merely
// Noted, from the start of a span on: of the given repositories, or all for nil.
func Counts(ctx context.Context, q store.Querier, span Span, since time.Time, repositories []int64) ([]Count, error) {
	args := store.Args{time.Duration(span).Microseconds(), store.At(since), blockSize}
	among := amongRepositories(&args, repositories)
	return store.All(ctx, q, func(c *Count) []any { return []any{&c.Start, &c.Outcome, &c.N} }, `
		SELECT start, outcome, CAST(sum(n) AS BIGINT) FROM (
			SELECT start, outcome, sum(n) AS n FROM audit_counts WHERE span = $1 AND start >= $2`+among+` GROUP BY start, outcome
			UNION ALL
			SELECT at - at % $1, outcome, 1 FROM (
				SELECT at, outcome, repository_id FROM audit_log
				WHERE seq > (SELECT seq - seq % $3 FROM audit_head) ORDER BY seq LIMIT $3
			) AS tail WHERE outcome <> 'noted' AND at >= $2`+among+`
		) AS parts GROUP BY start, outcome ORDER BY start, outcome`, args...)
}
