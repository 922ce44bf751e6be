package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/jobs"
	"sallyport/internal/runs"
	"sallyport/internal/runwire"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

const (
	dispatchWait  = 5 * time.Second
	maxLiveTokens = 20 // a run needs one an hour
)

// claimant is who has presented a valid proof: a job in Actions, or the holder of a notice.
type claimant struct {
	job        *job
	gatekeeper string
}

func (c claimant) String() string {
	if c.job == nil {
		return "the operator's bot"
	}
	return "workflow run " + c.job.RunID.String()
}

func (a *API) claim(w http.ResponseWriter, r *http.Request) error {
	run, err := runs.Get(r.Context(), a.DB, r.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) {
		return errNoRun
	} else if err != nil {
		return err
	}
	claimed, err := a.grant(r.Context(), run, bearer(r))
	if p, ok := errors.AsType[*problem](err); ok && p.status < http.StatusInternalServerError {
		// Anyone who has seen a run's id can try, and the log is never pruned.
		if !a.refusals.Allow() {
			return refuse(http.StatusTooManyRequests, "too many claims have been refused; this one: %s", p.message)
		}
		refusal := entry(run, actionClaim, audit.Denied, p.message)
		refusal.Actor = "claimant"
		if err := a.Audit.Record(r.Context(), refusal); err != nil {
			return err
		}
	}
	if err == nil {
		writeJSON(w, http.StatusOK, claimed)
	}
	return err
}

func (a *API) grant(ctx context.Context, run *runs.Run, proof secret.Value) (runwire.Claim, error) {
	who, err := a.identify(ctx, run, proof)
	if err == nil && !run.Dispatched {
		run, err = a.afterDispatch(ctx, run.ID)
	}
	if err == nil {
		err = mayClaim(ctx, a.DB, run, who)
	}
	if err != nil {
		return runwire.Claim{}, err
	}
	token := secret.NewToken(runs.TokenPrefix)
	github, err := a.withGitHubToken(ctx, run, func(keep keeper) error {
		return a.DB.Write(ctx, func(ctx context.Context, tx *store.Tx) (err error) {
			if run, err = runs.Get(ctx, tx, run.ID); err != nil {
				return err
			}
			if err := mayClaim(ctx, tx, run, who); err != nil {
				return err
			}
			if run.TokenHash = token.Hash(); who.job != nil {
				_, run.WorkflowRunID = who.job.ids()
			}
			return errors.Join(
				run.Move(runs.Running, "", time.Now()),
				audit.Append(ctx, tx, entry(run, actionClaim, audit.Allowed, "claimed by "+who.String())),
				keep(ctx, tx, run),
				runs.Save(ctx, tx, run),
				a.Queue.Add(ctx, tx, jobs.Job{Args: runs.Settle{RunID: run.ID}, At: run.Deadline}),
			)
		})
	})
	if err != nil {
		return runwire.Claim{}, err
	}
	return a.briefing(run, token, github), nil
}

func (a *API) identify(ctx context.Context, run *runs.Run, proof secret.Value) (claimant, error) {
	if strings.HasPrefix(proof.Reveal(), runs.ClaimTokenPrefix) {
		if bot := a.Settings.Bot; bot == nil || !run.ByNotice || !runs.ClaimToken(bot.Secret, run.ID).Matches(proof) {
			return claimant{}, refuse(http.StatusUnauthorized, "the claim token is not this run's")
		}
		return claimant{}, nil
	}
	j, err := a.actions.verify(ctx, proof)
	if err != nil {
		return claimant{}, err
	}
	identity, err := a.Gatekeeper.Identity(ctx)
	if err != nil {
		return claimant{}, unavailable(err, "the gatekeeper's own name could not be read ("+gh.Reason(err)+")")
	}
	return claimant{&j, identity.Login}, nil
}

// afterDispatch reads a run once a dispatch that is under way has stored which
// workflow run it started.
func (a *API) afterDispatch(ctx context.Context, id string) (*runs.Run, error) {
	brief, cancel := context.WithTimeout(ctx, dispatchWait)
	defer cancel()
	if unlock, err := a.DB.Lock(brief, runs.DispatchLock(id)); err == nil { // else it is as if GitHub had not said
		unlock()
	}
	return runs.Get(ctx, a.DB, id)
}

