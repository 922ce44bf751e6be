package audit

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"sallyport/internal/store"
)

const (
	blockSize    = 256    // of audit_blocks
	searchEffort = 12_000 // the most records that one Search reads
	exportWindow = 2000
)

// Query is a Filter for people, who may see only some repositories.
type Query struct {
	Filter
	Repositories []int64   // if not nil, only records of these
	Until        time.Time // only records from before it
}

func (s Query) where(args *store.Args) string {
	where := s.Filter.where(args) + amongRepositories(args, s.Repositories)
	if action := s.action(); action != "" {
		where += ` AND action = ` + args.Add(action)
	}
	if !s.Until.IsZero() {
		where += ` AND at < ` + args.Add(store.At(s.Until))
	}
	return where
}

// action returns the one action that the query names, or "" for an area or none.
func (s Query) action() string {
	if strings.HasSuffix(s.ActionPrefix, ".") {
		return ""
	}
	return s.ActionPrefix
}

func amongRepositories(args *store.Args, ids []int64) string {
	if ids == nil {
		return ""
	}
	list := `NULL`
	for _, id := range ids {
		list += `, ` + args.Add(id)
	}
	return ` AND repository_id IN (` + list + `)`
}

// span is the sequence numbers strictly between two others.
type span struct{ after, before int64 }

func (s span) empty() bool { return s.before-s.after <= 1 }

func (s span) where(args *store.Args) string {
	return `seq > ` + args.Add(s.after) + ` AND seq < ` + args.Add(s.before)
}

// span returns where the records of the query's times can be.
func (s Query) span(ctx context.Context, q store.Querier) (span, error) {
	head, err := ReadHead(ctx, q)
	if err != nil || s.Since.IsZero() && s.Until.IsZero() {
		return span{0, head.Seq + 1}, err
	}
	// The records after the last whole block can have any time.
	tail := head.Seq - head.Seq%blockSize
	var first, last int64
	var tailIsEarly bool
	err = q.QueryRowContext(ctx, `SELECT
		(SELECT coalesce(min(last_seq), $1) FROM audit_blocks WHERE latest >= $2),
		(SELECT coalesce(max(last_seq), 0) FROM audit_blocks WHERE earliest < $3),
		EXISTS (SELECT 1 FROM (SELECT at FROM audit_log WHERE seq > $4 ORDER BY seq LIMIT $5) AS tail WHERE at < $3)`,
		tail+blockSize, s.Since.UnixMicro(), s.Until.UnixMicro(), tail, blockSize).Scan(&first, &last, &tailIsEarly)
	if s.Until.IsZero() || tailIsEarly {
		last = head.Seq
	}
	return span{first - blockSize, min(last, head.Seq) + 1}, err
}

// term is a part of a query that has an index of its own.
type term struct {
	column string
	values []any
}

// partialIndexes has the conditions that a query must repeat to use a column's index.
var partialIndexes = map[string]string{`run_id`: `run_id <> '' AND `, `repository_id`: `repository_id <> 0 AND `}

// terms returns a term without values if nothing can match.
func (s Query) terms(ctx context.Context, q store.Querier) (terms []term, err error) {
	for _, t := range [...]struct{ column, value string }{
		{`run_id`, s.RunID}, {`subject`, s.Subject}, {`actor`, s.Actor},
		{`outcome`, string(s.Outcome)}, {`company_id`, s.CompanyID}, {`action`, s.action()},
	} {
		if t.value != "" {
			terms = append(terms, term{t.column, []any{name(t.value)}})
		}
	}
	if s.ActionPrefix != s.action() {
		actions, err := Actions(ctx, q)
		if err != nil {
			return nil, err
		}
		t := term{column: `action`}
		for _, action := range actions {
			if strings.HasPrefix(string(action), s.ActionPrefix) {
				t.values = append(t.values, string(action))
			}
		}
		terms = append(terms, t)
	}
	if s.Repositories != nil {
		t := term{column: `repository_id`}
		for _, id := range s.Repositories {
			t.values = append(t.values, id)
		}
		terms = append(terms, t)
	}
	return terms, nil
}

// share is each value's part of size.
func (t term) share(size int) int { return size/len(t.values) + 1 }

// newest selects one value's records, newest first, in an order that only the
// term's index has. Given "=", PostgreSQL may walk the whole log instead.
func (t term) newest(value, before string) string {
	return fmt.Sprintf(`audit_log WHERE %[1]s %[2]s >= %[3]s AND (%[2]s, seq) < (%[3]s, %[4]s) ORDER BY %[2]s DESC, seq DESC`,
		partialIndexes[t.column], t.column, value, before)
}

// reach returns the newest part of within that has no more than about size of
// the term's records. It reads the term's index alone.
func (t term) reach(ctx context.Context, q store.Querier, within span, size int) (span, error) {
	var args store.Args
	before, offset := args.Add(within.before), args.Add(t.share(size))
	floors := make([]string, len(t.values))
	for i, value := range t.values {
		floors[i] = `SELECT (SELECT seq FROM ` + t.newest(args.Add(value), before) + ` LIMIT 1 OFFSET ` + offset + `) AS seq`
	}
	floor, err := store.One(ctx, q, store.Value[int64], `SELECT coalesce(max(seq), 0) FROM (`+strings.Join(floors, ` UNION ALL `)+`) AS floors`, args...)
	return span{max(floor, within.after), within.before}, err
}

