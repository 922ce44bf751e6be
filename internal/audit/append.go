package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sallyport/internal/store"
)

// maxName is in characters. PostgreSQL refuses to index much more than four
// times as many bytes, and one caller's entry must not fail those beside it.
const maxName = 500

// name makes a text fit for an indexed column.
func name(text string) string {
	if text = store.Text(text); len(text) > maxName && utf8.RuneCountInString(text) > maxName {
		return fmt.Sprintf("%.*s…", maxName-1, text)
	}
	return text
}

// Append records entries in the transaction that acts on them, so that neither
// happens without the other.
func Append(ctx context.Context, tx *store.Tx, entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	head, err := ReadHead(ctx, tx)
	if err != nil {
		return err
	}
	now := store.Now()
	for some := range slices.Chunk(entries, tx.RowsPerStatement()) {
		var args store.Args
		rows := make([]string, len(some))
		for i, e := range some {
			e.CompanyID, e.RunID, e.Actor, e.Subject = name(e.CompanyID), name(e.RunID), name(e.Actor), name(e.Subject)
			e.Reason, e.Details = store.Text(e.Reason), []byte(store.Text(string(e.Details)))
			r := Record{Seq: head.Seq + 1, At: now, Entry: e}
			head = Head{r.Seq, r.link(head.Hash)}
			rows[i] = "(" + args.Add(r.Seq, r.At, e.CompanyID, e.RepositoryID, e.RunID, string(e.Action), string(e.Outcome),
				e.Actor, e.Subject, e.Reason, string(e.Details), head.Hash) + ")"
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO audit_log (`+columns+`) VALUES `+strings.Join(rows, ", "), args...); err != nil {
			return fmt.Errorf("appending to the audit log: %w", err)
		}
	}
	if _, err := tx.ExecContext(ctx, `UPDATE audit_head SET seq = $1, hash = $2`, head.Seq, head.Hash); err != nil {
		return fmt.Errorf("appending to the audit log: %w", err)
	}
	return nil
}

// ReadHead returns the newest record's place in the chain.
func ReadHead(ctx context.Context, q store.Querier) (Head, error) {
	head, err := store.One(ctx, q, func(h *Head) []any { return []any{&h.Seq, &h.Hash} }, `SELECT seq, hash FROM audit_head`)
	if err != nil {
		return Head{}, fmt.Errorf("reading the audit log's head: %w", err)
	}
	return head, nil
}

// Log records decisions that change nothing else in the database.
type Log struct{ batch *store.Batch[Entry] }

// NewLog returns a log that groups concurrent entries into one commit.
func NewLog(db *store.DB) *Log {
	return &Log{store.NewBatch(db, func(ctx context.Context, tx *store.Tx, entries []Entry) error {
		return Append(ctx, tx, entries...)
	})}
}

// Record returns once the entry is durable.
func (l *Log) Record(ctx context.Context, e Entry) error { return l.batch.Add(ctx, e) }
