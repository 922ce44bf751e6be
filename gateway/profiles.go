package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"sallyport/gateway/policy"
	"sallyport/internal/store"
)

const (
	maxEntries      = 1000
	defaultPriority = 100
	maxPriority     = 10_000
)

// ProfileInput describes a profile, or the fields to change in one.
type ProfileInput struct {
	Key           string               `json:"profileKey,omitempty"`
	Name          string               `json:"name,omitempty"`
	Description   *string              `json:"description,omitempty"`
	DefaultAction policy.DefaultAction `json:"defaultAction,omitempty" enum:"deny,allow"`
	Status        policy.State         `json:"status,omitempty" enum:"active,disabled"`
	Entries       []EntryInput         `json:"entries,omitempty" doc:"If given, they replace all the profile's entries."`
}

// EntryInput describes a profile's entry. Its value goes in SelectorValue, or
// in the field that is named for its type.
type EntryInput struct {
	SelectorType   policy.SelectorType `json:"selectorType,omitempty" enum:"application,connection,catalog_entry,tool_name,risk_level"`
	SelectorValue  string              `json:"selectorValue,omitempty"`
	Effect         policy.Effect       `json:"effect,omitempty" enum:"include,exclude"`
	ApplicationID  string              `json:"applicationId,omitempty"`
	ConnectionID   string              `json:"connectionId,omitempty"`
	CatalogEntryID string              `json:"catalogEntryId,omitempty"`
	ToolName       string              `json:"toolName,omitempty"`
	RiskLevel      string              `json:"riskLevel,omitempty"`
}

// apply returns e with the fields that in gives.
func (in EntryInput) apply(ctx context.Context, tx *store.Tx, companyID string, e policy.Entry) (policy.Entry, error) {
	if in.SelectorType != "" && in.SelectorType != e.SelectorType {
		e.SelectorType, e.SelectorValue = in.SelectorType, ""
	}
	e.Effect = cmp.Or(in.Effect, e.Effect, policy.Include)
	err := check(policy.OneOf("selectorType", e.SelectorType, policy.SelectorTypes...), policy.OneOf("effect", e.Effect, policy.Include, policy.Exclude))
	if err != nil {
		return e, err
	}
	key := e.SelectorType.Key()
	named := map[policy.Key]string{
		policy.ApplicationID: in.ApplicationID, policy.ConnectionID: in.ConnectionID, policy.CatalogEntryID: in.CatalogEntryID,
		policy.ToolName: in.ToolName, policy.RiskLevel: in.RiskLevel,
	}
	e.SelectorValue = cmp.Or(in.SelectorValue, named[key], e.SelectorValue)
	for field, value := range named {
		if e.SelectorValue == "" || value != "" && (field != key || value != e.SelectorValue) {
			return e, invalid("an entry of selectorType %s takes one value, in selectorValue or in %s", e.SelectorType, key)
		}
	}
	if err := check(key.Check(e.SelectorValue), checkName("selectorValue", e.SelectorValue)); err != nil {
		return e, err
	}
	return e, checkReference(ctx, tx, companyID, key, e.SelectorValue)
}

// checkReference refuses an id that names nothing: a block or an exclusion with
// a mistyped one would quietly do nothing.
func checkReference(ctx context.Context, tx *store.Tx, companyID string, key policy.Key, id string) (err error) {
	switch key {
	case policy.ApplicationID:
		_, err = applications.owned(ctx, tx, companyID, id)
	case policy.ConnectionID:
		_, err = connections.owned(ctx, tx, companyID, id)
	case policy.CatalogEntryID:
		_, err = catalog.owned(ctx, tx, companyID, id)
	}
	if refused, ok := errors.AsType[*Error](err); ok {
		return invalid("%s: %s", key, refused.Message)
	}
	return err
}

// An entry's id starts with its profile's, which is how it is found.
func newEntry(profileID string) policy.Entry {
	return policy.Entry{ID: profileID + "-" + store.NewID()}
}

// Profiles returns a company's profiles, with their entries and bindings.
func (g *Gateway) Profiles(ctx context.Context, companyID string) ([]policy.Profile, error) {
	return profiles.all(ctx, g.db, companyID)
}

