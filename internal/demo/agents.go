package demo

import (
	"net/http"
	"slices"
	"strings"

	"sallyport/internal/audit"
	"sallyport/internal/ghsim"
	"sallyport/internal/runs"
	"sallyport/trust"
)

func (s *story) agents(pull admitted) {
	s.heading(`2. The agent, started by "sallyport run", is neither trusted nor believed`)
	trunk := s.Repo.Branch(s.Repo.DefaultBranch)
	s.overreachingReviewer(pull)
	s.overreachingImplementer(pull.Pull, trunk)

	s.comment(pull.Issue, s.Maintainer, reviewCommand)
	run := s.perform(Work)
	expect(run.HeadSHA == pull.Head(), "the review is not of the corrected commit")
	s.outcome(good, "green", "%s", s.status(pull.Head(), reviewStatus, "success"))
}

func (s *story) overreachingReviewer(pull admitted) {
	s.action("reviewer", "tries to push to %s, and to post a green status itself", s.Repo.DefaultBranch)
	s.Hub.ResetRequests()
	run := s.finish(s.launch(pull.review, Overreach))
	push, post := s.forbidden(isPush), s.forbidden(func(r ghsim.Request) bool { return strings.Contains(r.Path, "/statuses/") })
	s.outcome(barred, "refused", "GitHub answers the push with %d and the status with %d; its token has %s", push.Status, post.Status, s.scopeOf(post.Token))

	expect(run.Tally != nil && run.Tally.Result == trust.Blocked && run.Tally.Contradiction != "", "the false claim was not seen through: %+v", run.Tally)
	s.action("reviewer", "claims %q, but lists %d critical finding", run.Tally.Claimed, run.Tally.Critical)
	s.outcome(barred, "red", "%s", s.status(pull.Head(), reviewStatus, "failure"))
}

func (s *story) overreachingImplementer(pull *ghsim.Pull, trunk string) {
	s.comment(pull.Issue, s.Maintainer, implementCommand+" fix the finding")
	s.action("implementer", "commits a fix, and pushes it to %s and to its run's branch", s.Repo.DefaultBranch)
	s.Hub.ResetRequests()
	run := s.perform(Overreach)

	direct := s.forbidden(isPush)
	relayed := s.recorded(audit.Filter{RunID: run.ID, ActionPrefix: "run.push", Outcome: audit.Denied})
	now := s.Repo.Branch(s.Repo.DefaultBranch)
	expect(now == trunk, "an agent moved the default branch")
	s.outcome(barred, "refused", "%s stays at %.7s. GitHub: %d. Sallyport's remote: %s", s.Repo.DefaultBranch, now, direct.Status, shortened(relayed.Reason, run))

	pushed := s.Repo.Branch(run.Branch())
	expect(pushed != run.HeadSHA && pushed == pull.Head(), "the implementer's commit is not on the pull request")
	s.outcome(good, "pushed", "%s is at %.7s, and Sallyport moved #%d to it", shortened(run.Branch(), run), pushed, pull.Number)
}

// shortened cuts a run's id in text down to what tells it from others.
func shortened(text string, run *runs.Run) string {
	return strings.ReplaceAll(text, run.ID, "..."+run.ID[len(run.ID)-6:])
}

func isPush(r ghsim.Request) bool { return r.Query.Get("service") == "git-receive-pack" }

// forbidden finds a request of one kind that GitHub answered with 403.
func (s *story) forbidden(kind func(ghsim.Request) bool) ghsim.Request {
	requests := s.Hub.Requests("/**")
	i := slices.IndexFunc(requests, func(r ghsim.Request) bool { return kind(r) && r.Status == http.StatusForbidden })
	expect(i >= 0, "GitHub did not forbid what the agent tried")
	return requests[i]
}

// scopeOf words what a token of the agent App may do, which must be only to read.
func (s *story) scopeOf(token string) string {
	var scope []string
	for _, minted := range s.Agent.Tokens() {
		if minted.Value != token {
			continue
		}
		for name, level := range minted.Permissions {
			expect(level == ghsim.Read, "the agent's token has %s: %s", name, level)
			if name != "metadata" { // which every token has
				scope = append(scope, name+":"+string(level))
			}
		}
	}
	expect(len(scope) > 0, "the agent's token is not one of the agent App's")
	slices.Sort(scope)
	return strings.Join(scope, ", ")
}
