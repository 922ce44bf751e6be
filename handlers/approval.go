package handlers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"sallyport/gateway"
	"sallyport/internal/command"
	"sallyport/internal/inert"
	"sallyport/internal/runs"
	"sallyport/internal/store"
)

// shownArguments leaves room in a comment for all else.
const shownArguments = 50_000

// announce tells a run's thread of a tool call that waits, or of how it ended.
func (h *Handlers) announce(ctx context.Context, job runs.Announce, _ int) error {
	request, err := h.Gateway.Request(ctx, job.CompanyID, job.RequestID)
	if err != nil || !job.Final && request.Status != gateway.Pending {
		return err
	}
	run, err := runs.Get(ctx, h.DB, request.RunID)
	if err != nil {
		return err
	}
	t, err := h.taskOn(ctx, run.Repository.ID, run.Number)
	if err != nil {
		return err
	}
	p := post{ID: request.ID + "-asked", Bodies: []string{question(request, h.runURL(run.ID))}}
	if job.Final {
		p = post{ID: request.ID + "-ended", Bodies: []string{
			fmt.Sprintf("The call to %s (request `%s`) is **%s**: %s", inert.Code(request.Tool), request.ID, request.Status, inert.Code(request.Reason)),
		}}
	}
	return t.write(ctx, func(c *change) { c.post(p) })
}

func question(r gateway.Request, runURL string) string {
	arguments := fmt.Sprintf("Its arguments take %d bytes, too many to show here. **Read them on the [run's page](%s) before you answer.**", len(r.Arguments), runURL)
	var indented bytes.Buffer
	if json.Indent(&indented, r.Arguments, "", "  ") == nil {
		if block := inert.Block(indented.String()); len(block) <= shownArguments {
			arguments = "The agent wrote these arguments:\n\n" + block
		}
	}
	if n := r.Redaction.Count; n > 0 {
		arguments += fmt.Sprintf("\n\n**%d value(s) look like secrets and are not shown, but would be sent.** An agent can hide any text that way, so deny what you cannot account for.", n)
	}
	return fmt.Sprintf("The agent of this [run](%s) asks to call %s, a **%s** tool. %s\n\nA writer can answer, until %s, with one of:\n\n```\n/sallyport approve %[6]s\n```\n\n```\n/sallyport deny %[6]s\n```",
		runURL, inert.Code(r.Tool), r.Risk, arguments, r.ExpiresAt.UTC().Format(time.RFC3339), r.ID)
}

// answerRequest approves or denies a call. Both can be repeated, so they may
// come before the event is concluded.
func (t *task) answerRequest(ctx context.Context, control command.Control) error {
	var id string
	if len(control.Args) > 0 {
		id = strings.ToLower(strings.Trim(control.Args[0], "`.,:;"))
	}
	if here, err := t.askedHere(ctx, id); err != nil {
		return err
	} else if !here {
		return t.refuse(ctx, "`/sallyport "+string(control.Verb)+"` needs the id of a request that was made on this thread")
	}
	if t.observing() {
		return t.dismiss(ctx)
	}
	var err error
	if by := t.event.Sender.Login; control.Verb == command.Approve {
		_, err = t.Gateway.Approve(ctx, t.repo.CompanyID(), id, by)
	} else {
		_, err = t.Gateway.Deny(ctx, t.repo.CompanyID(), id, by, afterFirstWord(control))
	}
	if refused, ok := errors.AsType[*gateway.Error](err); ok && refused.Status < 500 {
		return t.refuse(ctx, inert.Code(refused.Message))
	} else if err != nil {
		return err
	}
	return t.conclude(ctx, (*change).acknowledge)
}

// askedHere reports whether a request is that of a run on the task's thread. A
// writer of one repository has no say in another of the same installation.
func (t *task) askedHere(ctx context.Context, id string) (bool, error) {
	request, err := t.Gateway.Request(ctx, t.repo.CompanyID(), id)
	if refused, ok := errors.AsType[*gateway.Error](err); ok && refused.Code == gateway.NotFound {
		return false, nil
	}
	if err != nil || request.SessionID != "" {
		return false, err
	}
	run, err := runs.Get(ctx, t.DB, request.RunID)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && run.Repository.ID == t.repo.ID && run.Number == t.number, err
}
