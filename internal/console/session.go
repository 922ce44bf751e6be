package console

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/secret"
	"sallyport/internal/store"
	"sallyport/trust"
)

const (
	sessionCookie = "sallyport_session"
	sessionLife   = 8 * time.Hour // as long as GitHub's token for a person
	maxSessions   = 32            // of one account

	adminPrefix  = "spa_"
	personPrefix = "spu_"
	adminActor   = "admin"
	tokenOwner   = "console session"

	actionSignIn audit.Action = "console.sign_in"
)

// viewer is who is signed in.
type viewer struct {
	Admin   bool
	account trust.Account
	own     *gh.Client // has the person's own token
}

// Name is how the viewer is shown, and recorded.
func (w *viewer) Name() string {
	if w.Admin {
		return adminActor
	}
	return w.account.Login
}

// sessionHash takes in the admin key, so that changing the key ends its
// sessions, and the database holds nothing to test a guess at it against.
func (c *Console) sessionHash(token secret.Value) string {
	if strings.HasPrefix(token.Reveal(), adminPrefix) {
		return secret.Value(token.Hash() + c.adminKey.Reveal()).Hash()
	}
	return token.Hash()
}

func (v *visit) cookieName(name string) string {
	if v.secure {
		return "__Host-" + name // no other host of the domain can set it
	}
	return name
}

func (v *visit) cookie(name string) string {
	c, err := v.r.Cookie(v.cookieName(name))
	if err != nil {
		return ""
	}
	return c.Value
}

// setCookie deletes the cookie if life is negative. Lax, not Strict, because
// people arrive by links on GitHub; no GET changes anything.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(name), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.secure, SameSite: http.SameSiteLaxMode,
	})
}

// identify returns who is signed in, or errSignedOut. GitHub is asked who a
// person is, since logins change hands and authorizations are revoked.
func (v *visit) identify() (*viewer, error) {
	token := secret.Value(v.cookie(sessionCookie))
	if token == "" {
		return nil, errSignedOut
	}
	var accountID int64
	sealed, err := store.One(v.ctx, v.db, func(b *[]byte) []any { return []any{&accountID, b} },
		`SELECT account_id, github_token FROM console_sessions WHERE hash = $1 AND expires_at > $2`, v.sessionHash(token), store.Now())
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, errSignedOut
	case err != nil:
		return nil, err
	case strings.HasPrefix(token.Reveal(), adminPrefix):
		return &viewer{Admin: true}, nil
	case accountID == 0, v.signIn == nil:
		return nil, errSignedOut
	}
	box, err := secret.NewBox(token)
	if err != nil {
		return nil, err
	}
	githubToken, err := box.Open(sealed, tokenOwner)
	if err != nil {
		return nil, err
	}
	return v.person(secret.Value(githubToken))
}

func (v *visit) person(githubToken secret.Value) (*viewer, error) {
	own, err := gh.NewTokenClient(v.github.APIURL, githubToken)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(v.ctx, githubPatience)
	defer cancel()
	account, err := own.Self(ctx)
	switch {
	case gh.StatusOf(err) == http.StatusUnauthorized:
		return nil, errSignedOut
	case err != nil:
		return nil, couldNotTell(gh.Reason(err))
	}
	return &viewer{account: account, own: own}, nil
}

// openSession signs who in. A person's githubToken is stored sealed with the
// cookie, so neither the database nor the server's keys can open it alone.
func (v *visit) openSession(who *viewer, githubToken secret.Value) error {
	token := secret.NewToken(adminPrefix)
	var sealed []byte
	if !who.Admin {
		token = secret.NewToken(personPrefix)
		box, err := secret.NewBox(token)
		if err != nil {
			return err
		}
		sealed = box.Seal([]byte(githubToken.Reveal()), tokenOwner)
	}
	err := v.db.Write(v.ctx, func(ctx context.Context, tx *store.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM console_sessions WHERE hash = $1 OR account_id = $2 AND hash NOT IN (
			SELECT hash FROM console_sessions WHERE account_id = $2 ORDER BY expires_at DESC LIMIT $3)`,
			v.sessionHash(secret.Value(v.cookie(sessionCookie))), who.account.ID, maxSessions-1)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO console_sessions (hash, account_id, expires_at, github_token) VALUES ($1, $2, $3, $4)`,
			v.sessionHash(token), who.account.ID, store.At(time.Now().Add(sessionLife)), sealed)
		if err != nil || !who.Admin { // anyone on GitHub may sign in, which grants nothing and must not fill the log
			return err
		}
		return audit.Append(ctx, tx, audit.Entry{Action: actionSignIn, Outcome: audit.Noted, Actor: adminActor, Subject: "console", Reason: "signed in with the admin key"})
	})
	if err == nil {
		v.setCookie(sessionCookie, token.Reveal(), sessionLife)
	}
	return err
}

func signOut(v *visit) error {
	if token := secret.Value(v.cookie(sessionCookie)); token != "" {
		if err := v.db.Exec(v.ctx, `DELETE FROM console_sessions WHERE hash = $1`, v.sessionHash(token)); err != nil {
			return err
		}
	}
	v.setCookie(sessionCookie, "", -time.Second)
	return v.done("/sign-in", signedOut)
}

func (c *Console) pruneSessions(ctx context.Context) error {
	return c.db.Exec(ctx, `DELETE FROM console_sessions WHERE expires_at <= $1`, store.Now())
}