// Profile returns one profile.
func (g *Gateway) Profile(ctx context.Context, id string) (policy.Profile, error) {
	return profiles.get(ctx, g.db, id)
}

// CreateProfile adds a profile, which does nothing until it is bound.
func (g *Gateway) CreateProfile(ctx context.Context, by, companyID string, in ProfileInput) (policy.Profile, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (policy.Profile, change, error) {
		p := policy.Profile{
			ID: store.NewID(), CompanyID: companyID, Key: in.Name, Name: in.Key, DefaultAction: policy.DenyByDefault,
			Status: policy.Enabled, Entries: []policy.Entry{}, Bindings: []policy.Binding{},
		}
		if err := in.apply(ctx, tx, &p); err != nil {
			return p, change{}, err
		}
		return p, changed(companyID, "profile.created", p.Name, p), profiles.put(ctx, tx, companyID, p.ID, p)
	})
}

// UpdateProfile changes the fields that in gives.
func (g *Gateway) UpdateProfile(ctx context.Context, by, id string, in ProfileInput) (policy.Profile, error) {
	return editProfile(ctx, g, by, "profile.updated", id, func(ctx context.Context, tx *store.Tx, p *policy.Profile) (policy.Profile, error) {
		err := in.apply(ctx, tx, p)
		return *p, err
	})
}

func (in ProfileInput) apply(ctx context.Context, tx *store.Tx, p *policy.Profile) error {
	p.Key, p.Name = cmp.Or(in.Key, p.Key), cmp.Or(in.Name, p.Name)
	p.DefaultAction, p.Status = cmp.Or(in.DefaultAction, p.DefaultAction), cmp.Or(in.Status, p.Status)
	assign(&p.Description, in.Description)
	err := check(checkName("name", p.Name), checkName("profileKey", p.Key), checkText("description", p.Description, maxDescriptionBytes),
		policy.OneOf("defaultAction", p.DefaultAction, policy.DenyByDefault, policy.AllowByDefault), checkState(p.Status),
		checkRange("the number of entries", len(in.Entries), 0, maxEntries))
	if err != nil {
		return err
	}
	others, err := profiles.all(ctx, tx, p.CompanyID)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(others, func(o policy.Profile) bool { return o.Key == p.Key && o.ID != p.ID }) {
		return refusal(http.StatusConflict, Conflict, "another profile has the profileKey %q", p.Key)
	}
	if in.Entries != nil {
		p.Entries = make([]policy.Entry, len(in.Entries))
	}
	for i, entry := range in.Entries {
		if p.Entries[i], err = entry.apply(ctx, tx, p.CompanyID, newEntry(p.ID)); err != nil {
			return err
		}
	}
	return nil
}

// DeleteProfile removes a profile that is bound to nothing. Removing a bound one
// could hand its targets a wider profile, so they must be unbound by name first.
func (g *Gateway) DeleteProfile(ctx context.Context, by, id string) (policy.Profile, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (policy.Profile, change, error) {
		p, err := profiles.get(ctx, tx, id)
		if err != nil {
			return p, change{}, err
		}
		if len(p.Bindings) > 0 {
			return p, change{}, refusal(http.StatusConflict, Conflict, "the profile is still bound, and without it a wider one may apply: unbind it first, or disable it")
		}
		return p, changed(p.CompanyID, "profile.deleted", p.Name, p), profiles.delete(ctx, tx, id)
	})
}

func editProfile[T any](ctx context.Context, g *Gateway, by, event, id string, f func(context.Context, *store.Tx, *policy.Profile) (T, error)) (T, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (result T, _ change, err error) {
		p, err := profiles.get(ctx, tx, id)
		if err == nil {
			result, err = f(ctx, tx, &p)
		}
		if err != nil {
			return result, change{}, err
		}
		return result, changed(p.CompanyID, event, p.Name, result), profiles.put(ctx, tx, p.CompanyID, p.ID, p)
	})
}

// AddEntry adds an entry to a profile.
func (g *Gateway) AddEntry(ctx context.Context, by, profileID string, in EntryInput) (policy.Entry, error) {
	return editProfile(ctx, g, by, "profile.entry_added", profileID, func(ctx context.Context, tx *store.Tx, p *policy.Profile) (policy.Entry, error) {
		e, err := in.apply(ctx, tx, p.CompanyID, newEntry(p.ID))
		p.Entries = append(p.Entries, e)
		return e, cmp.Or(err, check(checkRange("the number of entries", len(p.Entries), 0, maxEntries)))
	})
}

