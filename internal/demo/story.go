package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
)

// patience bounds each wait. It is reached only when something is broken.
const patience = time.Minute

// story is the demo in progress. Its steps end it by panicking with a stop,
// which tell recovers, so they belong to tell's goroutine.
type story struct {
	*stage.Stage
	page
	program, dir string
	tracker      *tracker

	ctx        context.Context
	jobs       sync.WaitGroup
	dispatches int // that the story has taken up
}

type stop struct{ error }

// deviation is something that did not happen as told.
type deviation struct{ error }

var errInterrupted = errors.New("the demo was interrupted")

func (s *story) tell(ctx context.Context, steps func()) (err error) {
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithCancel(ctx)
	defer s.jobs.Wait()
	defer cancel()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case stop:
			if err = cause.error; ctx.Err() != nil {
				err = errInterrupted
			}
		default:
			if ctx.Err() == nil {
				panic(cause)
			}
			err = errInterrupted // a terminal's interrupt also reaches the simulated GitHub's git
		}
	}()
	steps()
	return nil
}

func check(err error) {
	if err != nil {
		panic(stop{deviation{fmt.Errorf("the demo did not go as told: %w", err)}})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(holds bool, otherwise string, args ...any) {
	if !holds {
		check(fmt.Errorf(otherwise, args...))
	}
}

func (s *story) until(what string, done func() bool) {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	expect(s.Hub.Wait(ctx, done) == nil, "waited in vain for %s", what)
}

// settle lets the service finish what is due, so that an absence means something.
func (s *story) settle() {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	check(s.Settle(ctx))
}

// comment has someone write on a thread, and tells of it.
func (s *story) comment(thread *ghsim.Issue, who *ghsim.Account, body string) {
	s.action(who.Login, "on #%d: %s", thread.Number, body)
	thread.Comment(who, body)
}

// status waits for the gatekeeper to give a status a state, and words it.
func (s *story) status(sha, name, state string) string {
	var status ghsim.Status
	s.until(name+" to be "+state, func() bool {
		status = s.Repo.Status(sha, name)
		return status.State == state
	})
	expect(status.Creator == s.Gatekeeper.Bot, "%s was posted by %s", name, status.Creator.Login)
	return fmt.Sprintf("%s = %s on %.7s: %s", status.Context, status.State, sha, status.Description)
}

// told waits for a comment of the gatekeeper's that holds some words.
func (s *story) told(thread *ghsim.Issue, words string) (body string) {
	s.until(fmt.Sprintf("a comment on #%d with %q", thread.Number, words), func() bool {
		return slices.ContainsFunc(thread.CommentsBy(s.Gatekeeper.Bot), func(c ghsim.Comment) bool {
			body = c.Body
			return strings.Contains(body, words)
		})
	})
	return body
}

// recorded waits for an audit record, and returns the latest that fits.
func (s *story) recorded(f audit.Filter) audit.Record {
	var found []audit.Record
	s.until(fmt.Sprintf("an audit record of %s that is %s", f.ActionPrefix, f.Outcome), func() bool {
		found = must(audit.List(s.ctx, s.Service.DB, f, 0, 1))
		return len(found) > 0
	})
	return found[0]
}

func (s *story) introduce() {
	s.heading("Sallyport demo")
	s.prose("The service, its signed webhooks, git and MCP are real. GitHub is simulated and the agent is scripted: "+
		"no model is called, and nothing leaves this machine. Each outcome is read back from the service or the "+
		"simulated GitHub. %s is public; %s has write access, and %s has none.", s.Repo.FullName(), s.Maintainer.Login, s.Stranger.Login)
}

func (s *story) chain() {
	s.heading("5. Every decision is on the record")
	s.settle()
	head := must(audit.Verify(s.ctx, s.Service.DB, audit.Head{}))
	expect(head.Seq > 0, "the audit log is empty")
	s.outcome(good, "verified", "the hash chain of %d audit records, up to %.16s", head.Seq, head.Hash)
}

func (s *story) conclude() {
	s.print("")
	s.prose(`Next: "sallyport demo --serve" shows all this in the console; "sallyport setup" makes it real.`)
}
