package audit

import (
	"context"
	"fmt"
	"iter"
	"math"
	"strconv"
	"time"

	"sallyport/internal/store"
)

// Filter selects records. Fields left at zero select everything.
type Filter struct {
	CompanyID string
	RunID     string
	Outcome   Outcome
	// ActionPrefix selects one action, or with a final dot a whole area.
	ActionPrefix   string
	Actor, Subject string
	Since          time.Time
}

func (f Filter) where(args *store.Args) string {
	where := ""
	if f.CompanyID != "" {
		where += ` AND company_id = ` + args.Add(name(f.CompanyID))
	}
	if f.RunID != "" {
		where += ` AND run_id <> '' AND run_id = ` + args.Add(name(f.RunID))
	}
	if f.Outcome != "" {
		where += ` AND outcome = ` + args.Add(f.Outcome)
	}
	if f.ActionPrefix != "" {
		where += ` AND substr(action, 1, ` + strconv.Itoa(len(f.ActionPrefix)) + `) = ` + args.Add(f.ActionPrefix)
	}
	if f.Actor != "" {
		where += ` AND actor = ` + args.Add(name(f.Actor))
	}
	if f.Subject != "" {
		where += ` AND subject = ` + args.Add(name(f.Subject))
	}
	if !f.Since.IsZero() {
		where += ` AND at >= ` + args.Add(store.At(f.Since))
	}
	return where
}

// List returns up to limit records, newest first, from before a sequence number
// or, for 0, from the end.
func List(ctx context.Context, q store.Querier, f Filter, before int64, limit int) ([]Record, error) {
	var records []Record
	for {
		found, err := Search(ctx, q, Query{Filter: f}, before, limit-len(records))
		if err != nil {
			return nil, err
		}
		if records, before = append(records, found.Records...), found.Next; before == 0 || len(records) == limit {
			return records, nil
		}
	}
}

// Each yields every selected record, oldest first, in constant memory.
func Each(ctx context.Context, q store.Querier, f Filter) iter.Seq2[Record, error] {
	const size = 1000
	return func(yield func(Record, error) bool) {
		for after := int64(math.MinInt64); ; {
			args := store.Args{after, size}
			query := `SELECT ` + columns + ` FROM audit_log WHERE seq > $1` + f.where(&args) + ` ORDER BY seq LIMIT $2`
			records, err := store.All(ctx, q, recordColumns, query, args...)
			if err != nil {
				yield(Record{}, fmt.Errorf("reading the audit log: %w", err))
				return
			}
			for _, r := range records {
				if !yield(r, nil) {
					return
				}
				after = r.Seq
			}
			if len(records) < size {
				return
			}
		}
	}
}
