package demo

import (
	"cmp"
	"time"

	"sallyport/gateway"
	"sallyport/internal/ghsim"
)

// serve leaves an agent waiting for an approval, and tells how that ends. From
// here on, an interrupt is the proper end of the demo.
func (s *story) serve(c Console) {
	issue := s.Repo.OpenIssue(s.Maintainer, ghsim.IssueConfig{Title: "Close the last ticket", Body: implementCommand + " close ticket 8"})
	s.launch(s.dispatched(), UseTools)
	_, r := s.asked(issue)

	s.heading("The console is open at " + s.URL)
	s.action("approve", "%s %s, for which an agent waits until %s", r.Tool, r.Arguments, r.ExpiresAt.Local().Format(time.Kitchen))
	s.action("sign in", "with the simulated GitHub as %s, or, to see the quarantined tool too, with", s.Maintainer.Login)
	if c.AdminKey == "" {
		s.action("admin key", "%s", s.AdminKey)
	} else {
		s.action("admin key", "the value of SALLYPORT_ADMIN_KEY")
	}
	s.action("stop", "with Ctrl-C, which removes all the demo's data")

	for ticks := time.Tick(250 * time.Millisecond); !r.Status.Final(); <-ticks {
		latest, err := s.Service.Gateway.Request(s.ctx, r.CompanyID, r.ID)
		if s.ctx.Err() != nil {
			return
		}
		r = must(latest, err)
	}
	tone := map[gateway.RequestStatus]style{gateway.Executed: good}[r.Status]
	s.outcome(cmp.Or(tone, barred), string(r.Status), "%s %s, answered by %s", r.Tool, r.Arguments, cmp.Or(r.ResolvedBy, "nobody"))
	<-s.ctx.Done()
}
