package console

import (
	"net/url"
	"slices"
	"time"

	"sallyport/gateway"
	"sallyport/internal/repos"
)

const (
	approvalsPerPage = 20
	// A request with longer arguments is answered on its own page, which has them whole.
	maxArgumentsListed = 4 << 10
	// A trust rule outlasts the access of whoever made it, so it must end by itself.
	trustLife = 30 * 24 * time.Hour
)

// approval is a request as a page shows it.
type approval struct {
	gateway.Request
	Repository string // empty for a gateway token's
	Alone      bool   // on its own page
	Typed      string // the reason of a denial that was refused
}

func (a approval) Path() string {
	return "/approvals/" + url.PathEscape(a.CompanyID) + "/" + url.PathEscape(a.ID)
}

func (a approval) Open() bool { return a.Status == gateway.Pending }

// Whole reports whether the page shows all the arguments. Only then may it offer to approve.
func (a approval) Whole() bool {
	return a.Arguments != nil && (a.Alone || len(a.Arguments) <= maxArgumentsListed)
}

func (v *visit) approvals(s scope, f gateway.RequestFilter) ([]approval, error) {
	f.RepositoryIDs = s.ids
	requests, err := v.gateway.Requests(v.ctx, f)
	all := make([]approval, len(requests))
	for i, r := range requests {
		all[i].Request = r
		if at := slices.IndexFunc(s.Choices, func(repo repos.Repository) bool { return repo.ID == r.RepositoryID }); at >= 0 {
			all[i].Repository = s.Choices[at].String()
		}
	}
	return all, err
}

type approvalsPage struct {
	Scope    scope
	History  bool
	Requests []approval
	Older    string
}

func listApprovals(v *visit) (err error) {
	p := approvalsPage{History: v.form.Get("show") == "all"}
	if p.Scope, err = v.scope(); err != nil {
		return err
	}
	f := gateway.RequestFilter{Cursor: v.form.text("before"), Limit: approvalsPerPage + 1}
	if !p.History {
		f.Status = gateway.Pending
	}
	if p.Requests, err = v.approvals(p.Scope, f); err != nil {
		return err
	}
	if len(p.Requests) > approvalsPerPage {
		p.Requests, p.Older = p.Requests[:approvalsPerPage], v.older(p.Requests[approvalsPerPage-1].ID)
	}
	return render(v, "approvals", "Approvals", p)
}

// admittedApproval returns the path's request, if the viewer may answer it. One
// that comes from no repository is the operator's alone.
func (v *visit) admittedApproval() (approval, error) {
	r, err := v.gateway.Request(v.ctx, v.r.PathValue("company"), v.r.PathValue("id"))
	a := approval{Request: r, Alone: true, Typed: v.form.Get("reason")}
	if err != nil || r.RepositoryID == 0 && v.viewer.Admin {
		return a, err
	}
	repo, err := v.admit(r.RepositoryID)
	a.Repository = repo.String()
	return a, err
}

func showApproval(v *visit) error {
	a, err := v.admittedApproval()
	if err != nil {
		return err
	}
	return render(v, "approval", "Request for "+exact(a.Tool), a)
}

func answerApproval(v *visit) error {
	a, err := v.admittedApproval()
	if err != nil {
		return err
	}
	by, outcome := v.viewer.Name(), answered
	switch v.form.Get("do") {
	case "approve":
		_, err = v.gateway.Approve(v.ctx, a.CompanyID, a.ID, by)
	case "trust":
		if _, err = v.gateway.Approve(v.ctx, a.CompanyID, a.ID, by); err == nil {
			outcome = trusted
			_, err = v.gateway.Trust(v.ctx, by, a.CompanyID, a.ID, gateway.TrustInput{ApprovalThreshold: new(1), ExpiresAt: time.Now().Add(trustLife)})
		}
	case "deny":
		_, err = v.gateway.Deny(v.ctx, a.CompanyID, a.ID, by, v.form.text("reason"))
	default:
		err = errNoAction
	}
	if err != nil {
		return v.again(err, showApproval)
	}
	return v.done(a.Path(), outcome)
}
