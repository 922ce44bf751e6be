package ghsim

import (
	"encoding/json"
	"maps"
	"slices"
)

// eventPermissions names the permission that an App must be able to read to get each event.
var eventPermissions = map[string]string{
	"check_run": "checks", "check_suite": "checks", "issue_comment": "issues", "issues": "issues",
	"merge_group": "merge_queues", "pull_request": "pull_requests", "pull_request_review": "pull_requests",
	"pull_request_review_comment": "pull_requests", "push": "contents", "repository": "metadata",
	"status": "statuses", "workflow_run": "actions",
}

func eventsAllowedBy(p Permissions) []string {
	return where(slices.Sorted(maps.Keys(eventPermissions)), func(event string) bool { return p[eventPermissions[event]].covers(Read) })
}

// payload is the body of any webhook.
type payload struct {
	Action      string           `json:"action,omitempty"`
	Number      int              `json:"number,omitempty"`
	Changes     *changesJSON     `json:"changes,omitempty"`
	Issue       *issueJSON       `json:"issue,omitempty"`
	PullRequest *pullJSON        `json:"pull_request,omitempty"`
	Comment     *commentJSON     `json:"comment,omitempty"`
	Review      *reviewJSON      `json:"review,omitempty"`
	Label       *labelJSON       `json:"label,omitempty"`
	Ref         string           `json:"ref,omitempty"`
	Before      string           `json:"before,omitempty"`
	After       string           `json:"after,omitempty"`
	CheckRun    *checkRunJSON    `json:"check_run,omitempty"`
	CheckSuite  *checkSuiteJSON  `json:"check_suite,omitempty"`
	MergeGroup  *mergeGroupJSON  `json:"merge_group,omitempty"`
	Reason      string           `json:"reason,omitempty"`
	WorkflowRun *workflowRunJSON `json:"workflow_run,omitempty"`
	Workflow    *workflowJSON    `json:"workflow,omitempty"`
	SHA         string           `json:"sha,omitempty"`
	*statusJSON                  // a status event has the status's fields at the top

	Repositories []*repoJSON       `json:"repositories,omitempty"`
	Repository   *repoJSON         `json:"repository,omitempty"`
	Organization *accountJSON      `json:"organization,omitempty"`
	Sender       *accountJSON      `json:"sender"`
	Installation *installationJSON `json:"installation,omitempty"`
}

type changesJSON struct {
	Title *fromJSON       `json:"title,omitempty"`
	Body  *fromJSON       `json:"body,omitempty"`
	Base  *baseChangeJSON `json:"base,omitempty"`
}

type fromJSON struct {
	From string `json:"from"`
}

type baseChangeJSON struct {
	Ref fromJSON `json:"ref"`
	SHA fromJSON `json:"sha"`
}

// outbox collects what one change sets off, to be done once the lock is released.
type outbox struct {
	silent, capturing bool
	deliveries        []Delivery
	dispatched        []WorkflowRun
}

// act takes the lock, does what a story tells, and then sends its webhooks.
func (s *Server) act(change func()) {
	var deliveries []Delivery
	s.update(func() {
		s.outbox = outbox{silent: s.silence > 0, capturing: s.captured != nil}
		change()
		if s.captured != nil {
			*s.captured = append(*s.captured, s.outbox.deliveries...)
		} else {
			deliveries = s.outbox.deliveries
		}
	})
	send(deliveries)
}

// tell is act for a change that has a result.
func tell[T any](s *Server, change func() T) (result T) {
	s.act(func() { result = change() })
	return result
}

// react takes the lock, does what a client asked, and leaves the webhooks and the
// dispatch hook to the background.
func (s *Server) react(change func()) {
	s.update(func() {
		if s.life.Err() != nil {
			return
		}
		s.outbox = outbox{}
		change()
		out, hook := s.outbox, s.onDispatch
		if out.deliveries != nil {
			s.background.Go(func() { send(out.deliveries) })
		}
		if hook != nil {
			for _, run := range out.dispatched {
				s.background.Go(func() { hook(run) })
			}
		}
	})
}

// Silently runs story and makes no webhooks for it. While it runs, that holds
// for the stories of all goroutines, but never for API requests.
func (s *Server) Silently(story func()) {
	s.update(func() { s.silence++ })
	defer s.update(func() { s.silence-- })
	story()
}

// Capture runs story and returns its webhooks unsent, to be sent late, twice, out
// of order or never. An App with a webhook secret needs no URL for this. Like
// Silently it holds for all goroutines, and it cannot be nested.
func (s *Server) Capture(story func()) []Delivery {
	s.captureMu.Lock()
	defer s.captureMu.Unlock()
	var captured []Delivery
	s.update(func() { s.captured = &captured })
	defer s.update(func() { s.captured = nil })
	story()
	return view(s, func() []Delivery { return captured })
}

func (a *App) listens() bool {
	out := &a.s.outbox
	return !out.silent && (a.config.WebhookURL != "" || out.capturing && a.config.WebhookSecret != "")
}

// emit queues an event for every App that may have it. The payload is built only
// if there is one, which keeps seeding cheap.
func (r *Repo) emit(event string, by *Account, build func() payload) {
	for _, app := range r.s.apps {
		if !app.listens() || !slices.Contains(app.config.Events, event) {
			continue
		}
		i := app.installationFor(r)
		if i == nil || !i.permissions[eventPermissions[event]].covers(Read) {
			continue
		}
		p := build()
		p.Repository, p.Sender, p.Installation = r.json(), by.json(), &installationJSON{ID: i.ID}
		if r.Owner.Type == Organization {
			p.Organization = r.Owner.json()
		}
		app.queue(event, i.ID, p)
	}
}

func (a *App) queue(event string, installation int64, p payload) {
	d := Delivery{GUID: newGUID(), Event: event, Action: p.Action, Payload: must(json.Marshal(p)), App: a, installation: installation}
	if p.Repository != nil {
		d.repository = p.Repository.ID
	}
	a.s.outbox.deliveries = append(a.s.outbox.deliveries, d)
}