// Page is what one Search found.
type Page struct {
	Records []Record
	// Next is where to go on from, or 0 if no older record can match. A page can
	// be short, or empty, and still have one.
	Next int64
}

// Search returns up to limit records, newest first, from before a sequence
// number or, for 0, from the end. Its work is bounded, whatever the query.
//
// An engine cannot know which of several terms is the rare one, and a wrong
// guess reads the whole log. So each step asks every term's index how far back
// a window of its records reaches, and reads the window that reaches furthest.
func Search(ctx context.Context, q store.Querier, s Query, before int64, limit int) (Page, error) {
	left, spanErr := s.span(ctx, q)
	terms, termsErr := s.terms(ctx, q)
	err := cmp.Or(spanErr, termsErr)
	if before != 0 {
		left.before = min(left.before, before)
	}
	if slices.ContainsFunc(terms, func(t term) bool { return t.values == nil }) {
		left = span{}
	}
	var page Page
	for size, spent := 4*limit, 0; err == nil && !left.empty(); size = min(4*size, searchEffort-spent) {
		var found []Record
		found, left, err = s.step(ctx, q, terms, left, size, limit+1-len(page.Records))
		if page.Records = append(page.Records, found...); len(page.Records) > limit {
			return Page{page.Records[:limit], page.Records[limit-1].Seq}, nil
		}
		if spent += size; err == nil && spent >= searchEffort && !left.empty() {
			return Page{page.Records, left.before}, nil
		}
	}
	if err != nil {
		return Page{}, fmt.Errorf("searching the audit log: %w", err)
	}
	return page, nil
}

// step reads one window from the new end of left, and returns what is left then.
func (s Query) step(ctx context.Context, q store.Querier, terms []term, left span, size, limit int) ([]Record, span, error) {
	window, best := span{max(left.after, left.before-int64(size)-1), left.before}, term{}
	for _, t := range terms {
		if window == left {
			break
		}
		reached, err := t.reach(ctx, q, left, size)
		if err != nil {
			return nil, left, err
		}
		if reached.after < window.after {
			window, best = reached, t
		}
	}
	var args store.Args
	// The inner LIMITs cut nothing of the window. They keep the other terms' indexes out of the plan.
	const fields = `SELECT seq, at, company_id, repository_id, run_id, action, outcome, actor, subject FROM `
	var candidates []string
	for _, value := range best.values {
		candidates = append(candidates, fields+`(`+fields+best.newest(args.Add(value), args.Add(window.before))+` LIMIT `+args.Add(best.share(size))+`) AS one`)
	}
	if candidates == nil {
		candidates = []string{fields + `audit_log WHERE ` + window.where(&args) + ` LIMIT ` + args.Add(size)}
	}
	records, err := store.All(ctx, q, recordColumns, `SELECT `+columns+` FROM audit_log WHERE seq IN (
		SELECT seq FROM (`+strings.Join(candidates, ` UNION ALL `)+`) AS candidates
		WHERE `+window.where(&args)+s.where(&args)+` ORDER BY seq DESC LIMIT `+args.Add(limit)+`
	) ORDER BY seq DESC`, args...)
	return records, span{left.after, window.after + 1}, err
}

// Export yields every selected record that the log holds when it starts, oldest
// first, in constant memory.
func Export(ctx context.Context, q store.Querier, s Query) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		left, err := s.span(ctx, q)
		for ; err == nil && !left.empty(); left.after += exportWindow {
			var args store.Args
			var records []Record
			window := span{left.after, min(left.after+exportWindow+1, left.before)}
			records, err = store.All(ctx, q, recordColumns, `SELECT `+columns+` FROM audit_log WHERE `+window.where(&args)+s.where(&args)+` ORDER BY seq`, args...)
			for _, r := range records {
				if !yield(r, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Record{}, fmt.Errorf("exporting the audit log: %w", err))
		}
	}
}

// OnThread returns the newest records about an issue or a pull request, under
// any name that its repository has had. A tool's name, which an agent chooses,
// does not put a record here.
func OnThread(ctx context.Context, q store.Querier, repository int64, number, limit int) ([]Record, error) {
	return store.All(ctx, q, recordColumns, `SELECT `+columns+` FROM audit_log
		WHERE subject LIKE '%#%' AND repository_id = $1 AND substr(subject, length(rtrim(subject, '0123456789'))) = $2
		AND action NOT LIKE 'tool.%' ORDER BY seq DESC LIMIT $3`, repository, fmt.Sprint("#", number), limit)
}

// Actions returns every action that the log has a record of, in order.
func Actions(ctx context.Context, q store.Querier) ([]Action, error) {
	return store.All(ctx, q, store.Value[Action], `WITH RECURSIVE seen (action) AS (
		SELECT min(action) FROM audit_log
		UNION ALL
		SELECT (SELECT min(action) FROM audit_log WHERE action > seen.action) FROM seen WHERE action IS NOT NULL
	) SELECT action FROM seen WHERE action IS NOT NULL`)
}
