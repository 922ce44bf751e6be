package ghsim

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Status is a commit status.
type Status struct {
	Context     string `json:"context"`
	State       string `json:"state"` // error, failure, pending or success
	Description string `json:"description"`
	TargetURL   string `json:"target_url"`

	ID        int64     `json:"-"`
	Creator   *Account  `json:"-"`
	CreatedAt time.Time `json:"-"`
}

// PostStatus posts a status on a commit, in any context.
func (r *Repo) PostStatus(by *Account, sha string, status Status) {
	r.s.act(func() { r.postStatus(by, sha, status) })
}

func (r *Repo) postStatus(by *Account, sha string, status Status) Status {
	status.ID, status.Creator, status.CreatedAt = r.s.id(0), by, r.s.stamp()
	status.Context = cmp.Or(status.Context, "default")
	r.statuses[sha] = append(r.statuses[sha], status)
	r.emit("status", by, func() payload { return payload{SHA: sha, statusJSON: status.briefJSON()} })
	return status
}

// Statuses returns every status that was posted on a commit, oldest first.
func (r *Repo) Statuses(sha string) []Status {
	return view(r.s, func() []Status { return slices.Clone(r.statuses[sha]) })
}

// Status returns a context's latest status on a commit, or the zero Status.
func (r *Repo) Status(sha, context string) Status {
	return view(r.s, func() Status { return r.latestStatus(sha, context) })
}

func (r *Repo) latestStatus(sha, context string) Status {
	for _, status := range slices.Backward(r.statuses[sha]) {
		if strings.EqualFold(status.Context, context) {
			return status
		}
	}
	return Status{}
}

func (r *Repo) latestStatuses(sha string) []Status {
	return latest(r.statuses[sha], func(s Status) string { return strings.ToLower(s.Context) })
}

// latest keeps the last item of each key, newest first.
func latest[T any, K comparable](items []T, key func(T) K) []T {
	var kept []T
	seen := map[K]bool{}
	for _, item := range slices.Backward(items) {
		if k := key(item); !seen[k] {
			seen[k] = true
			kept = append(kept, item)
		}
	}
	return kept
}

type statusJSON struct {
	ID          int64        `json:"id"`
	Context     string       `json:"context"`
	State       string       `json:"state"`
	Description *string      `json:"description"`
	TargetURL   *string      `json:"target_url"`
	CreatedAt   time.Time    `json:"created_at"`
	UpdatedAt   time.Time    `json:"updated_at"`
	Creator     *accountJSON `json:"creator,omitempty"`
}

// briefJSON has no creator, like the combined status and the webhook.
func (s Status) briefJSON() *statusJSON {
	return &statusJSON{s.ID, s.Context, s.State, orNull(s.Description), orNull(s.TargetURL), s.CreatedAt, s.CreatedAt, nil}
}

func (s Status) json() *statusJSON {
	shown := s.briefJSON()
	shown.Creator = s.Creator.json()
	return shown
}

func unknownCommit(ref string) reply { return failure(422, "No commit found for SHA: "+ref) }

func createStatus(c *call) reply {
	var in Status
	if !c.decode(&in) {
		return badJSON()
	}
	sha := c.PathValue("sha")
	refuse := func(field, message string) reply { return invalid(fieldError{"Status", field, "custom", message}) }
	target, err := url.Parse(in.TargetURL)
	switch {
	case !c.repo.hasCommit(sha):
		return unknownCommit(sha)
	case !slices.Contains([]string{"error", "failure", "pending", "success"}, in.State):
		return refuse("state", "state is not included in the list")
	case utf8.RuneCountInString(in.Description) > 140:
		return refuse("description", "description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(in.Description, func(r rune) bool { return utf8.RuneLen(r) == 4 }):
		return refuse("description", "description doesn't accept 4-byte Unicode")
	case in.TargetURL != "" && (err != nil || target.Scheme != "http" && target.Scheme != "https"):
		return refuse("target_url", "target_url must use http(s) scheme")
	case len(where(c.repo.statuses[sha], func(s Status) bool { return strings.EqualFold(s.Context, in.Context) })) >= 1000:
		return refuse("", "This SHA and context has reached the maximum number of statuses.")
	}
	return created(c.repo.postStatus(c.actor(), sha, in).json())
}

func listStatuses(c *call) reply {
	sha := c.repo.resolve(c.PathValue("ref"))
	if sha == "" {
		return notFound()
	}
	statuses := slices.Clone(c.repo.statuses[sha])
	slices.Reverse(statuses)
	return list(c, statuses, Status.json)
}

func getCombinedStatus(c *call) reply {
	sha := c.repo.resolve(c.PathValue("ref"))
	if sha == "" {
		return notFound()
	}
	statuses := c.repo.latestStatuses(sha)
	states := each(statuses, func(s Status) string { return s.State })
	state := "success"
	switch {
	case slices.Contains(states, "error") || slices.Contains(states, "failure"):
		state = "failure"
	case len(states) == 0 || slices.Contains(states, "pending"):
		state = "pending"
	}
	shown, answer := page(c, statuses)
	answer.body = struct {
		State    string        `json:"state"`
		SHA      string        `json:"sha"`
		Total    int           `json:"total_count"`
		Statuses []*statusJSON `json:"statuses"`
	}{state, sha, len(statuses), each(shown, Status.briefJSON)}
	return answer
}
