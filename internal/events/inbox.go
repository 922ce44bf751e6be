package events

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"sallyport/internal/jobs"
	"sallyport/internal/repos"
	"sallyport/internal/store"
)

// Work is the job that acts on a stored event.
type Work struct {
	EventID int64 `json:"eventId"`
}

// Kind implements river.JobArgs.
func (Work) Kind() string { return "event" }

// Stored is an event that waits to be acted on.
type Stored struct {
	Event
	ID         int64
	ReceivedAt store.Time // when GitHub first sent it, if we had to ask for it again
	Stranger   bool       // its sender is a person never seen to have write access
}

// Inbox stores events with their jobs.
type Inbox struct {
	queue *jobs.Queue
	batch *store.Batch[arrival]
}

type arrival struct {
	*Event
	key, guid, content string
	cause              trace.SpanContext
}

// NewInbox returns an inbox that groups concurrent arrivals into one commit.
func NewInbox(db *store.DB, queue *jobs.Queue) *Inbox {
	inbox := &Inbox{queue: queue}
	inbox.batch = store.NewBatch(db, inbox.write)
	return inbox
}

// Put returns once the event and its job are durable, or are found to be so
// already. guid is the delivery's header, and body is what was signed.
func (in *Inbox) Put(ctx context.Context, e *Event, guid string, body []byte) error {
	content, err := json.Marshal(e, lenient)
	if err != nil {
		return err
	}
	return in.batch.Add(ctx, arrival{e, key(e, body), store.Text(guid), string(content), trace.SpanContextFromContext(ctx)})
}

// key recognises a duplicate by signed content alone. A text is known by its
// id and words, so that it fires once however the payload around it differs.
func key(e *Event, body []byte) string {
	if e.Text != nil {
		body = fmt.Appendf(nil, "%d %d %v %d %d %q", e.Repository.ID, e.Number, e.Text.React, e.Text.ID, e.Sender.ID, e.Text.Body)
	}
	sum := sha256.Sum256(body)
	return base64.RawStdEncoding.EncodeToString(sum[:20])
}

func (in *Inbox) write(ctx context.Context, tx *store.Tx, arrivals []arrival) error {
	var work []jobs.Job
	for some := range slices.Chunk(arrivals, tx.RowsPerStatement()) {
		more, err := insert(ctx, tx, some)
		if err != nil {
			return err
		}
		work = append(work, more...)
	}
	return in.queue.Add(ctx, tx, work...)
}

// insert stores the arrivals that are new, and returns their jobs.
func insert(ctx context.Context, tx *store.Tx, arrivals []arrival) ([]jobs.Job, error) {
	strangers, err := findStrangers(ctx, tx, arrivals)
	if err != nil {
		return nil, err
	}
	sent, err := firstSent(ctx, tx, arrivals)
	if err != nil {
		return nil, err
	}
	var args store.Args
	rows, byKey, now := make([]string, 0, len(arrivals)), make(map[string]arrival, len(arrivals)), store.Now()
	for _, a := range arrivals {
		if _, twice := byKey[a.key]; twice {
			continue
		}
		byKey[a.key] = a
		at, redelivered := sent[a.guid]
		if !redelivered {
			at = now
		}
		rows = append(rows, "("+args.Add(a.key, at, a.Repository.ID, a.Number, a.Sender.ID, strangers[a.sender()], !a.needsJob(), a.content)+")")
	}
	type row struct {
		id  int64
		key string
	}
	added, err := store.All(ctx, tx, func(r *row) []any { return []any{&r.id, &r.key} }, `
		INSERT INTO events (key, received_at, repository_id, number, sender_id, stranger, done, content)
		VALUES `+strings.Join(rows, ", ")+` ON CONFLICT (key) DO NOTHING RETURNING id, key`, args...)
	if err != nil {
		return nil, fmt.Errorf("storing events: %w", err)
	}
	var work []jobs.Job
	for _, r := range added {
		a := byKey[r.key]
		if err := a.noteHistory(ctx, tx); err != nil {
			return nil, err
		}
		if a.needsJob() {
			work = append(work, jobs.Job{Args: Work{r.id}, Lane: jobs.Lane{Installation: a.Repository.Installation, Stranger: strangers[a.sender()], Cause: a.cause}})
		}
	}
	return work, nil
}

func (e *Event) needsJob() bool {
	return e.Kind != CommentEdited && e.Repository.Installation != 0 && (e.Kind != ThreadEdited || e.PullRequest)
}

// noteHistory records pushers and editors on arrival, so that every decision
// made after the acknowledgement knows of them, whatever order jobs run in.
func (e *Event) noteHistory(ctx context.Context, tx *store.Tx) error {
	for _, part := range e.Edited {
		if err := repos.NoteEdit(ctx, tx, e.Repository.ID, e.Number, part, e.Sender, e.At); err != nil {
			return err
		}
	}
	if !e.Pushed {
		return nil
	}
	return repos.NotePush(ctx, tx, e.Repository.ID, e.Number, repos.Push{Before: store.Text(e.BeforeSHA), SHA: e.SHA, Pusher: e.Sender}, e.At)
}

type sender struct{ installation, account int64 }

func (e *Event) sender() sender { return sender{e.Repository.Installation, e.Sender.ID} }

func findStrangers(ctx context.Context, tx *store.Tx, arrivals []arrival) (map[sender]bool, error) {
	strangers := map[sender]bool{}
	var args store.Args
	var pairs []string
	for _, a := range arrivals {
		if s := a.sender(); !a.Sender.IsBot() && !strangers[s] {
			strangers[s] = true
			pairs = append(pairs, "installation_id = "+args.Add(s.installation)+" AND account_id = "+args.Add(s.account))
		}
	}
	if len(pairs) == 0 {
		return strangers, nil
	}
	writers, err := store.All(ctx, tx, func(s *sender) []any { return []any{&s.installation, &s.account} },
		`SELECT installation_id, account_id FROM writers WHERE `+strings.Join(pairs, " OR "), args...)
	for _, s := range writers {
		delete(strangers, s)
	}
	return strangers, err
}

// firstSent returns when the redelivered among arrivals were first sent. The
// header that it goes by is unsigned, but can only make an event older.
func firstSent(ctx context.Context, tx *store.Tx, arrivals []arrival) (map[string]store.Time, error) {
	var args store.Args
	marks := make([]string, len(arrivals))
	for i, a := range arrivals {
		marks[i] = args.Add(a.guid)
	}
	missed, err := store.All(ctx, tx, missedColumns, selectMissed+`WHERE guid IN (`+strings.Join(marks, ", ")+`)`, args...)
	sent := make(map[string]store.Time, len(missed))
	for _, m := range missed {
		sent[m.GUID] = m.SentAt
	}
	return sent, err
}

// Age returns how long ago the event was first sent.
func (s *Stored) Age() time.Duration { return time.Since(s.ReceivedAt.Time) }
