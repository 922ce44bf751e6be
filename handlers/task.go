package handlers

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"sallyport/config"
	"sallyport/internal/access"
	"sallyport/internal/events"
	"sallyport/internal/gh"
	"sallyport/internal/inert"
	"sallyport/internal/jobs"
	"sallyport/internal/repos"
	"sallyport/internal/store"
	"sallyport/internal/thread"
	"sallyport/trust"
)

// task is one step of work on one thread.
type task struct {
	*Handlers
	repo   repos.Repository
	number int
	client *gh.Client
	event  *events.Stored // the event that the task acts on, if any

	// Until readConfig, config is the last one read, and may admit nobody.
	config     config.Repository
	lastConfig *config.Repository
	configRead bool
	// These hold what GitHub said during this try, and are dropped before the next.
	checker *access.Checker
	subject *subject
	asker   *trust.Party // the event's sender, once admitted
}

func (h *Handlers) newTask(ctx context.Context, repo repos.Repository, number int) (*task, error) {
	t := &task{Handlers: h, repo: repo, number: number, client: h.Gatekeeper.Installation(repo.Installation), config: config.Defaults()}
	t.forget()
	var err error
	if t.lastConfig, err = repos.LastConfig(ctx, h.DB, repo.ID); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if t.lastConfig != nil {
		t.config = *t.lastConfig
	}
	return t, nil
}

// taskOn is newTask for a repository that is stored already.
func (h *Handlers) taskOn(ctx context.Context, repository int64, number int) (*task, error) {
	repo, err := repos.Get(ctx, h.DB, repository)
	if err != nil {
		return nil, err
	}
	return h.newTask(ctx, repo, number)
}

func (t *task) forget() {
	t.checker, t.subject, t.asker = access.New(t.client, t.repo.Repo, nil), nil, nil
}

func (t *task) observing() bool { return t.config.Mode == config.Observe }

// readConfig reads the repository's file, and returns the bots that it trusts.
func (t *task) readConfig(ctx context.Context) (trust.Allowlist, error) {
	c, bots, err := thread.Config(ctx, t.client, t.repo.Repo, t.Gatekeeper, t.Agent)
	if invalid, ok := errors.AsType[*config.Error](err); ok {
		return nil, &unsure{
			topic: topicConfig, what: "its configuration is invalid", reason: fmt.Sprintf("line %d of sallyport.yml", invalid.Line),
			advice: inert.Code(invalid.Problem) + "\n\nRun `sallyport config check` on the file, then repeat the command.", tries: 1,
		}
	}
	if err != nil {
		return nil, couldNot(topicConfig, "its configuration could not be read", err)
	}
	t.config, t.configRead = c, true
	return bots, nil
}

func (t *task) configChanged() bool {
	return t.configRead && (t.lastConfig == nil || !reflect.DeepEqual(*t.lastConfig, t.config))
}

// topic is a kind of outage. A thread is told of each once.
type topic string

const (
	topicTriggerer topic = "triggerer"
	topicConfig    topic = "config"
	topicThread    topic = "thread"
)

// unsure is the error for "could not tell". It admits nobody, and is always reported.
type unsure struct {
	topic  topic
	what   string
	reason string // a status or a category, never an error's text
	advice string
	tries  int // before it is reported
	cause  error
}

func couldNot(about topic, what string, cause error) *unsure {
	return &unsure{topic: about, what: what, reason: thread.Reason(cause), cause: cause, tries: 2}
}

func unknownAccess(about topic, party trust.Party) *unsure {
	return &unsure{topic: about, what: fmt.Sprintf("the %s's permission could not be checked", party.Part), reason: party.Reason, tries: 2}
}

func (u *unsure) Error() string { return u.what + " (" + u.reason + ")" }

const (
	retryPause    = time.Second
	longRateLimit = 5 * time.Second
)

// persist repeats a step that could not tell, a bounded number of times, and
// then returns its *unsure. For a long rate limit it postpones the job instead.
func (t *task) persist(ctx context.Context, step func(context.Context) error) error {
	for try := 1; ; try++ {
		err := step(ctx)
		u, ok := errors.AsType[*unsure](err)
		switch until := t.client.ThrottledUntil(); {
		case !ok:
			return err
		case ctx.Err() != nil: // we are stopping; GitHub is not to blame
			return ctx.Err()
		case time.Until(until) > longRateLimit && !t.stale():
			return jobs.Later{At: until}
		case try >= u.tries:
			return u
		}
		if err := pause(ctx, retryPause); err != nil {
			return err
		}
		t.forget()
	}
}

// staleAfter outlasts GitHub's longest rate limit, so a command that only had
// to wait for one still runs.
const staleAfter = 90 * time.Minute

func (t *task) stale() bool { return t.event != nil && t.event.Age() > staleAfter }
