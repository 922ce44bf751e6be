package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

// BenchmarkDigest runs the CLI as a process, with 50 ms of latency on each
// request. Its "x-script" is the speed-up over deliver-trusted-comments.sh at
// that latency. Half of the authors can write, and one comment in five quotes another.
func BenchmarkDigest(b *testing.B) {
	for _, size := range []struct {
		comments, authors int
		script            time.Duration
	}{
		{12, 4, 770 * time.Millisecond},
		{300, 60, 6700 * time.Millisecond},
		{3000, 600, 66 * time.Second},
	} {
		for _, lists := range []int{1, 3} {
			b.Run(fmt.Sprintf("comments=%d/authors=%d/lists=%d", size.comments, size.authors, lists), func(b *testing.B) {
				scene := newDropInScene(ghsim.Options{})
				defer scene.hub.Close()
				scene.discuss(size.comments, size.authors, lists)
				scene.hub.SetLatency(50 * time.Millisecond)
				variables := scene.variables()

				var out []byte
				for b.Loop() {
					scene.hub.SetLimits(ghsim.GitHubLimits())
					scene.hub.ResetRequests()
					cli := exec.Command("sallyport", "digest", "--json", "--pr", fmt.Sprint(scene.pull.Number))
					cli.Env = variables
					var err error
					out, err = cli.Output()
					require.NoError(b, err)
				}
				var got struct {
					Comments []struct{}
					Withheld int
				}
				require.NoError(b, json.Unmarshal(out, &got))
				require.Len(b, got.Comments, size.comments/2)
				require.Equal(b, size.comments/2, got.Withheld)

				requests := scene.hub.Requests("")
				b.ReportMetric(size.script.Seconds()*float64(b.N)/b.Elapsed().Seconds(), "x-script")
				b.ReportMetric(float64(len(requests)), "requests")
				b.ReportMetric(float64(requests.RoundTrips()), "round-trips")
				b.ReportMetric(float64(requests.PeakConcurrency()), "in-flight")
			})
		}
	}
}

// discuss spreads comments over the first of the pull request's three lists, or
// over all. New people keep joining until the end, which is the slower order.
func (s *dropInScene) discuss(comments, authors, lists int) {
	previous := ""
	for i := range comments {
		n := i * authors / comments
		author := s.hub.User(fmt.Sprint("person-", n))
		if n%2 == 0 {
			s.repo.Grant(author, ghsim.Write)
		}
		own := strings.Repeat(fmt.Sprintf("Attempt %[1]d of `retry%[1]d` waits for [too long](https://example.com/%[1]d). ", i), 6)
		body := own
		if i%5 == 0 {
			body = "> " + previous + "\n\n" + own
		}
		switch previous = own; i % lists {
		case 0:
			s.pull.AddComment(ghsim.Comment{Author: author, Body: body})
		case 1:
			s.pull.AddReview(ghsim.Review{Author: author, Body: body})
		default:
			s.pull.AddComment(ghsim.Comment{Author: author, Body: body, Path: "retry.go", Line: 7})
		}
	}
}
