package api

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"sallyport/internal/audit"
	"sallyport/internal/repos"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

const (
	readKeyPrefix = "spk_"
	maxKeyName    = 200
)

// readKey lets a bot read one repository's digests and runs. Only its hash is stored.
type readKey struct {
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	CreatedAt store.Time `json:"createdAt"`
	Key       string     `json:"key,omitempty"` // shown once
}

func (a *API) keyHolder(ctx context.Context, key secret.Value) (reader, error) {
	who, err := store.One(ctx, a.DB, func(who *reader) []any { return []any{&who.name, &who.repository} },
		`SELECT 'read key ' || id, repository_id FROM read_keys WHERE hash = $1`, key.Hash())
	if errors.Is(err, store.ErrNotFound) {
		err = errNoCredential
	}
	return who, err
}

// administered returns the repository in the path, for the operator alone.
func (a *API) administered(r *http.Request) (repos.Repository, error) {
	if !a.AdminKey.Matches(bearer(r)) {
		return repos.Repository{}, errNoCredential
	}
	return a.repository(r, reader{admin: true})
}

func (a *API) listReadKeys(w http.ResponseWriter, r *http.Request) error {
	repo, err := a.administered(r)
	if err != nil {
		return err
	}
	keys, err := store.All(r.Context(), a.DB, func(k *readKey) []any { return []any{&k.ID, &k.Name, &k.CreatedAt} },
		`SELECT id, name, created_at FROM read_keys WHERE repository_id = $1 ORDER BY created_at`, repo.ID)
	if err == nil {
		writeJSON(w, http.StatusOK, struct {
			Keys []readKey `json:"readKeys"`
		}{keys})
	}
	return err
}

func (a *API) createReadKey(w http.ResponseWriter, r *http.Request) error {
	repo, err := a.administered(r)
	if err != nil {
		return err
	}
	asked, err := readJSON[struct{ Name string }](w, r)
	if err != nil {
		return err
	}
	token := secret.NewToken(readKeyPrefix)
	key := readKey{ID: store.NewID(), Name: strings.TrimSpace(store.Text(asked.Name)), CreatedAt: store.Now(), Key: token.Reveal()}
	if key.Name == "" || len(key.Name) > maxKeyName {
		return refuse(http.StatusUnprocessableEntity, `the body must be {"name": "…"}, with a name of at most %d bytes`, maxKeyName)
	}
	err = a.changeKeys(r.Context(), repo, "created the read key "+key.ID,
		`INSERT INTO read_keys (id, repository_id, name, hash, created_at) VALUES ($1, $2, $3, $4, $5)`, key.ID, repo.ID, key.Name, token.Hash(), key.CreatedAt)
	if err == nil {
		writeJSON(w, http.StatusCreated, key)
	}
	return err
}

func (a *API) revokeReadKey(w http.ResponseWriter, r *http.Request) error {
	repo, err := a.administered(r)
	if err != nil {
		return err
	}
	id := store.Text(r.PathValue("id"))
	if err = a.changeKeys(r.Context(), repo, "revoked the read key "+id, `DELETE FROM read_keys WHERE id = $1 AND repository_id = $2`, id, repo.ID); err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (a *API) changeKeys(ctx context.Context, repo repos.Repository, reason, statement string, args ...any) error {
	return a.DB.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		if changed, err := store.Changed(tx.ExecContext(ctx, statement, args...)); err != nil {
			return err
		} else if !changed {
			return refuse(http.StatusNotFound, "the repository has no such read key")
		}
		return audit.Append(ctx, tx, repo.Entry(0, audit.Entry{Action: actionReadKey, Outcome: audit.Noted, Actor: "admin", Reason: reason}))
	})
}
