package ghsim

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Request is one entry of the request log. Its times are real ones.
type Request struct {
	Method       string
	Path         string // without /api/v3, and with the repository named, never numbered
	Query        url.Values
	Body         string // of API requests only
	Token        string
	Installation int64 // the token's, or the one that a token is asked for
	Status       int   // 0 if no answer was sent
	Spent        bool  // it counted against the primary limit
	Start, End   time.Time
}

func (r Request) String() string { return fmt.Sprintf("%s %s %d", r.Method, r.Path, r.Status) }

func (c *call) record(start time.Time) Request {
	r := Request{Method: c.Method, Path: "/" + strings.Join(c.path, "/"), Query: c.query, Start: start}
	if c.api {
		r.Body = string(c.body)
	}
	if c.token == nil {
		r.Token = c.credential
	} else {
		r.Token = c.token.Value // one copy of the text, however long the log grows
	}
	if c.token != nil && c.token.Installation != nil {
		r.Installation = c.token.Installation.ID
	} else if strings.HasPrefix(r.Path, "/app/installations/") {
		r.Installation, _ = strconv.ParseInt(c.path[2], 10, 64)
	}
	return r
}

// Requests is a part of the request log, in the order in which they ended.
type Requests []Request

// Requests returns the finished requests that match a route, written as for a
// Fault. With "" it returns them all.
func (s *Server) Requests(route string) Requests {
	p := parsePattern(route)
	all := view(s, func() Requests { return s.requests })
	return where(all, func(r Request) bool { return p.match(r.Method, split(r.Path), nil) })
}

// ResetRequests empties the request log.
func (s *Server) ResetRequests() { s.update(func() { s.requests = nil }) }

// Spent is how much of the primary limit the requests used.
func (rs Requests) Spent() int { return len(where(rs, func(r Request) bool { return r.Spent })) }

// RoundTrips is the length of the longest chain of requests in which each ended
// before the next began. It needs SetLatency to tell concurrent requests apart.
func (rs Requests) RoundTrips() int {
	var trips int
	var free time.Time
	for _, r := range rs {
		if !r.Start.Before(free) {
			trips, free = trips+1, r.End
		}
	}
	return trips
}

// PeakConcurrency is the most requests that any one token had in flight.
func (rs Requests) PeakConcurrency() int {
	byStart := slices.SortedFunc(slices.Values(rs), func(a, b Request) int { return a.Start.Compare(b.Start) })
	ends := map[string][]time.Time{}
	peak := 0
	for _, r := range byStart {
		open := slices.DeleteFunc(ends[r.Token], func(end time.Time) bool { return !end.After(r.Start) })
		ends[r.Token] = append(open, r.End)
		peak = max(peak, len(open)+1)
	}
	return peak
}
