package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

const (
	sessionPrefix = "spg_"
	runPrefix     = "spr_"
	tokenHeader   = "X-Paperclip-Tool-Gateway-Token"

	defaultSessionTTL = 15 * time.Minute
	maxSessionTTL     = 90 * 24 * time.Hour
	// sessionReread bounds how long a session that another replica revoked is
	// still greeted. It can list and call nothing meanwhile.
	sessionReread = time.Second
)

// SessionInput describes the caller that a new token speaks for. Its ids are
// the operator's own strings.
type SessionInput struct {
	CompanyID string `json:"companyId"`
	AgentID   string `json:"agentId"`
	RunID     string `json:"runId,omitempty"`
	ProjectID string `json:"projectId,omitempty"`
	RoutineID string `json:"routineId,omitempty"`
	IssueID   string `json:"issueId,omitempty"`
	TTLMs     int64  `json:"ttlMs,omitempty" doc:"15 minutes by default, and 90 days at most."`
}

// Session is a gateway token's record.
type Session struct {
	Caller
	ExpiresAt store.Time `json:"expiresAt"`
	RevokedAt store.Time `json:"revokedAt,omitzero"`
}

// NewSession is a session with its token, which is never shown again.
type NewSession struct {
	Session
	Token    string `json:"token"`
	ToolsURL string `json:"toolsUrl"`
	CallURL  string `json:"callUrl"`
	MCPURL   string `json:"mcpUrl"`
}

