package handlers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/delivery"
	"sallyport/internal/jobs"
	"sallyport/internal/repos"
	"sallyport/internal/runs"
	"sallyport/internal/store"
	"sallyport/status"
	"sallyport/trust"
)

// onHead gates a pull request that nobody has asked about.
func (t *task) onHead(ctx context.Context) error {
	judged, err := status.Judged(ctx, t.DB, t.repo.ID, t.number)
	if err != nil {
		return err
	}
	if judged { // what a push takes away does not wait for a stranger's turn
		if err := t.write(ctx, (*change).threadChanged); err != nil {
			return err
		}
	}
	stranger, err := t.ration(ctx)
	if err != nil {
		return err
	}
	// A stranger costs one probe, unless their push taints what we have passed, or
	// they may be exempt.
	if taints := judged && t.event.Pushed; stranger && !taints {
		if sender := t.triggerer(ctx); sender.Access == trust.Denied && !t.mayBeExempt(ctx, sender.Account) {
			return t.conclude(ctx, func(c *change) { c.gate(actionTriggerer, "", sender) })
		}
	}
	return t.weighHead(ctx, &t.event.Sender)
}

// mayBeExempt goes by the last configuration. One that was never read, and
// cannot be now, exempts nobody: an outsider is not marked for its faults.
func (t *task) mayBeExempt(ctx context.Context, who trust.Account) bool {
	if t.lastConfig == nil {
		_, _ = t.readConfig(ctx)
	}
	return t.config.Review.Exempt.CoversAuthor(who)
}

// onClose lets go of a closed pull request's commit, which may be another's head too.
func (t *task) onClose(ctx context.Context) error {
	return t.conclude(ctx, func(c *change) {
		c.nudge(t.number, t.event.SHA)
		if t.event.PullRequest && !c.quiet {
			keys, err := status.Close(c.ctx, c.tx, t.repo.ID, t.event.SHA, t.number)
			c.ok(err)
			c.publish(keys...)
		}
	})
}

func (c *change) threadChanged() {
	c.quiet = c.observing()
	c.endVouch()
	c.nudge(c.number, "")
}

// onEdit acts on a change to a pull request's title, body or base.
func (t *task) onEdit(ctx context.Context) error {
	return t.conclude(ctx, func(c *change) {
		c.threadChanged()
		if held := c.held(t.event.SHA, status.Review); t.event.Rebased && (held.State == status.Success || held.State == status.Pending) {
			// The commit is the same, but what it would merge is not what was reviewed.
			c.verdict(t.event.SHA, status.Review, status.Verdict{State: status.Error, Description: "The base branch has changed. Ask for a new review"})
		}
	})
}

// weighHead runs both gates on the pull request's present head. Without a
// sender, its author stands in.
func (t *task) weighHead(ctx context.Context, sender *trust.Account) error {
	var reads sync.WaitGroup
	reads.Go(func() { t.subject, _ = t.readSubject(ctx, t.number, true) })
	if sender != nil {
		reads.Go(func() { t.checker.Person(ctx, *sender) })
	}
	bots, err := t.readConfig(ctx)
	if reads.Wait(); err != nil {
		return err
	}
	t.checker = t.checker.WithBots(bots)
	s, err := t.currentSubject(ctx, true)
	if err != nil {
		return err
	}
	if s.pull.State != "open" {
		return t.dismiss(ctx)
	}
	if sender == nil {
		sender = &s.author
	}
	ask := runs.Ask{Role: trust.Reviewer, Command: "automatic", Requester: *sender, Text: "Review this pull request.", Automatic: true}
	p, err := t.examine(ctx, ask, true, nil)
	no, isBarred := errors.AsType[*barred](err)
	if err != nil && !isBarred {
		return err
	}
	exemption, err := t.exemption(ctx, s, no, p)
	if err != nil {
		return err
	}
	asker := trust.Party{Part: trust.Triggerer, Account: *sender, Decision: t.checker.Check(ctx, *sender)}
	if !isBarred && p.vouched == nil && asker.Access == trust.Unknown {
		return unknownAccess(topicThread, asker)
	}
	return t.conclude(ctx, func(c *change) {
		c.exempt(s.headSHA, exemption)
		switch {
		case isBarred:
			c.barUnasked(no)
		case t.event != nil && p.vouched == nil && !asker.Access.Admits():
			c.gate(actionTriggerer, "", asker)
		case exemption == "" && p.vouched == nil && c.wantsReview(s):
			c.admit(ask, p)
		default:
			c.pass("", p)
		}
	})
}

