package ghsim

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"
)

// Fault disturbs the requests that it matches.
type Fault struct {
	// Route is an optional method and a path, in which "*" and "{name}" stand for
	// one segment and "**" for any number: "GET /repos/*/*/pulls/*", "/**/permission",
	// "POST /**". Requests for /repositories/{id} match under the repository's name.
	// An empty Route matches the whole API; any other also matches git and the web.
	Route        string
	Installation int64              // only this installation's requests
	When         func(Request) bool // only requests that it accepts; must not call the Server

	Skip        int     // lets this many matching requests pass first
	Times       int     // 0 means until it is removed
	Probability float64 // 0 means every time
	Seed        uint64  // for Probability

	Status int // answers with this instead
	Header http.Header
	Body   string // of that answer; by default an error in GitHub's form
	Drop   bool   // closes the connection with no answer
	Lost   bool   // the request takes effect first; then Status, or no answer

	Delay  time.Duration
	Before func(Request) // runs before the request takes effect, and may call the Server
	After  func(Request) // runs after that, before the answer is sent
}

func (f *Fault) replacesAnswer() bool { return f.Status != 0 || f.Drop || f.Lost }

type activeFault struct {
	Fault
	pattern     pattern
	random      *rand.Rand
	seen, fired int
}

// Inject adds a fault and returns a function that removes it. Where several
// match a request, all delays and hooks apply, and the oldest one's answer.
func (s *Server) Inject(f Fault) (remove func()) {
	active := &activeFault{Fault: f, pattern: parsePattern(f.Route), random: rand.New(rand.NewPCG(f.Seed, 0))}
	s.update(func() { s.faults = append(s.faults, active) })
	return func() {
		s.update(func() {
			s.faults = slices.DeleteFunc(s.faults, func(other *activeFault) bool { return other == active })
		})
	}
}

// ClearFaults removes every fault.
func (s *Server) ClearFaults() { s.update(func() { s.faults = nil }) }

// SetLatency delays every API request by this much.
func (s *Server) SetLatency(latency time.Duration) { s.update(func() { s.latency = latency }) }

func (f *activeFault) fires(c *call, r Request) bool {
	if f.Route == "" && !c.api || !f.pattern.match(c.Method, c.path, nil) ||
		f.Installation != 0 && f.Installation != r.Installation || f.When != nil && !f.When(r) {
		return false
	}
	f.seen++
	if f.seen <= f.Skip || f.Times != 0 && f.fired >= f.Times || f.Probability != 0 && f.random.Float64() >= f.Probability {
		return false
	}
	f.fired++
	return true
}

// disturbance is all that the faults do to one request.
type disturbance struct {
	delay  time.Duration
	fired  []*Fault
	answer *Fault
}

func (s *Server) disturb(c *call, r Request) (d disturbance) {
	if c.api {
		d.delay = s.latency
	}
	for _, f := range s.faults {
		if d.answer != nil && f.replacesAnswer() || !f.fires(c, r) {
			continue
		}
		d.delay += f.Delay
		d.fired = append(d.fired, &f.Fault)
		if f.replacesAnswer() {
			d.answer = &f.Fault
		}
	}
	return d
}

// around runs handle, or not, as the faults say. The lock must not be held.
func (d disturbance) around(c *call, r Request, handle func() reply) (answer reply) {
	if d.delay > 0 {
		select {
		case <-time.After(d.delay):
		case <-c.Context().Done():
			return reply{}
		}
	}
	for _, f := range d.fired {
		if f.Before != nil {
			f.Before(r)
		}
	}
	if d.answer == nil || d.answer.Lost {
		answer = handle()
	}
	r.Status = answer.status
	for _, f := range d.fired {
		if f.After != nil {
			f.After(r)
		}
	}
	if d.answer != nil {
		return d.answer.reply()
	}
	return answer
}

func (f *Fault) reply() reply {
	if f.Drop || f.Status == 0 {
		return reply{}
	}
	answer := failure(f.Status, cmp.Or(http.StatusText(f.Status), "Error"))
	if f.Body != "" {
		answer.body = []byte(f.Body)
	}
	for name, values := range f.Header {
		for _, value := range values {
			answer = answer.with(name, value)
		}
	}
	return answer
}
