package runs

import (
	"context"
	"strings"

	"sallyport/internal/store"
)

// Filter selects runs. Fields left at zero select everything.
type Filter struct {
	Repositories []int64 // if not nil, only runs in these
	Number       int
	State        State
	Before       int64 // the Next of the page before
}

// Page is some runs, newest first.
type Page struct {
	Runs []*Run
	Next int64 // 0 on the last page
}

// List returns a page of up to limit runs.
func List(ctx context.Context, q store.Querier, f Filter, limit int) (Page, error) {
	var args store.Args
	where := `TRUE`
	if f.Repositories != nil && len(f.Repositories) == 0 {
		return Page{}, nil
	}
	if f.Number != 0 {
		where += ` AND number = ` + args.Add(f.Number)
	}
	if f.State != "" {
		where += ` AND state = ` + args.Add(store.Text(string(f.State)))
	}
	if f.Before != 0 {
		where += ` AND seq < ` + args.Add(f.Before)
	}
	newest := ` ORDER BY seq DESC LIMIT ` + args.Add(limit+1)
	chosen := `SELECT seq FROM runs WHERE ` + where + newest
	if f.Repositories != nil { // a page of each, since with IN all their runs would be sorted
		each := make([]string, len(f.Repositories))
		for i, id := range f.Repositories {
			each[i] = `SELECT seq FROM (SELECT seq FROM runs WHERE repository_id = ` + args.Add(id) + ` AND ` + where + newest + `) AS one`
		}
		chosen = strings.Join(each, ` UNION ALL `) + newest
	}
	type row struct {
		seq int64
		run *Run
	}
	// The inner query reads an index only, so no document is loaded to be passed over.
	rows, err := store.All(ctx, q, func(r *row) []any { return []any{&r.seq, store.JSON(&r.run)} },
		`SELECT seq, document FROM runs WHERE seq IN (`+chosen+`) ORDER BY seq DESC`, args...)
	var page Page
	if len(rows) > limit {
		rows, page.Next = rows[:limit], rows[limit-1].seq
	}
	for _, r := range rows {
		page.Runs = append(page.Runs, r.run)
	}
	return page, err
}
