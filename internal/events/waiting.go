package events

import (
	"context"
	"time"

	"sallyport/internal/store"
)

const selectWaiting = `SELECT id, received_at, stranger, content FROM events WHERE NOT done AND `

func columns(s *Stored) []any { return []any{&s.ID, &s.ReceivedAt, &s.Stranger, store.JSON(&s.Event)} }

// Waiting returns an event, or store.ErrNotFound if it has been acted on.
func Waiting(ctx context.Context, q store.Querier, id int64) (Stored, error) {
	return store.One(ctx, q, columns, selectWaiting+`id = $1`, id)
}

// Newest returns a repository's latest event, of those whose content is kept.
func Newest(ctx context.Context, q store.Querier, repository int64) (Event, error) {
	return store.One(ctx, q, func(e *Event) []any { return []any{store.JSON(e)} },
		`SELECT content FROM events WHERE repository_id = $1 AND content IS NOT NULL ORDER BY received_at DESC, id DESC LIMIT 1`, repository)
}

// crowd is how many strangers' events on one thread make a flood.
const crowd = 5

// Next returns the event to act on for the sake of e: e itself, or one that has
// to come before it. It returns store.ErrNotFound once e has been acted on.
//
// A thread's events are taken in order of arrival, strangers' too, since a writer
// who speaks for the first time looks like one. But in a flood, or once they are
// rationed, nobody waits for a stranger but that stranger.
func Next(ctx context.Context, q store.Querier, e Stored, rationed bool) (Stored, error) {
	const earlier = `SELECT id FROM events WHERE NOT done AND repository_id = $1 AND number = $2 AND id <= $3 AND `
	if _, err := store.One(ctx, q, store.Value[int], `SELECT 1 FROM events WHERE NOT done AND id = $1`, e.ID); err != nil {
		return Stored{}, err
	}
	strangers, err := store.All(ctx, q, store.Value[int64], earlier+`stranger = TRUE LIMIT $4`, e.Repository.ID, e.Number, e.ID, crowd)
	if err != nil {
		return Stored{}, err
	}
	return store.One(ctx, q, columns, selectWaiting+`id = (SELECT min(id) FROM (
		SELECT * FROM (`+earlier+`stranger = FALSE ORDER BY id LIMIT 1) AS known UNION ALL
		SELECT * FROM (`+earlier+`stranger = TRUE AND ($4 OR sender_id = $5) ORDER BY id LIMIT 1) AS unknown) AS firsts)`,
		e.Repository.ID, e.Number, e.ID, !rationed && len(strangers) < crowd, e.Sender.ID)
}

// Finish marks an event as acted on, and reports false if it was already.
func Finish(ctx context.Context, tx *store.Tx, id int64) (bool, error) {
	return store.Changed(tx.ExecContext(ctx, `UPDATE events SET done = TRUE WHERE NOT done AND id = $1`, id))
}

// Missed is a delivery that GitHub failed to make, and that we have asked for again.
type Missed struct {
	GUID            string
	SentAt, AskedAt store.Time
	Asks            int
}

const selectMissed = `SELECT guid, sent_at, asked_at, asks FROM missed_deliveries `

func missedColumns(m *Missed) []any { return []any{&m.GUID, &m.SentAt, &m.AskedAt, &m.Asks} }

// GetMissed returns what NoteMissed stored, or store.ErrNotFound.
func GetMissed(ctx context.Context, q store.Querier, guid string) (Missed, error) {
	return store.One(ctx, q, missedColumns, selectMissed+`WHERE guid = $1`, guid)
}

// NoteMissed must come before the request for a redelivery, so that the event
// is known to be old when it arrives.
func NoteMissed(ctx context.Context, db *store.DB, guid string, sentAt store.Time) error {
	return db.Exec(ctx, `
		INSERT INTO missed_deliveries (guid, sent_at, asked_at, asks) VALUES ($1, $2, $3, 1)
		ON CONFLICT (guid) DO UPDATE SET asked_at = $3, asks = missed_deliveries.asks + 1`, guid, sentAt, store.Now())
}

// LongestWait returns how long ago the oldest waiting event was first sent,
// leaving out strangers', which are made to wait.
func LongestWait(ctx context.Context, q store.Querier) (time.Duration, error) {
	oldest, err := store.One(ctx, q, store.Value[store.Time], `SELECT min(received_at) FROM events WHERE NOT done AND NOT stranger`)
	if oldest.IsZero() {
		return 0, err
	}
	return time.Since(oldest.Time), err
}
