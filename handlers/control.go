package handlers

import (
	"context"
	"errors"
	"strings"
	"time"

	"sallyport/digest"
	"sallyport/internal/audit"
	"sallyport/internal/command"
	"sallyport/internal/delivery"
	"sallyport/internal/runs"
	"sallyport/internal/secret"
	"sallyport/internal/store"
	"sallyport/status"
	"sallyport/trust"
)

// onControl carries out a writer's "/sallyport VERB".
func (t *task) onControl(ctx context.Context, control command.Control) error {
	switch control.Verb {
	case command.Cancel:
		return t.conclude(ctx, (*change).cancelThread)
	case command.Retry:
		return t.retry(ctx)
	case command.Waive:
		return t.waive(ctx, control)
	case command.Approve, command.Deny:
		return t.answerRequest(ctx, control)
	case command.Vouch:
		return t.vouch(ctx, control)
	case command.Adopt:
		return t.adopt(ctx, control)
	case command.Pause, command.Resume:
		return t.conclude(ctx, func(c *change) {
			if !c.setPaused(control.Verb == command.Pause) {
				c.refuse("no delivery is under way here")
			}
		})
	}
	return t.refuse(ctx, "`/sallyport` is followed by one of `cancel`, `retry`, `waive`, `approve`, `deny`, `vouch`, `adopt`, `pause` and `resume`")
}

// stops reports whether a control only takes power away.
func stops(control command.Control) bool {
	return control.Verb == command.Cancel || control.Verb == command.Pause || control.Verb == command.Deny
}

func (c *change) cancelThread() {
	reason := c.event.Sender.Login + " cancelled it"
	stopped := c.steer(func(d *delivery.Delivery) { d.Cancel(reason, time.Now()) })
	if len(c.cancel(c.openRuns(c.number), reason)) == 0 && !stopped {
		c.refuse("no run or delivery is under way here")
		return
	}
	c.acknowledge()
}

// retry asks again for what the thread's last run was asked for.
func (t *task) retry(ctx context.Context) error {
	if open, err := delivery.Open(ctx, t.DB, t.repo.ID, t.number, ""); err != nil {
		return err
	} else if len(open) > 0 {
		return t.conclude(ctx, (*change).joinDelivery)
	}
	last, err := runs.Latest(ctx, t.DB, t.repo.ID, t.number)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return t.refuse(ctx, "there is no run to retry here")
	case err != nil:
		return err
	case !last.State.Ended():
		return t.refuse(ctx, "the last run has not ended. `/sallyport cancel` ends it")
	case last.Delivery != nil:
		return t.refuse(ctx, "the last run was part of a delivery that has ended. Give the delivery's command again on its issue")
	}
	ask := last.Ask
	if !ask.Automatic { // the agent will read the first asker's words
		switch first := t.checker.Person(ctx, ask.Requester); first.Access {
		case trust.Granted:
		case trust.Denied:
			return t.refuse(ctx, "the person who first asked no longer has write access. Ask in your own words")
		default:
			return unknownAccess(topicThread, trust.Party{Part: trust.Triggerer, Decision: first})
		}
	}
	ask.Requester, ask.React, ask.Automatic = t.event.Sender, t.event.Text.React, false
	return t.request(ctx, ask, nil)
}

// onHeadNamed calls then if the control's first word is the pull request's
// present head, in full. A writer's word is for the commit that they have read.
func (t *task) onHeadNamed(ctx context.Context, control command.Control, then func(*subject) error) error {
	if !t.event.PullRequest {
		return t.refuse(ctx, "`/sallyport "+string(control.Verb)+"` is for pull requests")
	}
	s, err := t.currentSubject(ctx, true)
	if err != nil {
		return err
	}
	if len(control.Args) == 0 || !strings.EqualFold(strings.Trim(control.Args[0], "`.,:;"), s.headSHA) {
		return t.refuse(ctx, "`/sallyport "+string(control.Verb)+"` needs the full SHA of the head commit, which is now `"+s.headSHA+"`")
	}
	return then(s)
}

// afterFirstWord returns the visible text that follows a control's first argument.
func afterFirstWord(control command.Control) string {
	words := strings.Fields(digest.Clean(control.Rest))
	return secret.Redact(strings.Join(words[min(1, len(words)):], " "))
}

func (t *task) waive(ctx context.Context, control command.Control) error {
	return t.onHeadNamed(ctx, control, func(s *subject) error {
		reason := afterFirstWord(control)
		if reason == "" {
			return t.refuse(ctx, "a waiver goes on the record, so it needs a reason after the SHA")
		}
		return t.conclude(ctx, func(c *change) {
			c.record(audit.Entry{Action: actionWaived, Outcome: audit.Allowed, Reason: "on " + s.headSHA + ": " + reason})
			c.verdict(s.headSHA, status.Review, status.Verdict{State: status.Success, Description: "Waived by " + t.event.Sender.Login + ": " + reason})
			c.steer(func(d *delivery.Delivery) { d.Dismissed = 0 })
			c.acknowledge()
		})
	})
}

// adopt starts an implementer on a writer's account of someone else's issue.
func (t *task) adopt(ctx context.Context, control command.Control) error {
	switch {
	case t.event.PullRequest:
		return t.refuse(ctx, "`/sallyport adopt` is for issues")
	case strings.TrimSpace(digest.Clean(control.Rest)) == "":
		return t.refuse(ctx, "`/sallyport adopt` needs your own description of the task, since the agent will not see the issue's")
	}
	role := trust.Implementer
	if named, ok := command.Find(t.event.Text.Body, t.config.Commands); ok && named.Role.Reviews() {
		role = named.Role
	}
	ask := t.ask(role, "/sallyport adopt", control.Rest)
	ask.Adopted = true
	return t.request(ctx, ask, nil)
}
