package delivery

import (
	"slices"
	"time"

	"sallyport/trust"
)

// maxRereads of an unknown merge state take about a minute in all.
const maxRereads = 6

// Evidence is what the repository itself says about one commit.
type Evidence struct {
	SHA      string
	Checks   []Check
	Required []Requirement
	Paths    []string // that the pull request touches
	AllPaths bool     // false if GitHub cut the list short
}

// judge acts on a finished review of the head commit.
func (d *Delivery) judge(f Facts) Action {
	if f.Evidence == nil || f.Evidence.SHA != d.HeadSHA || !d.Reviewed(f.Run) {
		return Action{WakeAt: f.Now} // it is about another commit: look again
	}
	checks := summarize(f.Evidence.Checks, f.Evidence.Required, d.Config)
	evidence := trust.Evidence{
		CI: checks.ci, Plan: checks.plan, QA: checks.qa, Merge: f.Pull.Merge, Base: d.BaseRef,
		Review: trust.ReviewNotGreen, Reviews: trust.ReviewsRan, Dismissals: trust.DismissalsNone,
		Round: d.Round, MaxRounds: d.Config.MaxRounds,
	}
	if f.Run.Converged {
		evidence.Review = trust.ReviewGreen
	}
	if d.Dismissed > 0 {
		evidence.Dismissals = trust.DismissalsOpen
	}
	switch {
	case checks.awaited == "":
		d.WaitUntil = time.Time{}
	case f.Pull.Merge == trust.Conflicting:
		// GitHub starts no checks on a branch that conflicts, so none will come.
		evidence.CI, evidence.QA = trust.CIFailure, trust.QAMissing
	default:
		return d.await(checks.awaited, f.Now)
	}

	verdict := trust.Judge(evidence)
	if verdict.Next == trust.Recheck {
		return d.reread(verdict.Reason, f.Now)
	}
	d.stopWaiting()
	switch obstacle := f.Evidence.obstacle(); {
	case verdict.Next == trust.Correct:
		d.Round++
		d.Enter(Correcting, verdict.Reason, f.Now)
		return Action{Start: trust.Implementer}
	case verdict.Next != trust.Ready:
		d.Enter(NeedsHuman, verdict.Reason, f.Now)
	case obstacle != "":
		d.Enter(NeedsHuman, obstacle, f.Now)
	default:
		d.Enter(Ready, verdict.Reason, f.Now)
	}
	return Action{}
}

// await waits for checks, which announce themselves, until a deadline.
func (d *Delivery) await(awaited string, now time.Time) (action Action) {
	if d.WaitUntil.IsZero() {
		d.WaitUntil = now.Add(d.Config.Wait)
		action.WakeAt = d.WaitUntil
	}
	if now.Before(d.WaitUntil) {
		d.Enter(Verifying, "waiting for "+awaited, now)
	} else {
		d.Enter(NeedsHuman, "the time ran out waiting for "+awaited, now)
	}
	return action
}

// reread looks at the merge state again, which no event announces.
func (d *Delivery) reread(reason string, now time.Time) Action {
	switch {
	case now.Before(d.RereadAt):
		return Action{}
	case d.Rereads == maxRereads:
		d.Enter(NeedsHuman, "GitHub could not say whether the branch merges", now)
		return Action{}
	}
	d.RereadAt = now.Add(time.Second << d.Rereads)
	d.Rereads++
	d.Enter(Verifying, reason, now)
	return Action{WakeAt: d.RereadAt}
}

// obstacle says why a person must look at a change that passed: it may have
// altered the very things that passed it.
func (e *Evidence) obstacle() string {
	if i := slices.IndexFunc(e.Paths, trust.Protected); i >= 0 {
		return "the pull request edits " + e.Paths[i] + ", which governs agents or checks"
	}
	if !e.AllPaths {
		return "the pull request changes more files than GitHub lists"
	}
	return ""
}
