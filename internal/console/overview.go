package console

import (
	"time"

	"sallyport/gateway"
	"sallyport/internal/audit"
	"sallyport/internal/runs"
)

const (
	overviewRuns     = 8
	overviewRequests = 3
)

type overviewPage struct {
	Scope       scope
	Monthly     bool
	Plot        plot
	Runs        []*runs.Run
	Waiting     []approval
	Quarantined int
}

func showOverview(v *visit) (err error) {
	p := overviewPage{Monthly: v.form.Get("range") == "month"}
	if p.Scope, err = v.scope(); err != nil {
		return err
	}
	span, bars := audit.Hour, 24
	if p.Monthly {
		span, bars = audit.Day, 30
	}
	step := time.Duration(span)
	since := time.Now().UTC().Truncate(step).Add(-time.Duration(bars-1) * step)
	counts, err := audit.Counts(v.ctx, v.db, span, since, p.Scope.ids)
	if err != nil {
		return err
	}
	p.Plot = plotOf(counts, span, since, bars)

	latest, err := runs.List(v.ctx, v.db, runs.Filter{Repositories: p.Scope.ids}, overviewRuns)
	if err != nil {
		return err
	}
	p.Runs = latest.Runs
	if p.Waiting, err = v.approvals(p.Scope, gateway.RequestFilter{Status: gateway.Pending, Limit: overviewRequests}); err != nil {
		return err
	}
	if v.viewer.Admin {
		held, err := v.quarantined()
		if err != nil {
			return err
		}
		p.Quarantined = len(held)
	}
	return render(v, "overview", "Overview", p)
}
