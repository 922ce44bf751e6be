package repos

import (
	"context"
	"math"
	"slices"
	"time"

	"sallyport/digest"
	"sallyport/internal/store"
	"sallyport/trust"
)

// Part is a text that can be edited: a comment in one of a thread's lists, or
// one of the two below.
type Part struct {
	Source digest.Source `json:"source"`
	ID     int64         `json:"id"`
}

// The thread's own texts.
var (
	Title = Part{Source: "title"}
	Body  = Part{Source: "body"}
)

// NoteEdit records who edited a text, unless a later edit is known already.
func NoteEdit(ctx context.Context, tx *store.Tx, repository int64, number int, part Part, editor trust.Account, at time.Time) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO edits (repository_id, number, part, part_id, at, editor) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (repository_id, number, part, part_id) DO UPDATE SET at = $5, editor = $6 WHERE edits.at <= $5`,
		repository, number, string(part.Source), part.ID, at.Unix(), store.JSON(&editor))
	return err
}

// Editors maps each edited text of a thread to its last editor.
type Editors map[Part]*trust.Account

// LastEditors returns a thread's editors.
func LastEditors(ctx context.Context, q store.Querier, repository int64, number int) (Editors, error) {
	type edit struct {
		part   Part
		editor trust.Account
	}
	edits, err := store.All(ctx, q, func(e *edit) []any { return []any{&e.part.Source, &e.part.ID, store.JSON(&e.editor)} },
		`SELECT part, part_id, editor FROM edits WHERE repository_id = $1 AND number = $2`, repository, number)
	editors := make(Editors, len(edits))
	for _, e := range edits {
		editors[e.part] = &e.editor
	}
	return editors, err
}

// Of returns a comment's last editor, or nil.
func (e Editors) Of(source digest.Source, id int64) *trust.Account { return e[Part{source, id}] }

// Push is a move of a pull request's head.
type Push struct {
	Before, SHA string
	Pusher      trust.Account
}

// NotePush records a push.
func NotePush(ctx context.Context, tx *store.Tx, repository int64, number int, push Push, at time.Time) error {
	_, err := tx.ExecContext(ctx,
		`INSERT INTO pushes (repository_id, number, at, before_sha, sha, pusher) VALUES ($1, $2, $3, $4, $5, $6)`,
		repository, number, at.Unix(), push.Before, push.SHA, store.JSON(&push.Pusher))
	return err
}

// Pushes is a pull request's history, oldest first.
type Pushes []Push

// PushesTo returns the pushes to a pull request.
func PushesTo(ctx context.Context, q store.Querier, repository int64, number int) (Pushes, error) {
	return store.All(ctx, q, func(p *Push) []any { return []any{&p.Before, &p.SHA, store.JSON(&p.Pusher)} },
		`SELECT before_sha, sha, pusher FROM pushes WHERE repository_id = $1 AND number = $2 ORDER BY at, id`, repository, number)
}

// Behind reports whether head, as the API gives it, lags what webhooks have
// told: it is not the head that an event named, nor one pushed since.
// Without such an event, it lags if the latest push moved away from it.
func (p Pushes) Behind(head, named string) bool {
	if head == named {
		return false
	}
	if named == "" {
		if len(p) == 0 || p[len(p)-1].Before != head || p[len(p)-1].SHA == head {
			return false
		}
		// Pushes within one second can be stored out of order.
		left := p[len(p)-1].SHA
		return !slices.ContainsFunc(p, func(push Push) bool { return push.Before == left })
	}
	reached := map[string]bool{named: true}
	for grew := true; grew; {
		grew = false
		for _, push := range p {
			if reached[push.Before] && !reached[push.SHA] {
				reached[push.SHA], grew = true, true
			}
		}
	}
	return !reached[head]
}

// Pushers returns everyone seen to push to a pull request, or to another from
// which it took a commit: opening a second pull request does not launder a
// branch. A push that came only after this one had the commit does not count,
// or anyone could taint a pull request by pushing its head to their own.
func Pushers(ctx context.Context, q store.Querier, repository int64, number int, head string) ([]trust.Account, error) {
	// A commit that was never pushed here was here when the thread's first event arrived.
	const earlier = `JOIN pushes AS shared ON shared.repository_id = $1 AND shared.sha = had.sha AND shared.number <> $2 AND shared.at <= had.since
		JOIN pushes AS earlier ON earlier.repository_id = $1 AND earlier.number = shared.number AND earlier.at <= shared.at`
	return store.All(ctx, q, func(a *trust.Account) []any { return []any{store.JSON(a)} }, `
		WITH RECURSIVE own AS (SELECT * FROM pushes WHERE repository_id = $1 AND number = $2),
		had (sha, since) AS (
			SELECT sha, min(at) FROM own GROUP BY sha
			UNION
			SELECT sha, coalesce((SELECT min(received_at) / 1000000 FROM events WHERE repository_id = $1 AND number = $2), $4)
			FROM (SELECT CAST($3 AS TEXT) AS sha UNION SELECT before_sha FROM own) AS seen WHERE sha NOT IN (SELECT sha FROM own)
			UNION
			SELECT earlier.before_sha, earlier.at FROM had `+earlier+`)
		SELECT pusher FROM own
		UNION
		SELECT earlier.pusher FROM had `+earlier+`
		ORDER BY 1`, repository, number, head, int64(math.MaxInt64))
}
