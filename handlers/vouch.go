package handlers

import (
	"context"

	"sallyport/internal/audit"
	"sallyport/internal/command"
	"sallyport/internal/events"
	"sallyport/internal/repos"
	"sallyport/internal/runs"
	"sallyport/status"
	"sallyport/trust"
)

// vouch admits a review of an outsider's pull request, as it stood when the
// writer commented.
func (t *task) vouch(ctx context.Context, control command.Control) error {
	if !t.config.Vouching {
		return t.refuse(ctx, "vouching is off. `vouching: true` in `.github/sallyport.yml` turns it on")
	}
	return t.onHeadNamed(ctx, control, func(s *subject) error {
		vouch := repos.Vouch{By: t.event.Sender, SHA: s.headSHA, Text: t.event.ThreadText, At: t.event.At}
		if !vouch.Covers(s.headSHA, s.title, s.body) {
			return t.refuse(ctx, "the title or the description has changed since you commented. Read them again, then vouch again")
		}
		return t.request(ctx, t.ask(trust.Reviewer, "/sallyport vouch", t.event.Text.Body), &vouch)
	})
}

func (c *change) keepVouch(v repos.Vouch) {
	c.record(audit.Entry{Action: actionVouch, Outcome: audit.Allowed, Reason: v.By.Login + " vouched for a review of " + v.SHA})
	if !c.quiet {
		c.ok(repos.SaveVouch(c.ctx, c.tx, c.repo.ID, c.number, v))
	}
}

// ends says why the event ends the vouch, or returns "". No run rests on this:
// each is checked against the pull request itself. It keeps a vouch from coming
// back to life when a change is undone.
func ends(v *repos.Vouch, e *events.Stored) string {
	switch {
	case v == nil || e.At.Before(v.At):
	case e.Pushed && e.SHA != v.SHA:
		return "a push ended the vouch"
	case e.Kind == events.ThreadEdited && (e.Rebased || e.ThreadText != v.Text):
		return "an edit ended the vouch"
	}
	return ""
}

// endVouch ends the thread's vouch and its runs, if the event has outdated it.
func (c *change) endVouch() {
	v, err := repos.VouchOn(c.ctx, c.tx, c.repo.ID, c.number)
	reason := ends(v, c.event)
	if !c.ok(err) || reason == "" {
		return
	}
	c.ok(repos.EndVouch(c.ctx, c.tx, c.repo.ID, c.number))
	c.record(audit.Entry{Action: actionUnvouch, Outcome: audit.Noted, Reason: reason + " of " + v.By.Login + " for " + v.SHA})
	c.withdraw(func(r *runs.Run) bool { return r.Role == trust.Vouched }, reason)
	if !c.event.Pushed {
		c.verdict(v.SHA, status.Trust, status.Verdict{State: status.Failure, Description: sentence(reason)})
	}
}
