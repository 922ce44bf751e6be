package console

import (
	"cmp"
	"net/url"
	"strconv"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

// connection is a connection with its tools.
type connection struct {
	gateway.Connection
	Tools       []tool
	Quarantined int
}

func (c *company) withTools(stored gateway.Connection) connection {
	found := connection{Connection: stored}
	for _, e := range c.Tools {
		if e.ConnectionID != stored.ID {
			continue
		}
		if found.Tools = append(found.Tools, tool{e, c.Company}); e.Status == policy.Quarantined {
			found.Quarantined++
		}
	}
	return found
}

func listConnections(v *visit, c *company) error {
	all := make([]connection, len(c.Connections))
	for i, stored := range c.Connections {
		all[i] = c.withTools(stored)
	}
	return render(v, "connections", "Connections", companyPage[[]connection]{c, "connections", all})
}

func installExample(v *visit, c *company) error {
	installed, err := v.gateway.InstallExample(v.ctx, adminActor, c.ID, gateway.ExampleID)
	if err != nil {
		return err
	}
	return v.done(c.Path()+"/connections/"+installed.Connection.ID, saved)
}

func connectionID(c gateway.Connection) string { return c.ID }

func showConnection(v *visit, c *company) error {
	stored, err := pick(v, c.Connections, connectionID)
	if err != nil {
		return err
	}
	fields := url.Values{"server": {"remote"}, "enabled": {"true"}}
	if stored.ID != "" {
		fields = url.Values{
			"server": {"keep"}, "name": {stored.Name}, "enabled": {strconv.FormatBool(stored.Enabled)}, "timeout": {strconv.Itoa(stored.Config.TimeoutMs)},
		}
	}
	v.fill("save", fields)
	return render(v, "connection", cmp.Or(stored.Name, "New connection"), companyPage[connection]{c, "connections", c.withTools(stored)})
}

func changeConnection(v *visit, c *company) error {
	stored, err := pick(v, c.Connections, connectionID)
	if err != nil {
		return err
	}
	id, outcome := stored.ID, saved
	switch v.form.Get("do") {
	case "save":
		id, err = v.saveConnection(c, id)
	case "refresh":
		outcome = refreshed
		_, err = v.gateway.RefreshCatalog(v.ctx, id)
	case "delete":
		if _, err = v.gateway.DeleteConnection(v.ctx, adminActor, id); err == nil {
			return v.done(c.Path()+"/connections", deleted)
		}
	default:
		err = errNoAction
	}
	if err != nil {
		return v.again(err, inCompany(showConnection))
	}
	return v.done(c.Path()+"/connections/"+id, outcome)
}

func (v *visit) saveConnection(c *company, id string) (string, error) {
	name, err := v.form.required("name", "Name")
	timeout, timeoutErr := v.form.number("timeout", "Timeout")
	in := gateway.ConnectionInput{Name: name, Enabled: new(v.form.Ticked("enabled", "true")), Config: &gateway.ConnectionConfig{TimeoutMs: int(timeout)}}
	var serverErr error
	switch v.form.Get("server") {
	case "remote":
		in.TransportConfig = &gateway.TransportConfig{}
		in.TransportConfig.URL, serverErr = v.form.required("url", "URL")
		if serverErr == nil {
			in.TransportConfig.Headers, serverErr = v.form.pairs("headers", "Headers", ":")
		}
	case "local":
		in.TransportConfig = &gateway.TransportConfig{Args: v.form.lines("args")}
		in.TransportConfig.Command, serverErr = v.form.required("command", "Command")
		if serverErr == nil {
			in.TransportConfig.Env, serverErr = v.form.pairs("env", "Environment", "=")
		}
	}
	if err := cmp.Or(err, timeoutErr, serverErr); err != nil {
		return "", err
	}
	if id != "" {
		_, err = v.gateway.UpdateConnection(v.ctx, adminActor, id, in)
		return id, err
	}
	created, err := v.gateway.CreateConnection(v.ctx, adminActor, c.ID, in)
	return created.ID, err
}
