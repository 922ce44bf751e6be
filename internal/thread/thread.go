// Package thread reads an issue or a pull request from GitHub into a digest.
package thread

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sallyport/digest"
	"sallyport/internal/access"
	"sallyport/internal/gh"
	"sallyport/trust"
)

// maxProbes is just under a token's 32 requests in flight, so that a page never
// queues behind probes: it may name more people to ask about.
const maxProbes = 30

// Query says which thread to read.
type Query struct {
	Repo        gh.Repo
	Number      int
	PullRequest bool            // read reviews and inline comments too
	Opening     *digest.Opening // nil leaves out the title and the body
	// Editor, if set, returns a comment's last editor, or nil. It is called concurrently.
	Editor func(digest.Source, int64) *trust.Account
}

// Read returns the digest of the whole thread, or an error; never a part.
//
// If someone's permission could not be told, the error holds a
// *digest.UnknownError. If a rate limit was in the way, it holds a
// *gh.ThrottledError. A thread with more than 900 authors always meets one, so
// it can be read only with a gh.Patient context.
func Read(ctx context.Context, client *gh.Client, checker *access.Checker, q Query) (digest.Digest, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	ahead := &lookahead{checker: checker, fail: cancel, slots: make(chan struct{}, maxProbes)}
	defer ahead.group.Wait()
	defer cancel(nil)

	comments, err := client.Thread(ctx, q.Repo, q.Number, q.PullRequest, func(page []digest.Comment) {
		ahead.start(ctx, q.thread(page).Accounts())
	})
	if err == nil {
		ahead.group.Wait()
	}
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	var result digest.Digest
	if err == nil {
		result, err = digest.Filter(q.thread(comments), func(who trust.Account) trust.Decision { return checker.Check(ctx, who) })
	}
	if err == nil {
		return result, nil
	}
	if _, unknown := errors.AsType[*digest.UnknownError](err); unknown && client.ThrottledUntil().After(time.Now()) {
		err = fmt.Errorf("%w (%w)", err, &gh.ThrottledError{Until: client.ThrottledUntil()})
	}
	return digest.Digest{}, fmt.Errorf("reading %s#%d: %w", q.Repo, q.Number, err)
}

// Reason says why Read failed, in a few words that may be shown in public.
func Reason(err error) string {
	if unknown, ok := errors.AsType[*digest.UnknownError](err); ok {
		return "an author's permission could not be checked: " + unknown.Reason
	}
	return gh.Reason(err)
}

func (q Query) thread(comments []digest.Comment) digest.Thread {
	if q.Editor != nil {
		for i, comment := range comments {
			comments[i].Editor = q.Editor(comment.Source, comment.ID)
		}
	}
	return digest.Thread{Repository: q.Repo.String(), Number: q.Number, Opening: q.Opening, Comments: comments}
}

// lookahead asks about people while pages are still being read. The first
// unknown answer ends the read: in an outage, the rest would each be retried
// in vain.
type lookahead struct {
	checker *access.Checker
	fail    context.CancelCauseFunc
	slots   chan struct{}
	seen    sync.Map // of trust.Account
	group   sync.WaitGroup
}

func (l *lookahead) start(ctx context.Context, accounts []trust.Account) {
	for _, who := range accounts {
		if _, seen := l.seen.LoadOrStore(who, true); seen {
			continue
		}
		l.group.Go(func() {
			l.slots <- struct{}{}
			defer func() { <-l.slots }()
			if ctx.Err() != nil {
				return
			}
			if decision := l.checker.Check(ctx, who); decision.Access == trust.Unknown {
				l.fail(&digest.UnknownError{Login: who.Login, Reason: decision.Reason})
			}
		})
	}
}