func mayClaim(ctx context.Context, q store.Querier, run *runs.Run, who claimant) error {
	if who.job != nil && run.HeadSHA != "" {
		if reason := who.job.mismatch(run, who.gatekeeper); reason != "" {
			return refuse(http.StatusForbidden, "%s", reason)
		}
		// No claim of the token names the run, so each workflow run gets only one.
		_, workflowRun := who.job.ids()
		theirs, err := runs.ByWorkflow(ctx, q, run.Repository.ID, workflowRun)
		if err != nil {
			return err
		}
		for _, other := range theirs {
			if other.ID != run.ID {
				return refuse(http.StatusForbidden, "the workflow run was started for another run")
			}
		}
	}
	switch {
	case run.State != runs.Waiting:
		return refuse(http.StatusConflict, "the run is %s, and cannot be claimed", run.State)
	case run.Dispatches == 0:
		return refuse(http.StatusConflict, "the run has not been dispatched")
	case !time.Now().Before(run.Deadline):
		return refuse(http.StatusConflict, "the time to claim the run is over")
	}
	return nil
}

func (a *API) briefing(run *runs.Run, token secret.Value, github runwire.GitHubToken) runwire.Claim {
	c := runwire.Claim{
		Token: token.Reveal(), Role: run.Role, Repository: run.Repository.String(), Number: run.Number, PullRequest: run.PullRequest,
		HeadSHA: run.HeadSHA, BaseRef: run.BaseRef, BaseSHA: run.BaseSHA, DefaultBranch: run.Repository.DefaultBranch,
		CloneURL: a.cloneURL(run), Request: run.Request, Inline: run.Inline, Perspectives: append([]string{}, run.Config.Review.Perspectives...),
		DigestSHA256: run.DigestSHA256, Deadline: run.Deadline, MCPURL: a.PublicURL + "/mcp", GitHubToken: github,
	}
	if run.Role.Pushes() && github.Value != "" {
		c.Branch, c.PushURL = run.Branch(), a.PublicURL+"/api/runs/"+run.ID+"/git"
	}
	return c
}

func (a *API) cloneURL(run *runs.Run) string {
	return a.Settings.WebURL + "/" + run.Repository.String() + ".git"
}

// keeper stores a GitHub token for revocation, and notes its scope on the run.
type keeper func(context.Context, *store.Tx, *runs.Run) error

// withGitHubToken mints a run's read token, and returns it only if commit, which
// must call its keeper, succeeds. No token leaves that we could not revoke.
func (a *API) withGitHubToken(ctx context.Context, run *runs.Run, commit func(keeper) error) (runwire.GitHubToken, error) {
	token, err := a.Tokens.Mint(ctx, run)
	if err != nil {
		return runwire.GitHubToken{}, unavailable(err, "GitHub gave no token of the right scope ("+gh.Reason(err)+"); send the request again")
	}
	err = commit(func(ctx context.Context, tx *store.Tx, run *runs.Run) error {
		if token.Value == "" {
			return nil
		}
		run.Scope = runs.Permissions()
		reason := fmt.Sprintf("a token that can only read %s, until %s", run.Repository.Repo, token.ExpiresAt.UTC().Format(time.RFC3339))
		return errors.Join(a.Tokens.Keep(ctx, tx, run.ID, token), audit.Append(ctx, tx, entry(run, actionToken, audit.Allowed, reason)))
	})
	if err != nil {
		a.Tokens.Discard(ctx, token)
		return runwire.GitHubToken{}, err
	}
	return runwire.GitHubToken{Value: token.Value.Reveal(), ExpiresAt: token.ExpiresAt}, nil
}

func (a *API) renewToken(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	run, err := a.liveRun(r, bearer(r))
	if err != nil {
		return err
	}
	if held, err := a.Tokens.Count(ctx, run.ID); err != nil {
		return err
	} else if held >= maxLiveTokens {
		return refuse(http.StatusTooManyRequests, "the run already holds %d tokens that have not expired", held)
	}
	token, err := a.withGitHubToken(ctx, run, func(keep keeper) error { return a.whileLive(ctx, run.ID, keep) })
	if err == nil {
		writeJSON(w, http.StatusOK, token)
	}
	return err
}
