package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"sallyport/gateway"
	"sallyport/gateway/policy"
	"sallyport/internal/repos"
)

// newID stands in a path for something that is yet to be created.
const newID = "new"

// company is all of a company's configuration, since its pages refer to one another.
type company struct {
	gateway.Company
	Connections  []gateway.Connection
	Tools        []gateway.CatalogEntry
	Profiles     []policy.Profile
	Policies     []policy.Policy
	Repositories []repos.Repository

	names map[string]string // by id
}

func (c *company) Path() string { return "/gateway/" + url.PathEscape(c.ID) }

// NameOf returns the name of whatever has this id, or else the id.
func (c *company) NameOf(id string) string { return exact(cmp.Or(c.names[id], id)) }

// inCompany reads the path's company for a handler.
func inCompany(handle func(*visit, *company) error) func(*visit) error {
	return func(v *visit) (err error) {
		c := &company{names: map[string]string{}}
		if c.Company, err = v.gateway.Company(v.ctx, v.r.PathValue("company")); err != nil {
			return err
		}
		var errs [5]error
		c.Connections, errs[0] = v.gateway.Connections(v.ctx, c.ID)
		c.Tools, errs[1] = v.gateway.CompanyCatalog(v.ctx, c.ID)
		c.Profiles, errs[2] = v.gateway.Profiles(v.ctx, c.ID)
		c.Policies, errs[3] = v.gateway.Policies(v.ctx, c.ID)
		c.Repositories, errs[4] = repos.All(v.ctx, v.db)
		if err := cmp.Or(errs[:]...); err != nil {
			return err
		}
		c.Repositories = slices.DeleteFunc(c.Repositories, func(r repos.Repository) bool { return r.CompanyID() != c.ID })
		for _, r := range c.Repositories {
			c.names[strconv.FormatInt(r.ID, 10)] = r.String()
		}
		for _, connection := range c.Connections {
			c.names[connection.ID] = connection.Name
		}
		for _, t := range c.Tools {
			c.names[t.ID] = t.Name
		}
		for _, p := range c.Profiles {
			c.names[p.ID] = p.Name
		}
		for _, p := range c.Policies {
			c.names[p.ID] = p.Name
		}
		return handle(v, c)
	}
}

// pick returns the one of all that the path names, or the zero T for newID.
func pick[T any](v *visit, all []T, id func(T) string) (found T, err error) {
	wanted := v.r.PathValue("id")
	if i := slices.IndexFunc(all, func(one T) bool { return id(one) == wanted }); i >= 0 {
		return all[i], nil
	}
	if wanted != newID {
		err = errNotFound
	}
	return found, err
}

// companyPage is a page under one of a company's tabs.
type companyPage[T any] struct {
	Company *company
	Tab     string
	Item    T
}

func listCompanies(v *visit) error {
	all, err := v.gateway.Companies(v.ctx)
	if err != nil {
		return err
	}
	if len(all) == 1 && v.refusal == nil && !v.form.Has("all") {
		v.redirect((&company{Company: all[0]}).Path() + "/connections")
		return nil
	}
	return render(v, "companies", "Gateway", all)
}

func createCompany(v *visit) error {
	created, err := v.gateway.CreateCompany(v.ctx, adminActor, gateway.CompanyInput{Name: v.form.text("name")})
	if err != nil {
		return v.again(err, listCompanies)
	}
	v.redirect((&company{Company: created}).Path() + "/connections")
	return nil
}
