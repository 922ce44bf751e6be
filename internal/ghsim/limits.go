package ghsim

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"
)

// Limits are the rate limits of each installation and each person. A zero field
// is no limit, so the zero value switches them all off.
type Limits struct {
	Primary          int           // requests in each Window; a 304 is free
	Window           time.Duration // an hour by default
	Concurrent       int           // requests in flight
	PointsPerMinute  int           // on each route; a read costs 1 and a write 5
	ContentPerMinute int           // new comments, reviews, reactions and pull requests
	ContentPerHour   int
	Status           int // of a refusal: 403, the default, or 429
}

// GitHubLimits returns the limits of github.com, with which a Server starts.
func GitHubLimits() Limits {
	return Limits{Primary: 5000, Concurrent: 100, PointsPerMinute: 900, ContentPerMinute: 80, ContentPerHour: 500}
}

// SetLimits replaces the limits, and forgets what was spent.
func (s *Server) SetLimits(limits Limits) {
	s.update(func() {
		s.limits = limits
		for _, b := range s.budgets {
			*b = budget{inFlight: b.inFlight, points: map[*route]*window{}}
		}
	})
}

// SetRemaining sets what is left of the installation's primary limit, and when it resets.
func (i *Installation) SetRemaining(remaining int, resetIn time.Duration) {
	s := i.App.s
	s.update(func() {
		s.budgetOf(&Token{Installation: i}).primary = window{s.limits.Primary - remaining, s.Now().Add(resetIn)}
	})
}

// SecondaryLimit returns a fault that answers as a secondary limit does, with 403
// or 429. With a zero wait it sends no Retry-After. Set Route or Times to narrow it.
func SecondaryLimit(status int, wait time.Duration) Fault {
	answer := secondaryRefusal(status, wait)
	return Fault{Status: status, Header: answer.header, Body: string(answer.encode())}
}

// PrimaryLimit returns a fault that answers as a spent primary limit does.
func PrimaryLimit(status int, reset time.Time) Fault {
	header := http.Header{}
	describeLimit(header, 5000, 5000, reset)
	return Fault{Status: status, Header: header, Body: string(primaryRefusal(status).encode())}
}

func primaryRefusal(status int) reply {
	return reply{status: status, body: errorJSON{
		"API rate limit exceeded.", nil, documentation + "/overview/rate-limits-for-the-rest-api", strconv.Itoa(status),
	}}
}

func secondaryRefusal(status int, wait time.Duration) reply {
	answer := reply{status: status, body: errorJSON{
		"You have exceeded a secondary rate limit. Please wait a few minutes before you try again.", nil,
		documentation + "/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits", strconv.Itoa(status),
	}}
	if wait > 0 {
		return answer.with("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
	return answer
}

type budget struct {
	inFlight                   int
	primary                    window
	points                     map[*route]*window
	contentMinute, contentHour window
}

type window struct {
	used  int
	reset time.Time
}

// take spends cost, or says how long it is until that can be done.
func (w *window) take(now time.Time, length time.Duration, cost, limit int) (wait time.Duration) {
	if !now.Before(w.reset) {
		*w = window{reset: now.Add(length)}
	}
	if limit > 0 && w.used+cost > limit {
		return w.reset.Sub(now)
	}
	w.used += cost
	return 0
}

func (s *Server) budgetOf(t *Token) *budget {
	var owner int64 // an account's id, or an installation's negated
	switch {
	case t == nil:
	case t.Installation != nil:
		owner = -t.Installation.ID
	default:
		owner = t.Account.ID
	}
	if s.budgets[owner] == nil {
		s.budgets[owner] = &budget{points: map[*route]*window{}}
	}
	return s.budgets[owner]
}

// throttle charges the request, and returns a refusal or the zero reply.
func (c *call) throttle(r *route) reply {
	if c.app != nil {
		return reply{}
	}
	b, limits, now := c.budget, c.s.limits, c.s.Now()
	status := cmp.Or(limits.Status, http.StatusForbidden)
	if limits.Concurrent > 0 && b.inFlight > limits.Concurrent {
		return secondaryRefusal(status, time.Minute)
	}
	cost := 5
	if c.Method == http.MethodGet {
		cost = 1
	}
	if b.points[r] == nil {
		b.points[r] = &window{}
	}
	wait := b.points[r].take(now, time.Minute, cost, limits.PointsPerMinute)
	if wait == 0 && r.content {
		wait = max(b.contentMinute.take(now, time.Minute, 1, limits.ContentPerMinute), b.contentHour.take(now, time.Hour, 1, limits.ContentPerHour))
	}
	if wait > 0 {
		return secondaryRefusal(status, wait)
	}
	if b.primary.take(now, cmp.Or(limits.Window, time.Hour), 1, limits.Primary) > 0 {
		return primaryRefusal(status)
	}
	c.spent = true
	return reply{}
}

// settle ends the request's hold on its budget, and describes what is left.
func (c *call) settle(status int, header http.Header) {
	b := c.budget
	if b == nil {
		return
	}
	b.inFlight--
	if c.spent && status == http.StatusNotModified {
		c.spent = false
		b.primary.used = max(0, b.primary.used-1)
	}
	if c.s.limits.Primary > 0 && c.app == nil && !b.primary.reset.IsZero() {
		// Clients wait by their own clocks, so the reset is given in real time.
		describeLimit(header, c.s.limits.Primary, b.primary.used, time.Now().Add(b.primary.reset.Sub(c.s.Now())))
	}
}

func describeLimit(header http.Header, limit, used int, reset time.Time) {
	header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	header.Set("X-RateLimit-Used", strconv.Itoa(used))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(limit-used))
	header.Set("X-RateLimit-Reset", strconv.FormatInt(reset.Add(time.Second-1).Unix(), 10))
	header.Set("X-RateLimit-Resource", "core")
}
