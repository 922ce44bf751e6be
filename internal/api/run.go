package api

import (
	"errors"
	"net/http"
	"time"

	"sallyport/internal/gh"
	"sallyport/internal/runs"
	"sallyport/internal/store"
	"sallyport/trust"
)

// runView is a run as agents and bots may see it: it names nobody who was withheld.
type runView struct {
	ID           string         `json:"id"`
	State        runs.State     `json:"state"`
	Reason       string         `json:"reason,omitempty"`
	Role         trust.Role     `json:"role"`
	Repository   string         `json:"repository"`
	Number       int            `json:"number"`
	Requester    string         `json:"requester"`
	Request      string         `json:"request"`
	HeadSHA      string         `json:"headSha"`
	BaseRef      string         `json:"baseRef"`
	BaseSHA      string         `json:"baseSha"`
	DigestSHA256 string         `json:"digestSha256"`
	Scope        gh.Permissions `json:"scope,omitempty"`
	Delivery     *runs.Phase    `json:"delivery,omitempty"`
	Tally        *trust.Tally   `json:"tally,omitempty"`
	Landing      *runs.Landing  `json:"landing,omitempty"`
	CreatedAt    time.Time      `json:"createdAt"`
	Deadline     time.Time      `json:"deadline,omitzero"`
	EndedAt      time.Time      `json:"endedAt,omitzero"`
	// Tiers says how far each field that an agent had a hand in can be relied on.
	Tiers map[string]trust.Tier `json:"tiers"`
}

var tiers = map[string]trust.Tier{"tally": trust.Trusted, "landing": trust.VerifyAfter, "tally.claimed": trust.NeverTrust}

func (a *API) showRun(w http.ResponseWriter, r *http.Request) error {
	run, err := a.readableRun(r)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, runView{
		ID: run.ID, State: run.State, Reason: run.Reason, Role: run.Role, Repository: run.Repository.String(), Number: run.Number,
		Requester: run.Requester.Login, Request: run.Request, HeadSHA: run.HeadSHA, BaseRef: run.BaseRef, BaseSHA: run.BaseSHA,
		DigestSHA256: run.DigestSHA256, Scope: run.Scope, Delivery: run.Delivery, Tally: run.Tally, Landing: run.Landing,
		CreatedAt: run.CreatedAt, Deadline: run.Deadline, EndedAt: run.EndedAt, Tiers: tiers,
	})
	return nil
}

func (a *API) frozenDigest(w http.ResponseWriter, r *http.Request) error {
	run, err := a.readableRun(r)
	if err != nil {
		return err
	}
	form, err := formatOf(r)
	if err != nil {
		return err
	}
	frozen, err := runs.ReadFile(r.Context(), a.DB, run.ID, form.file)
	switch {
	case errors.Is(err, store.ErrNotFound) && run.DigestSHA256 == "":
		return refuse(http.StatusConflict, "the run has not started, so it has no digest")
	case errors.Is(err, store.ErrNotFound):
		return refuse(http.StatusGone, "the run's digest is past the time for which digests are kept")
	case err == nil:
		form.write(w, frozen)
	}
	return err
}
