package console

import (
	"cmp"
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

const defaultPriority = 100

type policiesPage struct {
	Policies []policy.Policy
	Trust    []gateway.TrustRule
}

func isTrustRule(p policy.Policy) bool { return p.Type == policy.TypeTrustRule }

func hasConditions(p policy.Policy) bool {
	return p.Conditions != nil && !reflect.ValueOf(*p.Conditions).IsZero()
}

func listPolicies(v *visit, c *company) error {
	trust, err := v.gateway.TrustRules(v.ctx, c.ID)
	if err != nil {
		return err
	}
	page := policiesPage{slices.DeleteFunc(slices.Clone(c.Policies), isTrustRule), trust}
	return render(v, "policies", "Policies", companyPage[policiesPage]{c, "policies", page})
}

// selectorField is the form's field for one selector.
type selectorField struct {
	Key         policy.Key
	Label, Hint string
}

// selectorFields must have every key: saving a policy drops the selectors that its form lacks.
var selectorFields = []selectorField{
	{policy.ToolName, "Tool names", "* stands for any characters"},
	{policy.RiskLevel, "Risk levels", "read, write or destructive"},
	{policy.AgentID, "Agents", "for runs: reviewer, implementer or vouched"},
	{policy.ProjectID, "Projects", "for runs: a repository's numeric id"},
	{policy.ConnectionID, "Connection ids", ""},
	{policy.CatalogEntryID, "Tool ids", ""},
	{policy.RoutineID, "Routines", "for runs: a command"},
	{policy.IssueID, "Issues", ""},
	{policy.ApplicationID, "Application ids", ""},
	{policy.ApplicationKey, "Application keys", ""},
	{policy.ActorType, "Actor types", ""},
}

type policyPage struct {
	policy.Policy
	Common, Rare []selectorField
	RareInUse    bool
	RateKeys     []policy.RateKey
}

func policyID(p policy.Policy) string { return p.ID }

func showPolicy(v *visit, c *company) error {
	p, err := pick(v, c.Policies, policyID)
	if err != nil || isTrustRule(p) {
		return errNotFound
	}
	if p.ID == "" {
		p = policy.Policy{Type: policy.TypeRequireApproval, Priority: defaultPriority, Enabled: true}
	}
	fields, err := policyFields(p)
	if err != nil {
		return err
	}
	v.fill("save", fields)
	const common = 4
	page := policyPage{Policy: p, Common: selectorFields[:common], Rare: selectorFields[common:], RateKeys: policy.RateKeys}
	page.RareInUse = slices.ContainsFunc(page.Rare, func(f selectorField) bool { return v.form.text(string(f.Key)) != "" })
	return render(v, "policy", cmp.Or(p.Name, "New policy"), companyPage[policyPage]{c, "policies", page})
}

// policyFields is the reverse of policyInput.
func policyFields(p policy.Policy) (url.Values, error) {
	fields := url.Values{
		"name": {p.Name}, "description": {p.Description}, "type": {string(p.Type)},
		"priority": {strconv.Itoa(p.Priority)}, "enabled": {strconv.FormatBool(p.Enabled)},
	}
	for key, values := range p.Selectors {
		fields.Set(string(key), strings.Join(values, "\n"))
	}
	if p.Config.ExpirySeconds != 0 {
		fields.Set("expiry", strconv.Itoa(p.Config.ExpirySeconds))
	}
	rate := cmp.Or(p.Config.RateLimit, &policy.RateLimit{Limit: 60, WindowSeconds: 60, KeyBy: []policy.RateKey{policy.PerAgent, policy.PerTool}})
	fields.Set("limit", strconv.Itoa(rate.Limit))
	fields.Set("window", strconv.Itoa(rate.WindowSeconds))
	for _, key := range rate.KeyBy {
		fields.Add("keyBy", string(key))
	}
	if !hasConditions(p) {
		return fields, nil
	}
	conditions, err := json.MarshalIndent(p.Conditions.Arguments, "", "  ")
	fields.Set("conditions", string(conditions))
	return fields, err
}

func policyInput(f form) (gateway.PolicyInput, error) {
	name, nameErr := f.required("name", "Name")
	priority, priorityErr := f.number("priority", "Priority")
	if f.text("priority") == "" {
		priority = defaultPriority
	}
	in := gateway.PolicyInput{
		Name: name, Description: new(f.text("description")), Type: policy.Type(f.text("type")), Priority: new(int(priority)),
		Enabled: new(f.Ticked("enabled", "true")), Selectors: policy.Selectors{}, Conditions: &policy.Conditions{}, Config: &gateway.PolicyConfig{},
	}
	for _, field := range selectorFields {
		if values := f.lines(string(field.Key)); values != nil {
			in.Selectors[field.Key] = values
		}
	}
	var configErr, conditionsErr error
	switch in.Type {
	case policy.TypeRequireApproval:
		expiry, err := f.number("expiry", "The time to answer")
		in.Config.ExpirySeconds, configErr = int(expiry), err
	case policy.TypeRateLimit:
		limit, limitErr := f.number("limit", "The number of calls")
		window, windowErr := f.number("window", "The window")
		in.Config.RateLimit = &policy.RateLimit{Limit: int(limit), WindowSeconds: int(window), KeyBy: []policy.RateKey{}}
		for _, key := range f.Values["keyBy"] {
			in.Config.RateLimit.KeyBy = append(in.Config.RateLimit.KeyBy, policy.RateKey(key))
		}
		configErr = cmp.Or(limitErr, windowErr)
	}
	if text := f.text("conditions"); text != "" {
		if err := gateway.Decode([]byte(text), &in.Conditions.Arguments); err != nil {
			conditionsErr = invalid("Conditions: " + strings.Replace(err.Error(), "the body", "the text", 1))
		}
	}
	return in, cmp.Or(nameErr, priorityErr, configErr, conditionsErr)
}

func changePolicy(v *visit, c *company) error {
	p, err := pick(v, c.Policies, policyID)
	if err != nil {
		return err
	}
	outcome := saved
	switch v.form.Get("do") {
	case "save":
		err = v.savePolicy(c, p.ID)
	case "revoke":
		outcome = revoked
		_, err = v.gateway.RevokeTrust(v.ctx, adminActor, c.ID, p.ID, "")
	case "delete":
		outcome = deleted
		_, err = v.gateway.DeletePolicy(v.ctx, adminActor, c.ID, p.ID)
	default:
		err = errNoAction
	}
	if err != nil {
		return v.again(err, inCompany(showPolicy))
	}
	return v.done(c.Path()+"/policies", outcome)
}

func (v *visit) savePolicy(c *company, id string) error {
	in, err := policyInput(v.form)
	switch {
	case err != nil:
	case id == "":
		_, err = v.gateway.CreatePolicy(v.ctx, adminActor, c.ID, in)
	default:
		_, err = v.gateway.UpdatePolicy(v.ctx, adminActor, c.ID, id, in)
	}
	return err
}
