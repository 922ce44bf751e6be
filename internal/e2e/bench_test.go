package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
)

const latency = 50 * time.Millisecond

// timed is a scene in which each request to GitHub takes latency.
func timed(b *testing.B) *scene {
	s := play(b, stage.Options{Config: "limits: {person_per_hour: 100000, repository_per_hour: 100000}"})
	s.Hub.SetLimits(ghsim.Limits{})
	s.Hub.SetLatency(latency)
	s.ready() // warms every client
	return s
}

// span measures from a cause to the first request on a route after it.
type span struct {
	trips int // the most that were seen
	took  time.Duration
}

func (sp *span) measure(s *scene, route string, cause func()) {
	s.settle()
	s.Hub.ResetRequests()
	began := time.Now()
	cause()
	s.until(route, func() bool { return len(s.Hub.Requests(route)) > 0 })
	effect := s.Hub.Requests(route)[0]
	before := slices.DeleteFunc(s.Hub.Requests(""), func(r ghsim.Request) bool { return r.End.After(effect.End) })
	sp.trips, sp.took = max(sp.trips, before.RoundTrips()), sp.took+effect.End.Sub(began)
}

func (sp *span) report(b *testing.B) {
	b.ReportMetric(float64(sp.took)/float64(b.N), "ns/op")
	b.ReportMetric(float64(sp.trips), "round-trips")
}

const dispatchRoute = "POST /**/dispatches"

// discussed opens a pull request with comments by five people each, half of whom can write.
func (s *scene) discussed(comments int) *ghsim.Pull {
	pr := s.pull()
	for i := range comments {
		author := s.member(fmt.Sprint("person-", i/5), []ghsim.Level{ghsim.Write, ghsim.None}[i/5%2])
		pr.AddComment(ghsim.Comment{Author: author, Body: strings.Repeat(fmt.Sprintf("Point %d is about `retry`. ", i), 12)})
	}
	return pr
}

func bySize(b *testing.B, name string, usual int, bench func(b *testing.B, s *scene, size int)) {
	for _, size := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprint(name, "=", size), func(b *testing.B) { bench(b, timed(b), size) })
	}
}

func BenchmarkWebhookToDispatch(b *testing.B) {
	bySize(b, "comments", 30, func(b *testing.B, s *scene, comments int) {
		var sp span
		for b.Loop() {
			pr := s.discussed(comments)
			sp.measure(s, dispatchRoute, func() { pr.Comment(s.Maintainer, review) })
		}
		sp.report(b)
	})
}

func BenchmarkReportToStatus(b *testing.B) {
	bySize(b, "findings", 10, func(b *testing.B, s *scene, findings int) {
		finding := `{"severity": "IMPORTANT", "title": "Loses data", "body": "It drops the last row.", "path": "change.txt", "line": 1}`
		report := `{"findings": [` + strings.Join(slices.Repeat([]string{finding}, findings), ",") + `]}`
		var sp span
		for b.Loop() {
			_, run := s.reviewing()
			sp.measure(s, "POST /**/statuses/*", func() { require.NoError(b, run.Ask(s.ctx, "POST /report", report).Err()) })
		}
		sp.report(b)
	})
}

func BenchmarkEvidenceToDispatch(b *testing.B) {
	bySize(b, "checks", 10, func(b *testing.B, s *scene, checks int) {
		var sp span
		for b.Loop() {
			_, pr, reviewer := s.delivering(someFix)
			s.Repo.Check(pr.Head(), ghsim.CheckRun{Name: failing.Name})
			for i := range checks - 1 {
				s.Hub.Silently(func() { s.Repo.Check(pr.Head(), ghsim.CheckRun{Name: fmt.Sprint("check-", i), Conclusion: "success"}) })
			}
			s.report(reviewer, redReport)
			sp.measure(s, dispatchRoute, func() { s.Repo.Check(pr.Head(), failing) })
			s.dispatched()
		}
		sp.report(b)
	})
}

func BenchmarkDigestOverREST(b *testing.B) {
	get := func(b *testing.B, s *scene, path string) {
		for b.Loop() {
			require.Contains(b, s.Ask(s.ctx, "GET "+path, s.AdminKey, "").Body, "Point 0 is")
		}
	}
	bySize(b, "fresh/comments", 30, func(b *testing.B, s *scene, comments int) {
		path := fmt.Sprintf("/api/repos/%s/issues/%d/digest", s.Repo.FullName(), s.discussed(comments).Number)
		require.NoError(b, s.Ask(s.ctx, "GET "+path, s.AdminKey, "").Err())
		s.Hub.ResetRequests()
		get(b, s, path)
		b.ReportMetric(float64(s.Hub.Requests("").Spent()), "limit-spent")
	})
	bySize(b, "frozen/comments", 30, func(b *testing.B, s *scene, comments int) {
		s.discussed(comments).Comment(s.Maintainer, review)
		get(b, s, "/api/runs/"+s.next().ID+"/digest")
	})
}
