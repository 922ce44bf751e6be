package api

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/jobs"
	"sallyport/internal/runs"
	"sallyport/internal/runwire"
	"sallyport/internal/secret"
	"sallyport/internal/store"
	"sallyport/trust"
)

const maxFailureRunes = 2000

// receipt answers a report or a failure. It says nothing of the verdict.
type receipt struct {
	Run      string `json:"run"`
	Accepted bool   `json:"accepted"`
}

func (a *API) report(w http.ResponseWriter, r *http.Request) error {
	run, err := a.ownRun(r, bearer(r))
	if err != nil {
		return err
	}
	body, err := readBody(w, r, trust.MaxReportBytes)
	if err != nil {
		return err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(body))
	if run.Live(time.Now()) {
		err = a.keepReport(r.Context(), run.ID, r.Header.Get("Content-Type"), body, hash)
	} else {
		err = errRunOver
	}
	if errors.Is(err, errRunOver) { // perhaps by this very report
		err = a.sameReport(r.Context(), run.ID, hash)
	}
	if err == nil {
		writeJSON(w, http.StatusOK, receipt{run.ID, true})
	}
	return err
}

func (a *API) keepReport(ctx context.Context, id, mediaType string, body []byte, hash string) error {
	if _, err := trust.ParseReport(mediaType, body); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return a.whileLive(ctx, id, func(ctx context.Context, tx *store.Tx, run *runs.Run) error {
		run.ReportType, run.ReportHash = mediaType, hash
		return errors.Join(
			run.Move(runs.Reported, "", time.Now()),
			runs.SaveFile(ctx, tx, run.ID, runs.Report, body),
			a.handOver(ctx, tx, run, audit.Noted, fmt.Sprintf("a report of %d bytes; SHA-256 %s", len(body), hash)),
		)
	})
}

func (a *API) sameReport(ctx context.Context, id, hash string) error {
	switch run, err := runs.Get(ctx, a.DB, id); {
	case err != nil || run.ReportHash == hash:
		return err
	case run.ReportHash == "":
		return errRunOver
	}
	return refuse(http.StatusConflict, "the run has a different report already")
}

func (a *API) failure(w http.ResponseWriter, r *http.Request) error {
	run, err := a.liveRun(r, bearer(r))
	if err != nil {
		return err
	}
	failure, err := readJSON[runwire.Failure](w, r)
	if err != nil {
		return err
	}
	reason := []rune(secret.Redact(strings.TrimSpace(store.Text(failure.Reason))))
	if len(reason) == 0 {
		return refuse(http.StatusBadRequest, `the body must be {"reason": "…"}`)
	}
	if len(reason) > maxFailureRunes {
		reason = append(reason[:maxFailureRunes], []rune(" [cut]")...)
	}
	err = a.whileLive(r.Context(), run.ID, func(ctx context.Context, tx *store.Tx, run *runs.Run) error {
		run.Failure = string(reason)
		return a.handOver(ctx, tx, run, audit.Failed, "the agent's side gave up")
	})
	if err == nil {
		writeJSON(w, http.StatusOK, receipt{run.ID, true})
	}
	return err
}

// handOver ends the agent's part in a run.
func (a *API) handOver(ctx context.Context, tx *store.Tx, run *runs.Run, outcome audit.Outcome, reason string) error {
	work := []jobs.Job{{Args: runs.Settle{RunID: run.ID}}}
	if run.Scope != nil {
		work = append(work, jobs.Job{Args: runs.Revoke{RunID: run.ID}})
	}
	return errors.Join(a.Queue.Add(ctx, tx, work...), audit.Append(ctx, tx, entry(run, actionReport, outcome, reason)))
}
