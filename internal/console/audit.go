package console

import (
	"cmp"
	"strconv"

	"sallyport/internal/audit"
)

type auditPage struct {
	Scope      scope
	Actions    []audit.Action
	Outcomes   []audit.Outcome
	Chain      chain
	Records    []audit.Record
	Filtered   bool
	Older      string
	StoppedAt  int64 // if not 0, the search went no further back, though the page is not full
	JSONL, CSV string
}

// auditQuery reads the filters, within what the viewer may see.
func (v *visit) auditQuery(s scope) (audit.Query, error) {
	q := audit.Query{Repositories: s.ids,
		RunID: v.form.text("run"), Outcome: audit.Outcome(v.form.text("outcome")), ActionPrefix: v.form.text("action"),
		Actor: v.form.text("actor"), Subject: v.form.text("subject")}
	from, fromErr := v.form.date("from", "From")
	to, toErr := v.form.date("to", "To")
	if q.Since = from; !to.IsZero() {
		if q.Until = to.AddDate(0, 0, 1); to.Before(from) {
			toErr = invalid("From must not be later than To.")
		}
	}
	return q, cmp.Or(fromErr, toErr)
}

func listAudit(v *visit) (err error) {
	filters := v.form.without("before", "done").Encode()
	p := auditPage{Outcomes: audit.Outcomes, Filtered: filters != "", JSONL: "/audit/export.jsonl?" + filters, CSV: "/audit/export.csv?" + filters}
	if p.Scope, err = v.scope(); err != nil {
		return err
	}
	show := func(v *visit) error { return render(v, "audit", "Audit log", p) }
	if p.Scope.None() { // anyone on GitHub can get this far
		return show(v)
	}
	if p.Actions, err = audit.Actions(v.ctx, v.db); err != nil {
		return err
	}
	if p.Chain, err = v.chainState(v.ctx); err != nil {
		return err
	}
	q, queryErr := v.auditQuery(p.Scope)
	before, err := v.form.number("before", "The page")
	if err := cmp.Or(queryErr, err); err != nil {
		return v.again(err, show)
	}
	found, err := audit.Search(v.ctx, v.db, q, before, pageSize)
	if err != nil {
		return err
	}
	if p.Records, p.Older = found.Records, v.older(strconv.FormatInt(found.Next, 10)); len(p.Records) < pageSize {
		p.StoppedAt = found.Next
	}
	return show(v)
}
