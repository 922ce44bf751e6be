package handlers

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/rs/zerolog"

	"sallyport/internal/audit"
	"sallyport/internal/events"
	"sallyport/internal/jobs"
	"sallyport/internal/repos"
	"sallyport/internal/store"
	"sallyport/status"
	"sallyport/trust"
)

// change is a task's transaction. Nothing in it touches GitHub: it stores what
// is to be done there, with a job to do it. The first error undoes all of it.
type change struct {
	*task
	ctx     context.Context
	tx      *store.Tx
	err     error
	quiet   bool // observe mode: record, but post nothing
	entries []audit.Entry
	jobs    []jobs.Job
}

// write runs f as one transaction.
func (t *task) write(ctx context.Context, f func(*change)) error {
	return t.DB.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		c := &change{task: t, ctx: ctx, tx: tx}
		f(c)
		if c.err != nil {
			return c.err
		}
		if err := t.Queue.Add(ctx, tx, c.jobs...); err != nil {
			return err
		}
		return audit.Append(ctx, tx, c.entries...)
	})
}

var errDone = errors.New("the event has been acted on")

// conclude is the last write of an event's task. However many workers reach
// it, f takes effect once.
func (t *task) conclude(ctx context.Context, f func(*change)) error {
	err := t.write(ctx, func(c *change) {
		c.quiet = t.observing()
		if t.event != nil {
			if first, err := events.Finish(c.ctx, c.tx, t.event.ID); !c.ok(err) || !first {
				c.ok(errDone)
				return
			}
		}
		if t.configChanged() {
			c.ok(repos.SaveConfig(c.ctx, c.tx, t.repo.ID, t.config))
		}
		if t.asker != nil {
			c.gate(actionTriggerer, "", *t.asker)
			c.exec(`DELETE FROM notices WHERE repository_id = $1 AND number = $2 AND topic = $3`, t.repo.ID, t.number, string(topicTriggerer))
		}
		f(c)
	})
	if errors.Is(err, errDone) {
		return nil
	}
	return err
}

// dismiss concludes an event that needs nothing done.
func (t *task) dismiss(ctx context.Context) error { return t.conclude(ctx, func(*change) {}) }

// ok keeps the first error, and reports whether there has been none.
func (c *change) ok(err error) bool {
	if c.err == nil {
		c.err = err
	}
	return c.err == nil
}

func (c *change) exec(query string, args ...any) {
	_, err := c.tx.ExecContext(c.ctx, query, args...)
	c.ok(err)
}

func (c *change) add(job river.JobArgs) { c.addAt(time.Time{}, job) }

func (c *change) addAt(at time.Time, job river.JobArgs) {
	c.jobs = append(c.jobs, jobs.Job{Args: job, At: at})
}

// record adds to the audit log. The actor is the event's sender unless e names one.
func (c *change) record(e audit.Entry) {
	if e.Actor == "" && c.event != nil {
		e.Actor = c.event.Sender.Login
	}
	e.Actor = cmp.Or(e.Actor, ourselves)
	if c.quiet {
		e.Reason += " (observe mode)"
	}
	c.entries = append(c.entries, c.repo.Entry(c.number, e))
}

var outcomes = map[trust.Access]audit.Outcome{trust.Granted: audit.Allowed, trust.Denied: audit.Denied, trust.Unknown: audit.Unknown}

// gate records a gate's answer.
func (c *change) gate(action audit.Action, runID string, parties ...trust.Party) {
	settled := trust.Gate(parties)
	c.record(audit.With(audit.Entry{
		RunID: runID, Action: action, Outcome: outcomes[settled.Access],
		Reason: "the " + string(settled.Part) + ", " + cmp.Or(settled.Account.Login, "ghost") + ": " + settled.Reason,
	}, struct {
		Parties []trust.Party `json:"parties"`
	}{parties}))
	for _, party := range parties {
		if party.Access.Admits() && !party.Account.IsBot() {
			c.ok(repos.NoteWriter(c.ctx, c.tx, c.repo.Installation, party.Account.ID))
		}
	}
}

func (t *task) statusKey(sha string, name status.Context) status.Key {
	return status.Key{Repository: t.repo.ID, SHA: sha, Context: name}
}

// held returns the thread's verdict on a commit.
func (c *change) held(sha string, name status.Context) status.Verdict {
	v, err := status.Get(c.ctx, c.tx, c.statusKey(sha, name), c.number)
	c.ok(err)
	return v
}

// verdict sets one of the thread's statuses on a commit.
func (c *change) verdict(sha string, name status.Context, v status.Verdict) {
	if c.quiet || sha == "" {
		return
	}
	v.Number, v.URL = cmp.Or(v.Number, c.number), cmp.Or(v.URL, c.threadURL(c.repo.ID, cmp.Or(v.Number, c.number)))
	changed, err := status.Set(c.ctx, c.tx, c.statusKey(sha, name), v)
	c.ok(err)
	c.publish(changed...)
}

func (c *change) publish(keys ...status.Key) {
	for _, key := range keys {
		c.add(publishJob{key})
	}
}

// say comments on the thread. The text must be ours: a later digest will trust
// it, so it may not even name a stranger.
func (c *change) say(text string) { c.post(post{Bodies: []string{text}}) }

// refuse answers a writer's command with the reason why it did nothing.
func (c *change) refuse(reason string) {
	c.record(audit.Entry{Action: actionRefused, Outcome: audit.Denied, Reason: reason})
	c.say("Sallyport did not act on this: " + reason + ".")
}

// outageMemory is how long a thread is not told again of the same outage.
const outageMemory = time.Hour

// report tells the thread that Sallyport could not tell, once for each outage.
func (c *change) report(u *unsure) {
	zerolog.Ctx(c.ctx).Warn().Err(u.cause).Str("thread", c.repo.Thread(c.number)).Msg(u.Error())
	c.record(audit.Entry{Action: actionUnsure, Outcome: audit.Unknown, Reason: u.Error()})
	if c.quiet {
		return
	}
	news, err := store.Changed(c.tx.ExecContext(c.ctx, `
		INSERT INTO notices (repository_id, number, topic, at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (repository_id, number, topic) DO UPDATE SET at = $4 WHERE notices.at < $5`,
		c.repo.ID, c.number, string(u.topic), store.Now(), store.At(time.Now().Add(-outageMemory))))
	if c.ok(err) && news {
		c.say("Sallyport could not tell whether to go ahead, so it started nothing: " + u.Error() + ".\n\n" +
			cmp.Or(u.advice, "This is not a refusal. Repeat the request in a few minutes."))
	}
}

// recovered notes that the thread's outages are over.
func (c *change) recovered() {
	c.exec(`DELETE FROM notices WHERE repository_id = $1 AND number = $2`, c.repo.ID, c.number)
}
