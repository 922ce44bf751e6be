package gateway

import (
	"cmp"
	"context"
	"slices"

	"sallyport/gateway/policy"
	"sallyport/internal/store"
)

const (
	defaultExpirySeconds = 60 * 60
	maxSeconds           = 30 * 24 * 60 * 60
	maxRateLimit         = 1_000_000
)

// PolicyInput describes a policy, or the fields to change in one.
type PolicyInput struct {
	Name        string             `json:"name,omitempty"`
	Description *string            `json:"description,omitempty"`
	Type        policy.Type        `json:"policyType,omitempty" enum:"allow,block,require_approval,rate_limit"`
	Priority    *int               `json:"priority,omitempty" doc:"0 to 10000, and 100 by default. The lowest comes first."`
	Enabled     *bool              `json:"enabled,omitempty"`
	Selectors   policy.Selectors   `json:"selectors,omitempty" doc:"Each key takes a string or a list of them, and may be spelt in snake case or in the plural."`
	Selector    policy.Selectors   `json:"selector,omitempty" doc:"Another name for selectors."`
	Conditions  *policy.Conditions `json:"conditions,omitempty"`
	Config      *PolicyConfig      `json:"config,omitempty"`
}

// PolicyConfig is what a type of policy needs. A rate limit stands under
// rateLimit, or directly in it.
type PolicyConfig struct {
	ExpirySeconds int               `json:"expirySeconds,omitempty"`
	RateLimit     *policy.RateLimit `json:"rateLimit,omitempty"`
	Limit         int               `json:"limit,omitempty"`
	WindowSeconds int               `json:"windowSeconds,omitempty"`
	KeyBy         []policy.RateKey  `json:"keyBy,omitempty"`
}

// Policies returns a company's policies, trust rules included, by priority.
func (g *Gateway) Policies(ctx context.Context, companyID string) ([]policy.Policy, error) {
	all, err := policies.all(ctx, g.db, companyID)
	slices.SortStableFunc(all, func(a, b policy.Policy) int { return cmp.Compare(a.Priority, b.Priority) })
	return all, err
}

// Policy returns one policy.
func (g *Gateway) Policy(ctx context.Context, companyID, id string) (policy.Policy, error) {
	return policies.owned(ctx, g.db, companyID, id)
}

// CreatePolicy adds a policy. One without selectors matches every call.
func (g *Gateway) CreatePolicy(ctx context.Context, by, companyID string, in PolicyInput) (policy.Policy, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (policy.Policy, change, error) {
		p := policy.Policy{
			ID: store.NewID(), CompanyID: companyID, Name: string(in.Type), Priority: defaultPriority, Enabled: true,
			Selectors: policy.Selectors{}, CreatedAt: store.Now().Time,
		}
		if _, err := readCompany(ctx, tx, companyID); err != nil {
			return p, change{}, err
		}
		if err := in.apply(ctx, tx, &p); err != nil {
			return p, change{}, err
		}
		return p, changed(companyID, "policy.created", p.Name, p), policies.put(ctx, tx, companyID, p.ID, p)
	})
}

// UpdatePolicy changes the fields that in gives.
func (g *Gateway) UpdatePolicy(ctx context.Context, by, companyID, id string, in PolicyInput) (policy.Policy, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (policy.Policy, change, error) {
		p, err := policies.owned(ctx, tx, companyID, id)
		if err == nil {
			err = in.apply(ctx, tx, &p)
		}
		if err != nil {
			return p, change{}, err
		}
		return p, changed(companyID, "policy.updated", p.Name, p), policies.put(ctx, tx, companyID, id, p)
	})
}

// DeletePolicy removes a policy.
func (g *Gateway) DeletePolicy(ctx context.Context, by, companyID, id string) (policy.Policy, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (policy.Policy, change, error) {
		p, err := policies.owned(ctx, tx, companyID, id)
		if err != nil {
			return p, change{}, err
		}
		return p, changed(companyID, "policy.deleted", p.Name, p), policies.delete(ctx, tx, id)
	})
}

