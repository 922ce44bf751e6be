package handlers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/repos"
	"sallyport/internal/runs"
	"sallyport/internal/store"
	"sallyport/status"
	"sallyport/trust"
)

// request takes a writer's request through the author gate to a run.
func (t *task) request(ctx context.Context, ask runs.Ask, vouch *repos.Vouch) error {
	p, err := t.examine(ctx, ask, t.event.PullRequest, vouch)
	if no, ok := errors.AsType[*barred](err); ok {
		return t.turnAway(ctx, ask, no)
	}
	if err != nil {
		return err
	}
	return t.conclude(ctx, func(c *change) {
		if p.vouched != nil && vouch != nil {
			c.keepVouch(*vouch)
		}
		c.admit(ask, p)
	})
}

func (t *task) turnAway(ctx context.Context, ask runs.Ask, no *barred) error {
	return t.conclude(ctx, func(c *change) {
		c.bar("", no)
		c.say("Sallyport did not start an agent: " + no.Error() + "." + t.wayIn(ask))
	})
}

// wayIn tells a writer how to work safely on what the gate has refused.
func (t *task) wayIn(ask runs.Ask) string {
	const why = " An agent reads and runs what it is pointed at, so it is started only on the work of people with write access."
	switch pull := t.subject.pull; {
	case pull == nil:
		return why + "\n\nTo have it worked on, describe the task in your own words. The issue's title, its body and outsiders' comments stay withheld:\n\n" +
			"```\n/sallyport adopt <your own description>\n```"
	case t.config.Vouching && ask.Delivery == nil:
		return why + "\n\nTo have this commit reviewed with read-only tools, read its diff, title and description yourself, then comment:\n\n" +
			"```\n/sallyport vouch " + pull.Head.SHA + "\n```"
	}
	return why
}

// bar records the author gate's "no".
func (c *change) bar(runID string, no *barred) {
	c.gate(actionAuthor, runID, no.parties...)
	c.recovered()
	c.verdict(c.knownHead(), status.Trust, status.Verdict{State: status.Failure, Description: sentence(no.Error())})
}

// pass records the author gate's "yes".
func (c *change) pass(runID string, p *passage) {
	c.gate(actionAuthor, runID, p.pin.Gates...)
	c.record(audit.Entry{RunID: runID, Action: actionDigest, Outcome: audit.Allowed, Reason: fmt.Sprintf(
		"%d comment(s) kept and %d withheld; SHA-256 %s", p.digest.Kept(), p.digest.Withheld(), p.pin.DigestSHA256)})
	c.recovered()
	description := "The author and everyone who pushed are trusted"
	if p.vouched != nil {
		description = "An outsider's commit, vouched for by " + p.vouched.By.Login + " for review only"
	}
	c.verdict(c.knownHead(), status.Trust, status.Verdict{State: status.Success, Description: description})
}

// distrust marks a pull request on which the gate could not tell, and has the
// gate try again until it can.
func (c *change) distrust(u *unsure) {
	head := c.knownHead()
	if head == "" || c.quiet {
		return
	}
	if c.held(head, status.Trust).State != status.Error {
		c.addAt(time.Now().Add(recheckDelay), recheckJob{c.repo.ID, c.number, head, time.Now()})
	}
	c.verdict(head, status.Trust, status.Verdict{State: status.Error, Description: sentence(u.Error())})
}

func sentence(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] }

// admit makes a run of a request that has passed both gates. It starts at once
// if its thread is free, and otherwise waits its turn. It returns nil if a limit
// is in the way.
func (c *change) admit(ask runs.Ask, p *passage) *runs.Run {
	if reason := c.overLimit(ask.Requester); reason != "" {
		c.pass("", p)
		c.refuse(reason)
		if ask.Automatic {
			c.verdict(p.pin.HeadSHA, status.Review, status.Verdict{State: status.Error, Description: "Not reviewed: the hourly limit on runs is reached"})
		}
		return nil
	}
	ahead, err := runs.Open(c.ctx, c.tx, c.repo.ID, c.number, 1)
	c.ok(err)
	run := c.newRun(ask, c.number, c.subject.pull != nil)
	if len(ahead) == 0 || c.quiet {
		c.start(run, p)
		return run
	}
	c.pass(run.ID, p)
	c.acknowledge()
	run.React = nil
	c.save(run, "it waits for run "+ahead[0].ID)
	return run
}

func (t *task) newRun(ask runs.Ask, number int, pullRequest bool) *runs.Run {
	return &runs.Run{ID: store.NewID(), Repository: t.repo, Number: number, PullRequest: pullRequest, Ask: ask, State: runs.Queued, CreatedAt: time.Now()}
}

