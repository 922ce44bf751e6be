package status

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-github/v66/github"

	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/repos"
	"sallyport/internal/store"
	"sallyport/trust"
)

const actionPosted audit.Action = "status.posted"

// Publisher posts statuses as the gatekeeper App.
type Publisher struct {
	DB         *store.DB
	Gatekeeper *gh.App
}

// ledger is what we know of a status on GitHub.
type ledger struct {
	posted      string // its fingerprint, or "" if it is not ours
	inDoubt     bool   // a post was begun, and its answer never stored
	overwritten bool
}

func readLedger(ctx context.Context, q store.Querier, key Key) (ledger, error) {
	l, err := store.One(ctx, q, func(l *ledger) []any { return []any{&l.posted, &l.inDoubt, &l.overwritten} },
		`SELECT posted, in_doubt, overwritten FROM statuses WHERE repository_id = $1 AND sha = $2 AND context = $3`,
		key.Repository, key.SHA, string(key.Context))
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return l, err
}

// Publish posts a commit's stored verdict, unless GitHub shows it already.
func (p Publisher) Publish(ctx context.Context, key Key) error {
	unlock, err := p.DB.Lock(ctx, fmt.Sprint("status/", key))
	if err != nil {
		return err
	}
	defer unlock()

	verdicts, err := store.All(ctx, p.DB, verdictColumns, selectVerdicts, key.Repository, key.SHA, string(key.Context))
	if err != nil || len(verdicts) == 0 {
		return err
	}
	v := worst(verdicts)
	known, err := readLedger(ctx, p.DB, key)
	if err != nil || !known.inDoubt && known.posted == fingerprint(v.State, v.Description) {
		return err
	}
	repo, err := repos.Get(ctx, p.DB, key.Repository)
	if err != nil {
		return err
	}
	if !known.inDoubt || !p.shows(ctx, repo, key, v) {
		if err := p.post(ctx, repo, key, v); err != nil {
			return fmt.Errorf("posting %s on %s: %w", key.Context, key.SHA, err)
		}
	}
	return p.DB.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		// A forgery noted meanwhile has cleared in_doubt. It may lie on top of this post.
		_, err := tx.ExecContext(ctx, `UPDATE statuses SET posted = $4, in_doubt = FALSE
			WHERE repository_id = $1 AND sha = $2 AND context = $3 AND in_doubt`,
			key.Repository, key.SHA, string(key.Context), fingerprint(v.State, v.Description))
		if err != nil {
			return err
		}
		return audit.Append(ctx, tx, repo.Entry(v.Number, audit.Entry{
			RunID: v.RunID, Action: actionPosted, Outcome: audit.Noted, Actor: "sallyport",
			Reason: fmt.Sprintf("%s is %s on %.12s: %s", key.Context, v.State, key.SHA, v.Description),
		}))
	})
}

func (p Publisher) post(ctx context.Context, repo repos.Repository, key Key, v Verdict) error {
	err := p.DB.Exec(ctx, `
		INSERT INTO statuses (repository_id, sha, context, in_doubt) VALUES ($1, $2, $3, TRUE)
		ON CONFLICT (repository_id, sha, context) DO UPDATE SET in_doubt = TRUE`, key.Repository, key.SHA, string(key.Context))
	if err != nil {
		return err
	}
	posted := &github.RepoStatus{Context: new(string(key.Context)), State: new(string(v.State)), Description: &v.Description}
	if v.URL != "" {
		posted.TargetURL = &v.URL
	}
	_, _, err = p.Gatekeeper.Installation(repo.Installation).REST().Repositories.CreateStatus(ctx, repo.Owner, repo.Name, key.SHA, posted)
	return err
}

// shows reports whether GitHub is certain to show v, from us. In doubt, a
// status posted twice does less harm than one not posted.
func (p Publisher) shows(ctx context.Context, repo repos.Repository, key Key, v Verdict) bool {
	self, err := p.Gatekeeper.Identity(ctx)
	if err != nil {
		return false
	}
	statuses, _ := p.Gatekeeper.Installation(repo.Installation).Statuses(ctx, repo.Repo, key.SHA)
	i := slices.IndexFunc(statuses, func(s gh.Status) bool { c, _ := Ours(s.Context); return c == key.Context })
	return i >= 0 && trust.Allowlist{self.Login}.Has(statuses[i].Creator) &&
		State(statuses[i].State) == v.State && statuses[i].Description == v.Description
}
