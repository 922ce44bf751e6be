package demo

import (
	"slices"
	"strings"

	"sallyport/internal/delivery"
	"sallyport/internal/ghsim"
)

func (s *story) delivery() {
	s.heading("4. A delivery takes an issue to a pull request that a person can merge")
	issue := s.Repo.OpenIssue(s.Maintainer, ghsim.IssueConfig{Title: "Add a client for the mirror", Body: "Downloads should fall back on it."})
	s.action(s.Maintainer.Login, "on issue #%d, %q: %s", issue.Number, issue.Title(), deliverCommand)
	issue.Comment(s.Maintainer, deliverCommand)

	pull := s.implemented()
	draft := pull.Head()
	s.outcome(good, "opened", "pull request #%d by %s, at %.7s", pull.Number, pull.Author.Login, draft)
	s.perform(Work)
	s.outcome(barred, "red", "%s", s.status(draft, reviewStatus, "failure"))

	expect(s.implemented() == pull && pull.Head() != draft, "the correction is not on the pull request")
	under := must(delivery.Open(s.ctx, s.Service.DB, s.Repo.ID, issue.Number, ""))
	expect(len(under) == 1, "the issue has %d deliveries", len(under))
	s.outcome(good, "corrected", "round %d of at most %d moved #%d to %.7s", under[0].Round, under[0].Config.MaxRounds, pull.Number, pull.Head())
	s.perform(Work)
	s.outcome(good, "green", "%s", s.status(pull.Head(), reviewStatus, "success"))
	s.outcome(good, "ready", "%s", s.status(pull.Head(), deliveryStatus, "success"))

	s.until("the label "+delivery.LabelReady, func() bool { return slices.Contains(pull.Labels(), delivery.LabelReady) })
	s.idle()
	expect(pull.IsOpen(), "the pull request did not wait for a person")
	s.outcome(waiting, "waits", "#%d is open, labelled %s", pull.Number, strings.Join(pull.Labels(), " and "))
}

// implemented plays an implementer's job, and then the repository's CI.
func (s *story) implemented() *ghsim.Pull {
	landing, pulls := s.perform(Work).Landing, s.Repo.Pulls()
	i := slices.IndexFunc(pulls, func(p *ghsim.Pull) bool { return landing != nil && p.Number == landing.PullRequest })
	expect(i >= 0, "the implementer's commits are on no pull request")
	s.Repo.Check(landing.SHA, ghsim.CheckRun{Name: "tests", Conclusion: "success"})
	return pulls[i]
}