// CreateSession issues a gateway token.
func (g *Gateway) CreateSession(ctx context.Context, by string, in SessionInput) (NewSession, error) {
	err := check(checkName("companyId", in.CompanyID), checkName("agentId", in.AgentID),
		checkText("runId", in.RunID, maxNameBytes), checkText("projectId", in.ProjectID, maxNameBytes),
		checkText("routineId", in.RoutineID, maxNameBytes), checkText("issueId", in.IssueID, maxNameBytes))
	if err != nil {
		return NewSession{}, err
	}
	if in.TTLMs < 0 || in.TTLMs > maxSessionTTL.Milliseconds() {
		return NewSession{}, invalid("ttlMs is %d: want 1 to %d", in.TTLMs, maxSessionTTL.Milliseconds())
	}
	token := secret.NewToken(sessionPrefix)
	s := Session{
		CompanyID: in.CompanyID, ProjectID: in.ProjectID, AgentID: in.AgentID, RoutineID: in.RoutineID,
		IssueID: in.IssueID, RunID: in.RunID, SessionID: store.NewID(),
		ExpiresAt: store.At(time.Now().Add(cmp.Or(time.Duration(in.TTLMs)*time.Millisecond, defaultSessionTTL))),
	}
	// A new session alters no decision, so it leaves the company's version alone.
	err = g.db.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		if _, err := readCompany(ctx, tx, in.CompanyID); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO gateway_sessions (id, company_id, token_hash, caller, expires_at) VALUES ($1, $2, $3, $4, $5)`,
			s.SessionID, s.CompanyID, token.Hash(), store.JSON(&s.Caller), s.ExpiresAt)
		if err != nil {
			return fmt.Errorf("storing a session: %w", err)
		}
		c := changed(s.CompanyID, "session.created", s.SessionID, s)
		c.Actor = by
		return audit.Append(ctx, tx, c)
	})
	if err != nil {
		return NewSession{}, err
	}
	return NewSession{s, token.Reveal(), g.publicURL + toolsPath, g.publicURL + callPath, g.publicURL + mcpPath}, nil
}

// Sessions returns a company's newest live sessions, a thousand at most.
func (g *Gateway) Sessions(ctx context.Context, companyID string) ([]Session, error) {
	if _, err := g.Company(ctx, companyID); err != nil {
		return nil, err
	}
	return store.All(ctx, g.db, sessionColumns, `SELECT caller, expires_at, revoked_at FROM gateway_sessions
		WHERE company_id = $1 AND revoked_at IS NULL AND expires_at > $2 ORDER BY expires_at DESC LIMIT $3`, companyID, store.Now(), maxPage)
}

// RevokeSession ends a session on every replica, and cancels what it has asked for.
func (g *Gateway) RevokeSession(ctx context.Context, by, id string) (Session, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (Session, change, error) {
		p, err := readSession(ctx, tx, "id", id)
		if errors.Is(err, store.ErrNotFound) {
			err = notFound("session", id)
		}
		if err != nil {
			return Session{}, change{}, err
		}
		p.RevokedAt = cmp.Or(p.RevokedAt, store.Now())
		if _, err := tx.ExecContext(ctx, `UPDATE gateway_sessions SET revoked_at = $1 WHERE id = $2`, p.RevokedAt, id); err != nil {
			return Session{}, change{}, err
		}
		tx.OnCommit(func() { g.sessions.Remove(p.tokenHash) })
		pending, err := selectRequests(ctx, tx, `scope = $1 AND status = $2`, p.scope(), Pending)
		for _, r := range pending {
			if err == nil && r.SessionID == id {
				err = g.move(ctx, tx, &r, by, Cancelled, SessionRevoked, "The session was revoked.")
			}
		}
		return p.Session, changed(p.CompanyID, "session.revoked", id, p.Session), err
	})
}

// principal is an authenticated caller. For a run, only Caller is set.
type principal struct {
	Session
	tokenHash string
	version   int64 // the company's when the session was read: revoking raises it
	readAt    time.Time
}

func sessionColumns(s *Session) []any {
	return []any{store.JSON(&s.Caller), &s.ExpiresAt, &s.RevokedAt}
}

func readSession(ctx context.Context, q store.Querier, column, value string) (*principal, error) {
	p, err := store.One(ctx, q, func(p *principal) []any { return append(sessionColumns(&p.Session), &p.tokenHash, &p.version) },
		`SELECT s.caller, s.expires_at, s.revoked_at, s.token_hash, c.version
		FROM gateway_sessions s JOIN gateway_companies c ON c.id = s.company_id WHERE s.`+column+` = $1`, store.Text(value))
	p.readAt = time.Now()
	return &p, err
}

var errNoSession = refusal(http.StatusUnauthorized, SessionInvalid, "a valid gateway or run token is required")

func (s Session) refusal(now time.Time) *Error {
	switch {
	case !s.RevokedAt.IsZero():
		return refusal(http.StatusUnauthorized, SessionRevoked, "the session was revoked")
	case !now.Before(s.ExpiresAt.Time):
		return refusal(http.StatusUnauthorized, SessionExpired, "the session has expired")
	}
	return nil
}

func bearer(r *http.Request) secret.Value {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return secret.Value(strings.TrimSpace(token))
}

func agentToken(r *http.Request) secret.Value {
	return cmp.Or(secret.Value(r.Header.Get(tokenHeader)), bearer(r))
}

// authenticate may answer for a session from memory. Whatever acts on the
// answer must first pass it through confirm.
func (g *Gateway) authenticate(ctx context.Context, token secret.Value) (*principal, error) {
	if strings.HasPrefix(token.Reveal(), runPrefix) && g.runs != nil {
		caller, err := g.runs.Authenticate(ctx, token)
		if errors.Is(err, store.ErrNotFound) {
			return nil, errNoSession
		}
		return &principal{Caller: caller}, err
	}
	if !strings.HasPrefix(token.Reveal(), sessionPrefix) {
		return nil, errNoSession
	}
	hash, now := token.Hash(), time.Now()
	p, ok := g.sessions.Get(hash)
	if !ok || now.Sub(p.readAt) > sessionReread {
		var err error
		if p, err = readSession(ctx, g.db, "token_hash", hash); errors.Is(err, store.ErrNotFound) {
			return nil, errNoSession
		} else if err != nil {
			return nil, fmt.Errorf("reading a session: %w", err)
		}
		g.sessions.Add(hash, p)
	}
	if refused := p.refusal(now); refused != nil {
		return nil, refused
	}
	return p, nil
}

// confirm returns a refusal unless a run is still going, or a session still
// stands at s's version.
func (g *Gateway) confirm(ctx context.Context, q store.Querier, p *principal, s *snapshot) (*Error, error) {
	if p.SessionID == "" {
		if active, err := g.callerPresent(ctx, q, p.Caller); active || err != nil {
			return nil, err
		}
		return refusal(http.StatusUnauthorized, RunInactive, "the run has ended"), nil
	}
	if p.version != s.version {
		var err error
		if p, err = readSession(ctx, q, "id", p.SessionID); errors.Is(err, store.ErrNotFound) {
			return errNoSession, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading a session: %w", err)
		}
		g.sessions.Add(p.tokenHash, p)
	}
	return p.refusal(time.Now()), nil
}
