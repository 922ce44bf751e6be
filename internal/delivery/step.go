package delivery

import (
	"fmt"
	"slices"
	"time"

	"sallyport/trust"
)

// Facts is what the service found when it last looked.
type Facts struct {
	Now         time.Time
	IssueClosed bool
	Pull        *Pull     // nil until there is a pull request
	Run         *Run      // nil if RunID is empty
	Evidence    *Evidence // needed only if Reviewed
}

// Pull is the state of a delivery's pull request.
type Pull struct {
	Closed, Merged bool
	HeadSHA        string
	BaseRef        string
	Merge          trust.MergeState
}

// Run is what a phase's run has come to.
type Run struct {
	Role    trust.Role
	Active  bool
	Problem string // why it gave nothing usable
	// What it was pinned to, if it started.
	HeadSHA, BaseRef string

	Converged bool // by our count

	Pushed    string // an implementer's last commit, if it made any
	LandedOn  int    // the pull request that has those commits
	Dismissed int
}

// Action is what the service must do after a step.
type Action struct {
	Start  trust.Role // start a run, and pass its id to Started
	WakeAt time.Time  // step again then, even if nothing has happened
}

// Reviewed reports whether run is a finished review of the delivery's head, so
// that the next step turns on evidence.
func (d *Delivery) Reviewed(run *Run) bool {
	return run != nil && run.Role.Reviews() && !run.Active && run.Problem == "" && d.pinned(run)
}

// pinned reports whether the run saw what would now be merged: the same commit
// against another base is another change.
func (d *Delivery) pinned(run *Run) bool { return run.HeadSHA == d.HeadSHA && run.BaseRef == d.BaseRef }

// Step returns the delivery as the facts leave it. It goes by what is so, never
// by what was announced, so a late, repeated or missing event cannot mislead it.
func Step(d Delivery, f Facts) (Delivery, Action) {
	d.History = slices.Clone(d.History)
	if d.Closed || d.close(f) {
		return d, Action{}
	}
	run := d.follow(f)
	if run != nil && run.Active {
		return d, Action{}
	}
	if run != nil && (d.Phase == Implementing || d.Phase == Correcting) {
		d.absorb(*run, f.Now)
	}
	switch {
	case d.Paused:
		return d, Action{}
	case d.PullRequest == 0 && (d.RunID == "" || d.Again):
		d.Again = false
		d.Enter(Implementing, "an implementer is at work on the issue", f.Now)
		return d, Action{Start: trust.Implementer}
	case d.RunID == "" || d.Again:
		d.Again = false
		d.stopWaiting()
		d.Enter(Verifying, "a reviewer is at work on the head commit", f.Now)
		return d, Action{Start: trust.Reviewer}
	case run == nil || !run.Role.Reviews():
		return d, Action{} // an implementer failed, and a person must decide
	case run.Problem != "":
		d.Enter(NeedsHuman, "the review gave no verdict: "+run.Problem, f.Now)
		return d, Action{}
	}
	action := d.judge(f)
	return d, action
}

// close ends the loop with its thread. A merge leaves a ready delivery ready.
func (d *Delivery) close(f Facts) bool {
	switch {
	case f.Pull != nil && f.Pull.Merged && d.Phase == Ready && f.Pull.HeadSHA == d.HeadSHA:
		d.Closed = true
	case f.Pull != nil && f.Pull.Merged:
		d.Enter(Cancelled, "a person merged the pull request", f.Now)
	case f.Pull != nil && f.Pull.Closed:
		d.Enter(Cancelled, "the pull request was closed", f.Now)
	case f.IssueClosed:
		d.Enter(Cancelled, "the issue was closed", f.Now)
	}
	return d.Closed
}

// follow moves to the pull request's present head, and returns the phase's run
// unless that is a finished review of some other commit or base.
func (d *Delivery) follow(f Facts) *Run {
	run := f.Run
	if f.Pull == nil {
		return run
	}
	moved := f.Pull.HeadSHA != d.HeadSHA || d.BaseRef != "" && f.Pull.BaseRef != d.BaseRef
	d.HeadSHA, d.BaseRef = f.Pull.HeadSHA, f.Pull.BaseRef
	if moved {
		d.stopWaiting()
	}
	if d.Phase == Correcting {
		return run
	}
	if moved {
		d.Enter(Verifying, "the pull request has changed", f.Now)
	}
	if run != nil && !run.Active && (moved || run.Role.Reviews() && run.HeadSHA != "" && !d.pinned(run)) {
		d.RunID = ""
		return nil
	}
	return run
}

// absorb takes in what an implementer did.
func (d *Delivery) absorb(run Run, now time.Time) {
	d.Dismissed += run.Dismissed
	pushedMeanwhile := d.PullRequest != 0 && run.HeadSHA != "" && run.HeadSHA != d.HeadSHA
	switch {
	case run.LandedOn != 0:
		if !pushedMeanwhile {
			d.HeadSHA = run.Pushed
		}
		d.PullRequest, d.RunID = run.LandedOn, ""
		d.Enter(Verifying, "the implementer's commits are on the pull request", now)
	case pushedMeanwhile:
		d.RunID = ""
		d.Enter(Verifying, "the pull request has changed", now)
	case run.Problem != "":
		d.Enter(NeedsHuman, "the implementer's run failed: "+run.Problem, now)
	case run.Pushed != "":
		d.Enter(NeedsHuman, "the implementer's commits could not be put on a pull request", now)
	case run.Dismissed > 0:
		// A second review of the same commit could pass by chance.
		d.Enter(NeedsHuman, fmt.Sprintf("the implementer changed nothing, and dismissed %d finding(s)", run.Dismissed), now)
	default:
		d.Enter(NeedsHuman, "the implementer changed nothing", now)
	}
}

func (d *Delivery) stopWaiting() { d.WaitUntil, d.RereadAt, d.Rereads = time.Time{}, time.Time{}, 0 }