func (in PolicyInput) apply(ctx context.Context, tx *store.Tx, p *policy.Policy) error {
	if err := in.applyRule(ctx, tx, p); err != nil {
		return err
	}
	p.Name = cmp.Or(in.Name, p.Name)
	assign(&p.Description, in.Description)
	assign(&p.Priority, in.Priority)
	assign(&p.Enabled, in.Enabled)
	return check(checkName("name", p.Name), checkText("description", p.Description, maxDescriptionBytes), checkRange("priority", p.Priority, 0, maxPriority))
}

// applyRule sets what the policy matches, and what it does.
func (in PolicyInput) applyRule(ctx context.Context, tx *store.Tx, p *policy.Policy) (err error) {
	switch {
	case in.Selector != nil && in.Selectors != nil:
		return invalid("give selectors or selector, not both")
	case in.Selector != nil:
		in.Selectors = in.Selector
	}
	switch {
	case p.Type == policy.TypeTrustRule && cmp.Or(in.Type, p.Type) == p.Type && in.Selectors == nil && in.Conditions == nil && in.Config == nil:
		return nil
	case p.Type == policy.TypeTrustRule:
		return invalid("only a trust rule's name, description, priority and enabled can be changed")
	case in.Type == policy.TypeTrustRule:
		return invalid("a trust rule is made from an approved request, at action-requests/{id}/trust-rule")
	case in.Type != "" && in.Type != p.Type:
		p.Type, p.Config = in.Type, policy.Config{}
	}
	if err := check(policy.OneOf("policyType", p.Type, policy.TypeAllow, policy.TypeBlock, policy.TypeRequireApproval, policy.TypeRateLimit)); err != nil {
		return err
	}
	if in.Selectors != nil {
		if p.Selectors, err = checkSelectors(ctx, tx, p.CompanyID, in.Selectors); err != nil {
			return err
		}
	}
	p.Conditions = cmp.Or(in.Conditions, p.Conditions)
	if c := in.Config; c != nil {
		p.Config = policy.Config{ExpirySeconds: c.ExpirySeconds, RateLimit: c.RateLimit}
		if direct := c.Limit != 0 || c.WindowSeconds != 0 || c.KeyBy != nil; direct && c.RateLimit != nil {
			return invalid("give a rate limit in config or in config.rateLimit, not in both")
		} else if direct {
			p.Config.RateLimit = &policy.RateLimit{Limit: c.Limit, WindowSeconds: c.WindowSeconds, KeyBy: c.KeyBy}
		}
	}
	return cmp.Or(check(p.Conditions.Check()), completeConfig(p.Type, &p.Config))
}

func checkSelectors(ctx context.Context, tx *store.Tx, companyID string, given policy.Selectors) (policy.Selectors, error) {
	selectors, err := given.Normalized()
	if err != nil {
		return nil, invalid("%v", err)
	}
	for key, values := range selectors {
		if err := check(checkRange("the number of values of "+string(key), len(values), 1, maxEntries)); err != nil {
			return nil, err
		}
		for _, value := range values {
			if err := checkReference(ctx, tx, companyID, key, value); err != nil {
				return nil, err
			}
		}
	}
	return selectors, nil
}

func completeConfig(t policy.Type, c *policy.Config) error {
	switch {
	case c.ExpirySeconds != 0 && t != policy.TypeRequireApproval:
		return invalid("only a require_approval policy takes config.expirySeconds")
	case (c.RateLimit != nil) != (t == policy.TypeRateLimit):
		return invalid("a rate_limit policy, and no other, takes config.limit, config.windowSeconds and config.keyBy")
	case t == policy.TypeRequireApproval:
		c.ExpirySeconds = cmp.Or(c.ExpirySeconds, defaultExpirySeconds)
		return check(checkRange("config.expirySeconds", c.ExpirySeconds, 1, maxSeconds))
	case t == policy.TypeRateLimit:
		r := *c.RateLimit
		if r.KeyBy == nil {
			r.KeyBy = []policy.RateKey{policy.PerCompany, policy.PerAgent, policy.PerConnection, policy.PerTool}
		}
		problems := []error{checkRange("config.limit", r.Limit, 1, maxRateLimit), checkRange("config.windowSeconds", r.WindowSeconds, 1, maxSeconds)}
		for _, key := range r.KeyBy {
			problems = append(problems, policy.OneOf("config.keyBy", key, policy.RateKeys...))
		}
		c.RateLimit = &r
		return check(problems...)
	}
	return nil
}
