package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"sallyport/gateway/policy"
	"sallyport/internal/store"
)

// Application groups connections, so that they can be selected or switched off together.
type Application struct {
	ID        string       `json:"id"`
	CompanyID string       `json:"companyId"`
	Name      string       `json:"name"`
	Key       string       `json:"applicationKey"`
	Type      string       `json:"type,omitempty" doc:"A label of the operator's choice."`
	Status    policy.State `json:"status" enum:"active,disabled"`
}

// ApplicationInput describes an application, or the fields to change in one.
type ApplicationInput struct {
	Name   string       `json:"name,omitempty"`
	Key    string       `json:"applicationKey,omitempty"`
	Type   string       `json:"type,omitempty"`
	Status policy.State `json:"status,omitempty" enum:"active,disabled"`
}

// Applications returns a company's applications.
func (g *Gateway) Applications(ctx context.Context, companyID string) ([]Application, error) {
	return applications.all(ctx, g.db, companyID)
}

// CreateApplication adds an application.
func (g *Gateway) CreateApplication(ctx context.Context, by, companyID string, in ApplicationInput) (Application, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (Application, change, error) {
		a := Application{ID: store.NewID(), CompanyID: companyID, Key: in.Name, Status: policy.Enabled}
		return saveApplication(ctx, tx, "application.created", a, in)
	})
}

// UpdateApplication changes the fields that in gives.
func (g *Gateway) UpdateApplication(ctx context.Context, by, id string, in ApplicationInput) (Application, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (Application, change, error) {
		a, err := applications.get(ctx, tx, id)
		if err != nil {
			return a, change{}, err
		}
		return saveApplication(ctx, tx, "application.updated", a, in)
	})
}

func saveApplication(ctx context.Context, tx *store.Tx, event string, a Application, in ApplicationInput) (Application, change, error) {
	a.Name, a.Key, a.Type, a.Status = cmp.Or(in.Name, a.Name), cmp.Or(in.Key, a.Key), cmp.Or(in.Type, a.Type), cmp.Or(in.Status, a.Status)
	if err := check(checkName("name", a.Name), checkName("applicationKey", a.Key), checkText("type", a.Type, maxNameBytes), checkState(a.Status)); err != nil {
		return a, change{}, err
	}
	others, err := applications.all(ctx, tx, a.CompanyID)
	if err != nil {
		return a, change{}, err
	}
	if slices.ContainsFunc(others, func(o Application) bool { return o.Key == a.Key && o.ID != a.ID }) {
		return a, change{}, refusal(http.StatusConflict, Conflict, "another application has the applicationKey %q", a.Key)
	}
	return a, changed(a.CompanyID, event, a.Name, a), applications.put(ctx, tx, a.CompanyID, a.ID, a)
}

func checkState(s policy.State) error {
	return policy.OneOf("status", s, policy.Enabled, policy.Disabled)
}
