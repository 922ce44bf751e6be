package handlers

import (
	"context"
	"maps"
	"slices"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/jobs"
	"sallyport/internal/review"
	"sallyport/internal/runs"
	"sallyport/status"
	"sallyport/trust"
)

// settle ends a run that has reported, failed or run out of time. Otherwise it
// waits for the deadline.
func (h *Handlers) settle(ctx context.Context, job runs.Settle, failures int) error {
	unlock, err := h.DB.Lock(ctx, "run/"+job.RunID)
	if err != nil {
		return err
	}
	defer unlock()
	run, err := runs.Get(ctx, h.DB, job.RunID)
	if err != nil || run.State.Ended() {
		return err
	}
	t, err := h.taskOn(ctx, run.Repository.ID, run.Number)
	if err != nil {
		return err
	}
	if run.State == runs.Reported {
		return t.finish(ctx, run, failures)
	}
	err = t.write(ctx, func(c *change) {
		switch run = c.run(job.RunID); {
		case run == nil || run.State != runs.Waiting && run.State != runs.Running:
		case run.Failure != "":
			c.fail(run, "the agent gave no report")
		case time.Now().Before(run.Deadline):
		case run.State == runs.Waiting:
			c.fail(run, "no agent claimed it within "+run.Config.Limits.Claim.String())
		default:
			c.fail(run, "no report came within "+run.Config.Limits.Run.String())
		}
	})
	if err == nil && !run.State.Ended() {
		return jobs.Later{At: run.Deadline}
	}
	return err
}

// finish counts a report, lands its commits and posts it. The verdict comes
// first, so that nothing which GitHub may refuse stands in its way.
func (t *task) finish(ctx context.Context, run *runs.Run, failures int) error {
	report, err := t.report(ctx, run)
	if err != nil {
		return err
	}
	if run.Role.Reviews() && run.Tally == nil {
		run.Tally = new(trust.Count(report, run.Config.Review.Rules()))
		if err := t.write(ctx, func(c *change) { c.counted(run) }); err != nil {
			return err
		}
	}
	if run.PostID == "" {
		if err := t.prepareReport(ctx, run, report, failures); err != nil {
			return err
		}
	}
	// The thread's next run should find this report in its digest. The post has a
	// job of its own, so one that GitHub refuses holds up nobody.
	_ = t.send(ctx, sendJob{run.PostID}, 0)
	return t.write(ctx, func(c *change) {
		if run := c.run(run.ID); run != nil && run.State == runs.Reported {
			c.end(run, runs.Finished, "it reported")
		}
	})
}

func (t *task) report(ctx context.Context, run *runs.Run) (trust.Report, error) {
	raw, err := runs.ReadFile(ctx, t.DB, run.ID, runs.Report)
	if err != nil {
		return trust.Report{}, err
	}
	return trust.ParseReport(run.ReportType, raw)
}

var tallyStates = map[trust.Result]struct {
	state   status.State
	outcome audit.Outcome
}{
	trust.Converged:   {status.Success, audit.Allowed},
	trust.Blocked:     {status.Failure, audit.Denied},
	trust.Uncountable: {status.Error, audit.Unknown},
}

// counted stores a reported run's tally. Only settle changes such a run.
func (c *change) counted(run *runs.Run) {
	result := tallyStates[run.Tally.Result]
	c.ok(runs.Save(c.ctx, c.tx, run))
	c.record(audit.With(audit.Entry{RunID: run.ID, Action: actionTally, Outcome: result.outcome, Reason: run.Tally.Reason}, run.Tally))
	c.reviewed(run, result.state, run.Tally.Reason)
	c.nudge(run.Number, "")
}

func (t *task) prepareReport(ctx context.Context, run *runs.Run, report trust.Report, failures int) error {
	var note string
	if run.Pushed {
		var err error
		if run.Landing, note, err = t.land(ctx, run, failures); err != nil {
			return err
		}
	}
	p := t.layOut(ctx, run, report)
	return t.write(ctx, func(c *change) {
		if note != "" {
			p.Bodies = append(p.Bodies, note)
			c.record(audit.Entry{RunID: run.ID, Action: actionLanded, Outcome: audit.Noted, Reason: note})
		}
		run.Dismissed, run.PostID = report.Dismissed, c.post(p)
		c.ok(runs.Save(c.ctx, c.tx, run))
		if run.Role.Pushes() {
			c.nudge(run.Number, "")
		}
	})
}

// layOut makes a review of a reviewer's report on a pull request, and a comment
// or a reply of any other.
func (t *task) layOut(ctx context.Context, run *runs.Run, report trust.Report) post {
	in := review.Input{
		Report: report, Tally: run.Tally, Commit: run.HeadSHA, RunURL: t.runURL(run.ID),
		Commands: slices.Sorted(maps.Keys(run.Config.Commands)),
	}
	p := post{RunID: run.ID, Bodies: review.Render(in).Bodies}
	if !run.Role.Reviews() || !run.PullRequest {
		p.ReplyTo = run.ReplyTo
		return p
	}
	p.Commit = run.HeadSHA
	if !slices.ContainsFunc(report.Findings, func(f trust.Finding) bool { return f.Path != "" }) {
		return p
	}
	diff, _ := t.client.Compare(ctx, t.repo.Repo, run.BaseSHA, run.HeadSHA) // without it, every finding goes in the body
	in.Patches = map[string]string{}
	for _, file := range diff.Files {
		in.Patches[file.Path] = file.Patch
	}
	if anchored := review.Render(in); len(anchored.Comments) > 0 {
		p.Unsplit, p.Bodies = p.Bodies, anchored.Bodies
		for _, comment := range anchored.Comments {
			p.Comments = append(p.Comments, gh.InlineComment(comment))
		}
	}
	return p
}
