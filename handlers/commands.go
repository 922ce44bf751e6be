package handlers

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sallyport/internal/command"
	"sallyport/internal/runs"
	"sallyport/trust"
)

// onText is the triggerer gate: it acts on a command, if a writer gave it.
func (t *task) onText(ctx context.Context) error {
	stranger, err := t.ration(ctx)
	if err != nil {
		return err
	}
	text := t.event.Text
	control, isControl := command.FindControl(text.Body)
	fires := func() bool {
		_, found := command.Find(text.Body, t.config.Commands)
		return found || isControl
	}

	// A stranger costs one probe. For anyone else the reads overlap.
	if stranger || t.event.Sender.IsBot() {
		if asker := t.triggerer(ctx); asker.Access == trust.Denied {
			return t.ignore(ctx, asker, fires)
		}
	}
	var reads sync.WaitGroup
	reads.Go(func() { t.triggerer(ctx) })
	if fires() { // under the last configuration, so it is likely to be needed
		reads.Go(func() { t.subject, _ = t.readSubject(ctx, t.number, t.event.PullRequest) })
	}
	bots, configErr := t.readConfig(ctx)
	reads.Wait()

	asker := t.triggerer(ctx)
	switch {
	case asker.Access == trust.Denied:
		return t.ignore(ctx, asker, fires)
	case !fires() && (configErr == nil || t.lastConfig != nil && !asker.Access.Admits()):
		return t.onChatter(ctx)
	case !asker.Access.Admits():
		return unknownAccess(topicTriggerer, asker)
	case !fires() && t.lastConfig != nil: // most likely no command, so no status is set
		return configErr
	}
	t.asker = &asker
	if configErr != nil && !stops(control) { // a broken file must not keep an agent going
		return configErr
	}
	t.checker = t.checker.WithBots(bots)
	if t.stale() {
		return t.refuse(ctx, fmt.Sprintf("the command is %s old, because Sallyport was out of reach or rate limited. Repeat it if you still want it",
			t.event.Age().Round(time.Minute)))
	}
	if isControl {
		return t.onControl(ctx, control)
	}
	request, _ := command.Find(text.Body, t.config.Commands)
	if request.Role == trust.Delivery {
		return t.startDelivery(ctx, request.Name)
	}
	return t.request(ctx, t.ask(request.Role, request.Name, text.Body), nil)
}

// triggerer decides about the sender, and about the text's author should the two differ.
func (t *task) triggerer(ctx context.Context) trust.Party {
	parties := []trust.Party{{Part: trust.Triggerer, Account: t.event.Sender}}
	if text := t.event.Text; text != nil && text.Author != t.event.Sender {
		parties = append(parties, trust.Party{Part: trust.Triggerer, Account: text.Author})
	}
	return trust.Gate(t.checker.Parties(ctx, parties))
}

// ignore says nothing to someone who may not ask, and records it if they did.
func (t *task) ignore(ctx context.Context, asker trust.Party, fires func() bool) error {
	if t.lastConfig == nil && !t.configRead && !fires() {
		_, _ = t.readConfig(ctx) // the repository may have commands of its own; only the record depends on it
	}
	asked := fires()
	return t.conclude(ctx, func(c *change) {
		if asked {
			c.gate(actionTriggerer, "", asker)
		}
	})
}

// onChatter handles a text that only looked like a command.
func (t *task) onChatter(ctx context.Context) error {
	if t.event.Text.Objects {
		return t.onReview(ctx)
	}
	return t.dismiss(ctx)
}

func (t *task) ask(role trust.Role, name, words string) runs.Ask {
	text := t.event.Text
	return runs.Ask{
		Role: role, Command: name, Requester: t.event.Sender, Text: words,
		Inline: text.Inline, ReplyTo: text.ReplyTo, React: text.React,
	}
}

func (t *task) refuse(ctx context.Context, reason string) error {
	return t.conclude(ctx, func(c *change) { c.refuse(reason) })
}
