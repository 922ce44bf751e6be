package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"sallyport/internal/runs"
	"sallyport/internal/secret"
)

// job is what GitHub Actions certifies about the holder of an OIDC token.
type job struct {
	RepositoryID json.Number `json:"repository_id"` // a string or a number
	Repository   string      `json:"repository"`
	WorkflowRef  string      `json:"workflow_ref"`
	Event        string      `json:"event_name"`
	Actor        string      `json:"actor"`
	RunID        json.Number `json:"run_id"`
}

// ids returns the repository's id and the workflow run's, or 0 for one that is missing.
func (j job) ids() (repository, workflowRun int64) {
	repository, _ = j.RepositoryID.Int64()
	workflowRun, _ = j.RunID.Int64()
	return repository, workflowRun
}

// mismatch says why the job is not the one that gatekeeper dispatched for run,
// or returns "". It quotes nothing from the token.
func (j job) mismatch(run *runs.Run, gatekeeper string) string {
	repository, workflowRun := j.ids()
	want := fmt.Sprintf("/.github/workflows/%s@refs/heads/%s", run.Config.Workflow, run.Repository.DefaultBranch)
	home, isOurs := strings.CutSuffix(j.WorkflowRef, want)
	switch {
	case run.ByNotice:
		return "the run was handed to the operator's bot, not to Actions"
	case repository != run.Repository.ID:
		return "the token is another repository's"
	case !isOurs || !strings.EqualFold(home, run.Repository.String()) && home != j.Repository:
		return "the token is not that of the workflow " + run.Config.Workflow + " on the default branch"
	case j.Event != "workflow_dispatch":
		return "the workflow was not started by a dispatch"
	case !strings.EqualFold(j.Actor, gatekeeper):
		return "the workflow was not dispatched by the gatekeeper"
	case workflowRun == 0 || run.WorkflowRunID != 0 && run.WorkflowRunID != workflowRun:
		return "the token is another workflow run's"
	}
	return ""
}

var issuerClient = &http.Client{Timeout: 10 * time.Second}

// actionsVerifier finds the issuer's keys when they are first needed, so that
// the service starts while GitHub is down.
type actionsVerifier struct {
	issuer, audience string
	found            atomic.Pointer[oidc.IDTokenVerifier]
}

// verify returns a 401 *problem for a bad token, and a 503 one if it cannot tell.
func (v *actionsVerifier) verify(ctx context.Context, token secret.Value) (job, error) {
	const noKeys = "the keys of Actions' OIDC issuer could not be read; send the request again"
	if strings.Count(token.Reveal(), ".") != 2 {
		return job{}, errNoCredential
	}
	if v.found.Load() == nil {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, issuerClient), v.issuer)
		if err != nil {
			return job{}, unavailable(err, noKeys)
		}
		v.found.Store(provider.Verifier(&oidc.Config{ClientID: v.audience}))
	}
	verified, err := v.found.Load().Verify(ctx, token.Reveal())
	var j job
	switch _, expired := errors.AsType[*oidc.TokenExpiredError](err); {
	case expired:
		return job{}, refuse(http.StatusUnauthorized, "the OIDC token has expired")
	case err != nil && strings.Contains(err.Error(), "fetching keys"): // go-oidc has no type for it
		return job{}, unavailable(err, noKeys)
	case err != nil || verified.Claims(&j) != nil:
		return job{}, refuse(http.StatusUnauthorized, "the OIDC token must be signed by %s, for the audience %s", v.issuer, v.audience)
	}
	return j, nil
}
