// Package access applies the permission law to accounts, with GitHub's answers.
package access

import (
	"context"
	"slices"
	"strings"
	"sync"

	"sallyport/internal/gh"
	"sallyport/trust"
)

// Checker serves one decision, and must be dropped after it: it asks GitHub
// about each person once, and keeps even a failure. It is safe for concurrent use.
type Checker struct {
	bots   trust.Allowlist
	probes *probes
	others func(trust.Account) trust.Decision // for a bot that is not in bots; may be nil
}

// New returns a checker for repo that trusts the given bots as authors.
func New(client *gh.Client, repo gh.Repo, bots trust.Allowlist) *Checker {
	return &Checker{bots: bots, probes: &probes{ask: client.Prober(repo), byLogin: map[string]*pending{}}}
}

// WithBots returns a checker with another allowlist that shares this one's probes.
func (c *Checker) WithBots(bots trust.Allowlist) *Checker {
	return &Checker{bots: bots, probes: c.probes}
}

// WithOtherBots returns a checker that leaves unlisted bots to decide, for an
// allowlist that is costly to complete.
func (c *Checker) WithOtherBots(decide func(trust.Account) trust.Decision) *Checker {
	return &Checker{bots: c.bots, probes: c.probes, others: decide}
}

// Check decides about an author, an editor or a pusher.
func (c *Checker) Check(ctx context.Context, who trust.Account) trust.Decision {
	if c.others != nil && who.IsBot() && !c.bots.Has(who) {
		return c.others(who)
	}
	return trust.Decide(who, c.bots, func() trust.Probe { return c.probes.get(ctx, who.Login) })
}

// Person decides about someone who asks or approves, which no bot may do.
func (c *Checker) Person(ctx context.Context, who trust.Account) trust.Decision {
	return c.WithBots(nil).Check(ctx, who)
}

// Parties returns a copy of parties with their decisions, made concurrently.
// A triggerer is decided as a Person.
func (c *Checker) Parties(ctx context.Context, parties []trust.Party) []trust.Party {
	decided := slices.Clone(parties)
	var group sync.WaitGroup
	for i, party := range decided {
		decide := c.Check
		if party.Part == trust.Triggerer {
			decide = c.Person
		}
		group.Go(func() { decided[i].Decision = decide(ctx, party.Account) })
	}
	group.Wait()
	return decided
}

type probes struct {
	ask func(ctx context.Context, login string) trust.Probe

	mu      sync.Mutex
	byLogin map[string]*pending
}

type pending struct {
	done      chan struct{}
	probe     trust.Probe
	abandoned bool // whoever asked gave up, which says nothing about the person
}

func (p *probes) get(ctx context.Context, login string) trust.Probe {
	key := strings.ToLower(login)
	for {
		p.mu.Lock()
		answer, asked := p.byLogin[key]
		if !asked {
			answer = &pending{done: make(chan struct{})}
			p.byLogin[key] = answer
		}
		p.mu.Unlock()

		if !asked {
			return p.settle(ctx, key, login, answer)
		}
		select {
		case <-answer.done:
			if !answer.abandoned {
				return answer.probe
			}
		case <-ctx.Done():
			return trust.Probe{Failure: gh.Reason(ctx.Err())}
		}
	}
}

func (p *probes) settle(ctx context.Context, key, login string, answer *pending) trust.Probe {
	defer close(answer.done)
	answer.probe = p.ask(ctx, login)
	if answer.abandoned = ctx.Err() != nil; answer.abandoned {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.byLogin, key)
	}
	return answer.probe
}
