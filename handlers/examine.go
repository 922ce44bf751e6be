package handlers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"sallyport/digest"
	"sallyport/internal/gh"
	"sallyport/internal/repos"
	"sallyport/internal/runs"
	"sallyport/internal/thread"
	"sallyport/trust"
)

// passage is what has come through the author gate: all that a run needs to start.
type passage struct {
	pin     runs.Pin
	digest  digest.Digest
	vouched *repos.Vouch
}

// barred is the error for "no" from the author gate.
type barred struct{ parties []trust.Party }

// Error names a part, never an account: it is posted, and digests trust our posts.
func (b *barred) Error() string {
	party := trust.Gate(b.parties)
	who := "the " + string(party.Part)
	if party.Part == trust.Pusher {
		who = "someone who pushed to it"
	}
	return who + " is not trusted (" + party.Reason + ")"
}

// examine is the author gate. It returns a *barred, an *unsure, or the thread
// frozen. offered is a vouch that has been given but not yet stored.
func (t *task) examine(ctx context.Context, ask runs.Ask, pullRequest bool, offered *repos.Vouch) (*passage, error) {
	var issue *passage
	var issueErr error
	var reads sync.WaitGroup
	defer reads.Wait()
	if ask.Delivery != nil && pullRequest { // the issue is what the pull request is judged against
		reads.Go(func() { issue, issueErr = t.examineIssue(ctx, ask.Delivery.Issue) })
	}
	s, err := t.currentSubject(ctx, pullRequest)
	if err != nil {
		return nil, err
	}
	parties, err := t.parties(ctx, s)
	if err != nil {
		return nil, err
	}
	p, err := t.admit(ctx, s, ask, parties, offered)
	if reads.Wait(); err != nil {
		return nil, err
	}
	if issueErr != nil {
		return nil, issueErr
	}
	p.pin.Request = p.digest.Request(ask.Text)
	if issue != nil {
		p.pin.Gates = append(p.pin.Gates, issue.pin.Gates...)
		p.pin.Request += fmt.Sprintf("\n\nThe issue that this pull request delivers, #%d:\n\n%s", ask.Delivery.Issue, issue.digest.Markdown())
	}
	return p, nil
}

func (t *task) examineIssue(ctx context.Context, number int) (*passage, error) {
	s, err := t.readSubject(ctx, number, false)
	if err != nil {
		return nil, err
	}
	return t.freeze(ctx, s, digest.Opening{Standing: digest.Trusted}, []trust.Party{{Part: trust.IssueAuthor, Account: s.author}})
}

// admit picks the way in: a writer's own words, a vouch, or the authors' standing.
func (t *task) admit(ctx context.Context, s *subject, ask runs.Ask, parties []trust.Party, vouch *repos.Vouch) (p *passage, err error) {
	if ask.Adopted {
		return t.freeze(ctx, s, digest.Opening{Standing: digest.Withheld}, []trust.Party{{Part: trust.Author, Account: ask.Requester}})
	}
	if vouch == nil && s.pull != nil {
		if vouch, err = repos.VouchOn(ctx, t.DB, t.repo.ID, s.number); err != nil {
			return nil, err
		}
	}
	mayVouch := t.config.Vouching && ask.Role.Reviews() && ask.Delivery == nil && vouch.Covers(s.headSHA, s.title, s.body)
	if !mayVouch || trust.Gate(t.checker.Parties(ctx, parties)).Access.Admits() {
		return t.freeze(ctx, s, digest.Opening{Standing: digest.Trusted}, parties)
	}
	p, err = t.freeze(ctx, s, digest.Opening{Standing: digest.Vouched, VouchedBy: vouch.By.Login}, []trust.Party{{Part: trust.Voucher, Account: vouch.By}})
	if err == nil {
		p.vouched = vouch
	}
	return p, err
}

// freeze gates the parties, and meanwhile builds the digest, which it returns
// only if every one of them is granted.
func (t *task) freeze(ctx context.Context, s *subject, opening digest.Opening, parties []trust.Party) (*passage, error) {
	opening.Author, opening.Title, opening.Body = s.author, s.title, s.body
	editors, err := repos.LastEditors(ctx, t.DB, t.repo.ID, s.number)
	if err != nil {
		return nil, err
	}
	reading, stop := context.WithCancel(gh.Patient(ctx))
	defer stop()
	var gate sync.WaitGroup
	gate.Go(func() {
		if parties = t.checker.Parties(ctx, parties); trust.Gate(parties).Access == trust.Denied {
			stop()
		}
	})
	var frozen digest.Digest
	if err = thread.WithholdEdited(reading, t.checker, editors, &opening); err == nil {
		frozen, err = thread.Read(reading, t.client, t.checker,
			thread.Query{Repo: t.repo.Repo, Number: s.number, PullRequest: s.pull != nil, Opening: &opening, Editor: editors.Of})
	}
	gate.Wait()

	switch settled := trust.Gate(parties); {
	case settled.Access == trust.Denied:
		return nil, &barred{parties}
	case !settled.Access.Admits():
		return nil, unknownAccess(topicThread, settled)
	case err != nil:
		return nil, couldNot(topicThread, "the thread could not be read whole", err)
	}
	pin := runs.Pin{
		HeadSHA: s.headSHA, BaseRef: s.baseRef, BaseSHA: s.baseSHA, Config: t.config,
		DigestSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(frozen.Markdown()))),
		Gates:        slices.Clone(parties), Withheld: frozen.WithheldLogins(),
	}
	if opening.Standing == digest.Trusted {
		pin.Title = digest.CleanTitle(s.title)
	}
	if len(pin.Withheld) > 0 {
		zerolog.Ctx(ctx).Info().Str("thread", t.repo.Thread(s.number)).Strs("logins", pin.Withheld).Msg("withheld comments")
	}
	return &passage{pin: pin, digest: frozen}, nil
}