// UpdateEntry changes the fields that in gives.
func (g *Gateway) UpdateEntry(ctx context.Context, by, id string, in EntryInput) (policy.Entry, error) {
	return g.editProfileEntry(ctx, by, "profile.entry_updated", id, func(ctx context.Context, tx *store.Tx, p *policy.Profile, i int) (_ policy.Entry, err error) {
		p.Entries[i], err = in.apply(ctx, tx, p.CompanyID, p.Entries[i])
		return p.Entries[i], err
	})
}

// DeleteEntry removes an entry from its profile.
func (g *Gateway) DeleteEntry(ctx context.Context, by, id string) (policy.Entry, error) {
	return g.editProfileEntry(ctx, by, "profile.entry_deleted", id, func(_ context.Context, _ *store.Tx, p *policy.Profile, i int) (policy.Entry, error) {
		e := p.Entries[i]
		p.Entries = slices.Delete(p.Entries, i, i+1)
		return e, nil
	})
}

func (g *Gateway) editProfileEntry(ctx context.Context, by, event, id string, f func(context.Context, *store.Tx, *policy.Profile, int) (policy.Entry, error)) (policy.Entry, error) {
	profileID, _, _ := strings.Cut(id, "-")
	return editProfile(ctx, g, by, event, profileID, func(ctx context.Context, tx *store.Tx, p *policy.Profile) (policy.Entry, error) {
		i := slices.IndexFunc(p.Entries, func(e policy.Entry) bool { return e.ID == id })
		if i < 0 {
			return policy.Entry{}, notFound("profile entry", id)
		}
		return f(ctx, tx, p, i)
	})
}

// BindingInput names what a profile is bound to.
type BindingInput struct {
	TargetType policy.TargetType `json:"targetType" enum:"issue,routine,agent,project,company"`
	TargetID   string            `json:"targetId,omitempty" doc:"Not needed for the company."`
	Priority   *int              `json:"priority,omitempty"`
}

// detach removes the binding that in names from p, and returns it as in describes it.
func (in BindingInput) detach(companyID string, p *policy.Profile) (policy.Binding, error) {
	b := policy.Binding{ProfileID: p.ID, TargetType: in.TargetType, TargetID: in.TargetID, Priority: defaultPriority}
	assign(&b.Priority, in.Priority)
	if p.CompanyID != companyID {
		return b, notFound(profiles.noun, p.ID)
	}
	if b.TargetType == policy.ToCompany {
		if b.TargetID = cmp.Or(b.TargetID, companyID); b.TargetID != companyID {
			return b, invalid("a profile can be bound to no company but its own")
		}
	}
	p.Bindings = slices.DeleteFunc(p.Bindings, func(o policy.Binding) bool { return o.TargetType == b.TargetType && o.TargetID == b.TargetID })
	return b, check(policy.OneOf("targetType", b.TargetType, policy.TargetTypes...), checkName("targetId", b.TargetID), checkRange("priority", b.Priority, 0, maxPriority))
}

// Bind attaches a profile to a target, or changes the binding's priority.
func (g *Gateway) Bind(ctx context.Context, by, companyID, profileID string, in BindingInput) (policy.Binding, error) {
	return editProfile(ctx, g, by, "profile.bound", profileID, func(_ context.Context, _ *store.Tx, p *policy.Profile) (policy.Binding, error) {
		b, err := in.detach(companyID, p)
		p.Bindings = append(p.Bindings, b)
		return b, err
	})
}

// Unbind detaches a profile from a target, and reports whether it was attached.
func (g *Gateway) Unbind(ctx context.Context, by, companyID, profileID string, in BindingInput) (unbound bool, err error) {
	_, err = editProfile(ctx, g, by, "profile.unbound", profileID, func(_ context.Context, _ *store.Tx, p *policy.Profile) (policy.Binding, error) {
		before := len(p.Bindings)
		b, err := in.detach(companyID, p)
		unbound = len(p.Bindings) < before
		return b, err
	})
	return unbound && err == nil, err
}
