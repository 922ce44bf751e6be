package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"sallyport/internal/delivery"
	"sallyport/internal/gh"
	"sallyport/internal/inert"
)

const (
	mirrorRetries = 20
	shownHistory  = 20
)

var labelColors = map[string]string{delivery.LabelReady: "0e8a16", delivery.LabelNeedsHuman: "d93f0b", delivery.LabelPaused: "fbca04"}

// mirrorJob makes a delivery's labels and its progress comment show what is stored.
type mirrorJob struct {
	ID string `json:"id"`
}

func (mirrorJob) Kind() string { return "mirror_delivery" }

func (h *Handlers) mirror(ctx context.Context, job mirrorJob, failures int) error {
	unlock, err := h.DB.Lock(ctx, "mirror/"+job.ID)
	if err != nil {
		return err
	}
	defer unlock()
	d, err := delivery.Get(ctx, h.DB, job.ID)
	if err != nil {
		return err
	}
	t, err := h.taskOn(ctx, d.Repository, d.Issue)
	if err != nil || t.observing() {
		return err
	}
	var writes errgroup.Group
	writes.Go(func() error { return t.showProgress(ctx, d) })
	writes.Go(func() error { return t.setLabels(ctx, d.Thread(), d.Labels()) })
	if d.PullRequest != 0 {
		writes.Go(func() error { return t.setLabels(ctx, d.Issue, nil) })
	}
	if err := writes.Wait(); err != nil && worthRetrying(err, failures, mirrorRetries) {
		return err
	}
	return nil
}

// setLabels leaves other people's labels alone.
func (t *task) setLabels(ctx context.Context, number int, want []string) error {
	issue, err := t.client.Issue(ctx, t.repo.Repo, number)
	if err != nil {
		return err
	}
	missing := slices.Clone(want)
	for _, name := range issue.Labels {
		if i := slices.Index(missing, strings.ToLower(name)); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else if delivery.OwnsLabel(name) {
			if err := t.client.RemoveLabel(ctx, t.repo.Repo, number, name); err != nil {
				return err
			}
		}
	}
	for _, name := range missing {
		label := gh.Label{Name: name, Color: cmp.Or(labelColors[name], "c5def5"), Description: "Mirrors a Sallyport delivery"}
		if err := t.client.EnsureLabel(ctx, t.repo.Repo, label); err != nil {
			return err
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return t.client.AddLabels(ctx, t.repo.Repo, number, missing...)
}

// showProgress keeps one comment on the issue up to date, and posts it again if
// someone has deleted it.
func (t *task) showProgress(ctx context.Context, d *delivery.Delivery) error {
	text := t.progress(d)
	if d.CommentID != 0 {
		if err := t.client.EditComment(ctx, t.repo.Repo, d.CommentID, text); !errors.Is(err, gh.ErrNotFound) {
			return err
		}
	}
	comments, err := t.client.IssueComments(ctx, t.repo.Repo, d.Issue)
	if err != nil {
		return err
	}
	posted := gh.Posted{ID: findMarked(comments, marker(d.ID))}
	if posted.ID == 0 {
		posted, err = t.client.Comment(ctx, t.repo.Repo, d.Issue, text)
	} else {
		err = t.client.EditComment(ctx, t.repo.Repo, posted.ID, text)
	}
	if err != nil {
		return err
	}
	return t.write(ctx, func(c *change) {
		if latest, err := delivery.Get(c.ctx, c.tx, d.ID); c.ok(err) {
			latest.CommentID = posted.ID
			c.ok(delivery.Save(c.ctx, c.tx, latest))
		}
	})
}

func (t *task) progress(d *delivery.Delivery) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n### Delivery: %s\n\n", marker(d.ID), d.Phase)
	if d.PullRequest != 0 {
		fmt.Fprintf(&b, "Pull request #%d, after %d of %d rounds of corrections. ", d.PullRequest, d.Round, d.Config.MaxRounds)
	}
	switch {
	case d.Closed:
	case d.Paused:
		b.WriteString("It is **paused**: `/sallyport resume` continues it. ")
	case d.Phase == delivery.Ready:
		b.WriteString("A person can merge it. ")
	case d.Phase == delivery.NeedsHuman && d.Dismissed > 0:
		b.WriteString("`/sallyport waive <commit SHA> <reason>` on the pull request accepts the dismissals, and `/sallyport resume` verifies again. ")
	case d.Phase == delivery.NeedsHuman:
		b.WriteString("A writer's push, or `/sallyport resume`, has it try again. ")
	}
	fmt.Fprintf(&b, "[Details](%s)\n\n", t.threadURL(d.Repository, d.Issue))
	for _, entry := range d.History[max(len(d.History)-shownHistory, 0):] {
		fmt.Fprintf(&b, "1. **%s**: %s", entry.Phase, inert.Code(entry.Reason))
		if entry.SHA != "" {
			fmt.Fprintf(&b, " on %.12s", entry.SHA)
		}
		if entry.RunID != "" {
			fmt.Fprintf(&b, " ([run](%s))", t.runURL(entry.RunID))
		}
		b.WriteString("\n")
	}
	return b.String()
}
