package gh

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"sallyport/internal/secret"
)

// Permissions maps GitHub's names of permissions, such as "contents", to
// "read", "write" or "admin".
type Permissions map[string]string

// within reports whether p grants nothing beyond asked. GitHub adds read access
// to metadata to every token.
func (p Permissions) within(asked Permissions) bool {
	for name, level := range p {
		implied := level == "read" && (name == "metadata" || asked[name] == "write")
		if level != asked[name] && !implied {
			return false
		}
	}
	return true
}

// Token is an installation token.
type Token struct {
	Value     secret.Value
	ExpiresAt time.Time
}

type tokenRequest struct {
	RepositoryIDs []int64     `json:"repository_ids,omitempty"`
	Repositories  []string    `json:"repositories,omitempty"`
	Permissions   Permissions `json:"permissions"`
}

type grant struct {
	Token        secret.Value     `json:"token"`
	ExpiresAt    time.Time        `json:"expires_at"`
	Permissions  Permissions      `json:"permissions"`
	Selection    string           `json:"repository_selection"`
	Repositories []repositoryJSON `json:"repositories"`
}

// Mint returns a token for repo alone, with no more than the given permissions.
// A token that GitHub made wider, or whose scope cannot be told, is revoked.
func (a *App) Mint(ctx context.Context, repo Repo, permissions Permissions) (Token, error) {
	if len(permissions) == 0 {
		return Token{}, fmt.Errorf("asking for no permissions would grant all: %w", errScope)
	}
	installation, err := a.InstallationFor(ctx, repo)
	if err != nil {
		return Token{}, err
	}
	request := tokenRequest{RepositoryIDs: []int64{repo.ID}, Permissions: permissions}
	if repo.ID == 0 {
		request.RepositoryIDs, request.Repositories = nil, []string{repo.Name}
	}
	// Nobody holds a token whose answer was lost, so asking again is safe.
	path := fmt.Sprintf("app/installations/%d/access_tokens", installation)
	granted, err := call[grant](repeatable(ctx), a.self, http.MethodPost, path, request)
	if err != nil {
		return Token{}, err
	}
	if granted.Token == "" {
		return Token{}, malformed(path)
	}
	if err := a.checkScope(ctx, granted, repo, permissions); err != nil {
		return Token{}, errors.Join(err, a.Revoke(context.WithoutCancel(ctx), granted.Token))
	}
	if granted.ExpiresAt.IsZero() {
		granted.ExpiresAt = time.Now().Add(time.Hour)
	}
	return Token{granted.Token, granted.ExpiresAt}, nil
}

func (a *App) checkScope(ctx context.Context, granted grant, repo Repo, asked Permissions) error {
	if len(granted.Permissions) == 0 || !granted.Permissions.within(asked) || granted.Selection == "all" {
		return errScope
	}
	if len(granted.Repositories) == 0 { // as for a token that covers the whole installation
		reach, err := get[grant](ctx, a.bearer(granted.Token), "installation/repositories?per_page=2")
		if err != nil {
			return fmt.Errorf("checking the token's scope: %w", err)
		}
		granted.Repositories = reach.Repositories
	}
	if len(granted.Repositories) != 1 {
		return errScope
	}
	if only := granted.Repositories[0]; repo.ID != 0 && only.ID != repo.ID || repo.ID == 0 && !strings.EqualFold(only.Name, repo.Name) {
		return errScope
	}
	return nil
}

// Revoke ends an installation token. One that is dead already is no error.
func (a *App) Revoke(ctx context.Context, token secret.Value) error {
	err := a.bearer(token).write(ctx, http.MethodDelete, "installation/token", nil)
	if StatusOf(err) == http.StatusUnauthorized {
		return nil
	}
	return err
}

// bearer returns a client for a minted token, which shares no cached answers.
func (a *App) bearer(token secret.Value) *Client {
	return newClient(&transport{
		base: a.base, credential: tokenCredential(a.wire, token), limits: newLimits(),
		cache: newCache(0), timeout: defaultTimeout, patience: a.maxWait,
	})
}
