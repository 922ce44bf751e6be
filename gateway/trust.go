package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/store"
)

const (
	defaultThreshold     = 2
	maxThreshold         = 50
	defaultTrustPriority = 40
)

// TrustInput describes a trust rule.
type TrustInput struct {
	Name              string      `json:"name,omitempty"`
	ApprovalThreshold *int        `json:"approvalThreshold,omitempty" doc:"The rule is active once people have approved the call this often: 1 to 50, and 2 by default."`
	ExpiresAt         time.Time   `json:"expiresAt,omitzero"`
	Priority          *int        `json:"priority,omitempty" doc:"By default 40, or that of the policy that asked for approval if it is lower."`
	Scope             *TrustScope `json:"scope,omitempty"`
	ArgumentMode      string      `json:"argumentMode,omitempty" enum:"exact"`
}

// TrustScope narrows a trust rule, which is always pinned to the agent, the
// project and the routine.
type TrustScope struct {
	IncludeIssue bool `json:"includeIssue,omitempty"`
}

// TrustRule is a policy of that type, with its present state.
type TrustRule struct {
	policy.Policy
	State policy.TrustState `json:"state" enum:"active,awaiting_approvals,expired,revoked,tool_changed"`
}

// TrustRules returns a company's trust rules.
func (g *Gateway) TrustRules(ctx context.Context, companyID string) ([]TrustRule, error) {
	all, err := policies.all(ctx, g.db, companyID)
	if err != nil {
		return nil, err
	}
	entries, err := catalog.all(ctx, g.db, companyID)
	if err != nil {
		return nil, err
	}
	revisions := map[string]int{}
	for _, e := range entries {
		revisions[e.ID] = e.Revision
	}
	rules := []TrustRule{}
	for _, p := range all {
		if rule := p.Config.TrustRule; rule != nil {
			revision, listed := revisions[rule.CatalogEntryID]
			if !listed && !isBuiltin(rule.CatalogEntryID) {
				revision = -1
			}
			rules = append(rules, TrustRule{p, rule.State(revision, time.Now())})
		}
	}
	return rules, nil
}

// Trust makes a trust rule from an approved request. It covers that agent, tool
// and exact arguments, from the moment that they have enough approvals. It
// replaces a live rule for the same call, so that one revocation ends the trust.
func (g *Gateway) Trust(ctx context.Context, by, companyID, requestID string, in TrustInput) (TrustRule, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (TrustRule, change, error) {
		r, err := readRequest(ctx, tx, companyID, requestID)
		if err != nil {
			return TrustRule{}, change{}, err
		}
		if r.ApprovedAt.IsZero() {
			return TrustRule{}, change{}, refusal(http.StatusConflict, ActionNotApproved, "only an approved request can become a trust rule; this one is %s", r.Status)
		}
		p, err := g.trustRuleFor(ctx, tx, r, in)
		if err != nil {
			return TrustRule{}, change{}, err
		}
		others, err := policies.all(ctx, tx, companyID)
		if err != nil {
			return TrustRule{}, change{}, err
		}
		for _, o := range others {
			if covers(&o, r) && o.Config.TrustRule.RevokedAt.IsZero() && slices.Equal(o.Selectors[policy.IssueID], p.Selectors[policy.IssueID]) {
				p.ID, p.CreatedAt = o.ID, o.CreatedAt
			}
		}
		rule := TrustRule{p, p.Config.TrustRule.State(r.Revision, time.Now())}
		return rule, changed(companyID, "trust_rule.created", p.Name, p), policies.put(ctx, tx, companyID, p.ID, p)
	})
}

func (g *Gateway) trustRuleFor(ctx context.Context, tx *store.Tx, r *requestRecord, in TrustInput) (policy.Policy, error) {
	rule := &policy.TrustRule{Pin: r.pin(), ActionRequestID: r.ID, ApprovalThreshold: defaultThreshold, ExpiresAt: in.ExpiresAt.UTC()}
	p := policy.Policy{
		ID: store.NewID(), CompanyID: r.CompanyID, Name: cmp.Or(in.Name, "Trust "+r.Tool), Type: policy.TypeTrustRule,
		Priority: defaultTrustPriority, Enabled: true, Selectors: policy.Selectors{policy.CatalogEntryID: {r.CatalogEntryID}},
		Config: policy.Config{TrustRule: rule}, CreatedAt: store.Now().Time,
	}
	if in.Scope != nil && in.Scope.IncludeIssue {
		p.Selectors[policy.IssueID] = policy.Values{r.IssueID}
	}
	if r.AskedAtPriority != nil {
		p.Priority = min(p.Priority, *r.AskedAtPriority)
	}
	assign(&p.Priority, in.Priority)
	assign(&rule.ApprovalThreshold, in.ApprovalThreshold)
	err := check(checkName("name", p.Name), checkRange("priority", p.Priority, 0, maxPriority),
		checkRange("approvalThreshold", rule.ApprovalThreshold, 1, maxThreshold), policy.OneOf("argumentMode", cmp.Or(in.ArgumentMode, "exact"), "exact"))
	if err != nil {
		return p, err
	}
	if !in.ExpiresAt.IsZero() && in.ExpiresAt.Before(time.Now()) {
		return p, invalid("expiresAt is in the past")
	}
	s, err := g.currentIn(ctx, tx, r.CompanyID)
	if err != nil {
		return p, err
	}
	if t := s.targets[r.CatalogEntryID]; t == nil || t.revision != r.Revision {
		return p, refusal(http.StatusConflict, TargetChanged, "the tool has changed since this request was approved")
	}
	alike, err := selectRequests(ctx, tx, `trust_key = $1`, r.trustKey())
	for _, other := range alike {
		if !other.ApprovedAt.IsZero() && covers(&p, &other) {
			rule.Approvals++
		}
	}
	return p, err
}

func covers(p *policy.Policy, r *requestRecord) bool {
	issue := p.Selectors[policy.IssueID]
	return p.Config.TrustRule != nil && p.Config.TrustRule.Pin == r.pin() && (issue == nil || issue[0] == r.IssueID)
}

// countApproval brings the trust rules that wait for this call one step nearer.
func countApproval(ctx context.Context, tx *store.Tx, by string, r *requestRecord) error {
	all, err := policies.all(ctx, tx, r.CompanyID)
	if err != nil {
		return err
	}
	for _, p := range all {
		if !covers(&p, r) || p.Config.TrustRule.State(r.Revision, time.Now()) != policy.TrustWaiting {
			continue
		}
		p.Config.TrustRule.Approvals++
		record := changed(r.CompanyID, "trust_rule.approved", p.Name, p)
		record.Actor = by
		if err := policies.put(ctx, tx, r.CompanyID, p.ID, p); err != nil {
			return err
		}
		if err := publish(ctx, tx, record); err != nil {
			return err
		}
	}
	return nil
}

// RevokeTrust ends a trust rule for good.
func (g *Gateway) RevokeTrust(ctx context.Context, by, companyID, id, reason string) (TrustRule, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (TrustRule, change, error) {
		p, err := policies.owned(ctx, tx, companyID, id)
		if err == nil && p.Type != policy.TypeTrustRule {
			err = notFound("trust rule", id)
		}
		if err != nil {
			return TrustRule{}, change{}, err
		}
		p.Config.TrustRule.RevokedAt = cmp.Or(p.Config.TrustRule.RevokedAt, store.Now().Time)
		record := changed(companyID, "trust_rule.revoked", p.Name, p)
		record.Reason = personsReason(reason)
		return TrustRule{p, policy.TrustRevoked}, record, policies.put(ctx, tx, companyID, id, p)
	})
}