// barUnasked leaves an outsider's pull request unmarked, but takes back what
// was granted before we heard who had pushed.
func (c *change) barUnasked(no *barred) {
	if c.held(c.knownHead(), status.Trust).State == "" {
		c.gate(actionAuthor, "", no.parties...)
	} else {
		c.bar("", no)
	}
	pushes, err := repos.PushesTo(c.ctx, c.tx, c.repo.ID, c.number)
	c.ok(err)
	// The head may have moved on since the commit that the event tells of.
	since := cmp.Or(c.namedHead(), c.knownHead())
	c.withdraw(func(r *runs.Run) bool { return r.Role != trust.Vouched && !pushes.Behind(r.HeadSHA, since) }, no.Error())
}

// exemption says why the head needs no review, or returns "". An exempt author
// need not be trusted, but everyone else who had a hand in it must be. Exempt
// paths count only in trusted work.
func (t *task) exemption(ctx context.Context, s *subject, no *barred, p *passage) (string, error) {
	exempt := t.config.Review.Exempt
	trusted := p != nil && p.vouched == nil
	if exempt.CoversAuthor(s.author) && (trusted || no != nil && !slices.ContainsFunc(no.parties, func(party trust.Party) bool {
		return party.Account.ID != s.author.ID && !party.Access.Admits()
	})) {
		return "its author is exempt", nil
	}
	if !trusted || len(exempt.Paths) == 0 {
		return "", nil
	}
	diff, err := t.client.Compare(ctx, t.repo.Repo, s.baseSHA, s.headSHA)
	if err != nil {
		return "", couldNot(topicThread, "the changed files could not be read", err)
	}
	if diff.Complete && exempt.CoversPaths(diff.Paths()) {
		return "it changes only exempt paths", nil
	}
	return "", nil
}

// exempt passes a commit that has no verdict or, with no reason why, takes such a pass back.
func (c *change) exempt(sha, why string) {
	const waived = "Waived by the repository's configuration: "
	switch held := c.held(sha, status.Review); {
	case why == "" && strings.HasPrefix(held.Description, waived):
		c.record(audit.Entry{Action: actionExempt, Outcome: audit.Denied, Reason: sha + " is no longer exempt"})
		c.verdict(sha, status.Review, status.Verdict{State: status.Error, Description: "This commit is no longer exempt. Ask for a review"})
	case why != "" && held.State == "":
		c.record(audit.Entry{Action: actionExempt, Outcome: audit.Allowed, Reason: sha + " needs no review: " + why})
		c.verdict(sha, status.Review, status.Verdict{State: status.Success, Description: waived + why})
	}
}

// wantsReview reports whether the head is due an automatic review that nothing
// else will give it.
func (c *change) wantsReview(s *subject) bool {
	if !c.config.Review.Automatic || s.pull.Draft || c.held(s.headSHA, status.Review).State != "" {
		return false
	}
	if slices.ContainsFunc(c.openRuns(c.number), func(r *runs.Run) bool { return r.State == runs.Queued && r.Role.Reviews() }) {
		return false
	}
	// A delivery may not have heard of its pull request yet, so go by the branch.
	opener, err := runs.Get(c.ctx, c.tx, strings.TrimPrefix(s.pull.Head.Ref, runs.BranchPrefix))
	if errors.Is(err, store.ErrNotFound) || c.ok(err) && opener.Delivery == nil {
		return true
	}
	if err != nil {
		return false
	}
	d, err := delivery.Get(c.ctx, c.tx, opener.Delivery.ID)
	return c.ok(err) && d.Closed
}

const (
	recheckDelay    = 15 * time.Second
	recheckInterval = 15 * time.Minute // at the most
	recheckPatience = 72 * time.Hour
)

// recheckJob evaluates again a sallyport/trust error that an outage left.
type recheckJob struct {
	Repository int64     `json:"repository"`
	Number     int       `json:"number"`
	SHA        string    `json:"sha"`
	Since      time.Time `json:"since"`
}

func (recheckJob) Kind() string { return "recheck_trust" }

func (h *Handlers) recheck(ctx context.Context, job recheckJob, _ int) error {
	unlock, err := h.DB.Lock(ctx, threadLock(job.Repository, job.Number))
	if err != nil {
		return err
	}
	defer unlock()
	t, err := h.taskOn(ctx, job.Repository, job.Number)
	if err != nil {
		return err
	}
	if held, err := status.Get(ctx, h.DB, t.statusKey(job.SHA, status.Trust), job.Number); err != nil || held.State != status.Error {
		return err
	}
	err = t.weighHead(ctx, nil)
	if _, stillUnsure := errors.AsType[*unsure](err); !stillUnsure {
		return err
	}
	if age := time.Since(job.Since); age < recheckPatience {
		return jobs.Later{At: time.Now().Add(min(age, recheckInterval))}
	}
	return nil
}
