package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

func listProfiles(v *visit, c *company) error {
	return render(v, "profiles", "Profiles", companyPage[[]policy.Profile]{c, "profiles", c.Profiles})
}

func profileID(p policy.Profile) string { return p.ID }

func showProfile(v *visit, c *company) error {
	p, err := pick(v, c.Profiles, profileID)
	if err != nil {
		return err
	}
	v.fill("save", url.Values{
		"name": {p.Name}, "description": {p.Description}, "default": {string(p.DefaultAction)}, "enabled": {strconv.FormatBool(p.Status != policy.Disabled)},
	})
	return render(v, "profile", cmp.Or(p.Name, "New profile"), companyPage[policy.Profile]{c, "profiles", p})
}

func changeProfile(v *visit, c *company) error {
	p, err := pick(v, c.Profiles, profileID)
	if err != nil {
		return err
	}
	id := p.ID
	binding := gateway.BindingInput{TargetType: policy.TargetType(v.form.text("targetType")), TargetID: v.form.text("targetId")}
	switch v.form.Get("do") {
	case "save":
		id, err = v.saveProfile(c, id)
	case "add":
		err = v.addEntry(id)
	case "remove":
		entry := v.form.text("entry")
		if !slices.ContainsFunc(p.Entries, func(e policy.Entry) bool { return e.ID == entry }) {
			return errNotFound
		}
		_, err = v.gateway.DeleteEntry(v.ctx, adminActor, entry)
	case "bind":
		_, err = v.gateway.Bind(v.ctx, adminActor, c.ID, id, binding)
	case "unbind":
		_, err = v.gateway.Unbind(v.ctx, adminActor, c.ID, id, binding)
	case "delete":
		if _, err = v.gateway.DeleteProfile(v.ctx, adminActor, id); err == nil {
			return v.done(c.Path()+"/profiles", deleted)
		}
	default:
		err = errNoAction
	}
	if err != nil {
		return v.again(err, inCompany(showProfile))
	}
	return v.done(c.Path()+"/profiles/"+id, saved)
}

func (v *visit) saveProfile(c *company, id string) (string, error) {
	name, err := v.form.required("name", "Name")
	if err != nil {
		return "", err
	}
	in := gateway.ProfileInput{
		Name: name, Description: new(v.form.text("description")), DefaultAction: policy.DefaultAction(v.form.text("default")), Status: policy.Disabled,
	}
	if v.form.Ticked("enabled", "true") {
		in.Status = policy.Enabled
	}
	if id != "" {
		_, err = v.gateway.UpdateProfile(v.ctx, adminActor, id, in)
		return id, err
	}
	created, err := v.gateway.CreateProfile(v.ctx, adminActor, c.ID, in)
	return created.ID, err
}

// addEntry reads a choice of "type:value", or of a type whose value was typed.
func (v *visit) addEntry(profileID string) (err error) {
	selector, value, chosen := strings.Cut(v.form.text("selector"), ":")
	if !chosen {
		if value, err = v.form.required("pattern", "The name"); err != nil {
			return err
		}
	}
	_, err = v.gateway.AddEntry(v.ctx, adminActor, profileID, gateway.EntryInput{
		SelectorType: policy.SelectorType(selector), SelectorValue: value, Effect: policy.Effect(v.form.text("effect")),
	})
	return err
}