func (c *change) overLimit(person trust.Account) (reason string) {
	all, own, err := runs.CountSince(c.ctx, c.tx, c.repo.ID, person.ID, time.Now().Add(-time.Hour))
	switch limits := c.config.Limits; {
	case !c.ok(err):
	case own >= limits.PersonPerHour:
		return fmt.Sprintf("you have reached the limit of %d runs an hour for one person. Try again later", limits.PersonPerHour)
	case all >= limits.RepositoryPerHour:
		return fmt.Sprintf("this repository has reached its limit of %d runs an hour. Try again later", limits.RepositoryPerHour)
	}
	return ""
}

// start pins and freezes a run, and has it dispatched.
func (c *change) start(run *runs.Run, p *passage) {
	run.Repository, run.Pin = c.repo, p.pin
	if run.Role.Reviews() {
		if run.Role = trust.Reviewer; p.vouched != nil {
			run.Role, run.Inline = trust.Vouched, nil // its hunk may be of a commit that nobody vouched for
		}
	}
	c.pass(run.ID, p)
	if c.asker != nil {
		run.Gates = slices.Insert(run.Gates, 0, *c.asker)
	}
	bot := c.Settings.Bot
	run.ByNotice = bot != nil && (len(bot.Repositories) == 0 || slices.Contains(bot.Repositories, c.repo.ID))
	if c.quiet {
		c.end(run, runs.Observed, "it would have started, but the repository is in observe mode")
	} else {
		c.ok(run.Move(runs.Waiting, "", time.Now()))
		c.save(run, fmt.Sprintf("admitted as %s on %.12s", run.Role, run.HeadSHA))
		if run.Role.Reviews() && run.PullRequest {
			c.verdict(run.HeadSHA, status.Review, status.Verdict{State: status.Pending, Description: "A review of this commit is under way", URL: c.runURL(run.ID), RunID: run.ID})
		}
		c.add(dispatchJob{run.ID})
		c.addAt(run.Deadline, runs.Settle{RunID: run.ID})
	}
	c.ok(runs.SaveFile(c.ctx, c.tx, run.ID, runs.DigestMarkdown, []byte(p.digest.Markdown())))
	c.ok(runs.SaveFile(c.ctx, c.tx, run.ID, runs.DigestJSON, p.digest.JSON()))
}

// advanceJob starts a thread's next run, if its turn has come.
type advanceJob struct {
	Repository int64 `json:"repository"`
	Number     int   `json:"number"`
}

func (advanceJob) Kind() string { return "advance_thread" }

func (h *Handlers) advance(ctx context.Context, job advanceJob, _ int) error {
	unlock, err := h.DB.Lock(ctx, threadLock(job.Repository, job.Number))
	if err != nil {
		return err
	}
	defer unlock()
	open, err := runs.Open(ctx, h.DB, job.Repository, job.Number, 1)
	if err != nil || len(open) == 0 || open[0].State != runs.Queued {
		return err
	}
	t, err := h.taskOn(ctx, job.Repository, job.Number)
	if err != nil {
		return err
	}
	var p *passage
	err = t.persist(ctx, func(ctx context.Context) (err error) { p, err = t.examineAgain(ctx, open[0]); return err })
	no, isBarred := errors.AsType[*barred](err)
	u, isUnsure := errors.AsType[*unsure](err)
	if err != nil && !isBarred && !isUnsure {
		return err
	}
	return t.conclude(ctx, func(c *change) {
		switch run := c.run(open[0].ID); {
		case run == nil || run.State != runs.Queued:
		case isBarred && trust.Gate(no.parties).Part == trust.Triggerer:
			c.gate(actionTriggerer, run.ID, no.parties...)
			c.fail(run, "the person who asked no longer has write access")
		case isBarred:
			c.bar(run.ID, no)
			c.fail(run, no.Error())
		case isUnsure:
			c.distrust(u)
			c.fail(run, u.Error())
		case run.Automatic && (c.subject.pull.State != "open" || c.held(p.pin.HeadSHA, status.Review).State == status.Success):
			c.end(run, runs.Cancelled, "the pull request no longer needs a review")
		default:
			c.start(run, p)
		}
	})
}

// examineAgain puts a run that had to wait through both gates, since nothing
// that was true when it was asked for need still be.
func (t *task) examineAgain(ctx context.Context, run *runs.Run) (*passage, error) {
	var reads sync.WaitGroup
	reads.Go(func() { t.checker.Person(ctx, run.Requester) })
	reads.Go(func() { t.subject, _ = t.readSubject(ctx, t.number, run.PullRequest) })
	bots, err := t.readConfig(ctx)
	if reads.Wait(); err != nil {
		return nil, err
	}
	t.checker = t.checker.WithBots(bots)
	if !run.Automatic { // whoever pushed is among the author gate's parties
		asker := trust.Party{Part: trust.Triggerer, Account: run.Requester, Decision: t.checker.Person(ctx, run.Requester)}
		switch asker.Access {
		case trust.Granted:
			t.asker = &asker
		case trust.Denied:
			return nil, &barred{[]trust.Party{asker}}
		default:
			return nil, unknownAccess(topicTriggerer, asker)
		}
	}
	return t.examine(ctx, run.Ask, run.PullRequest, nil)
}
