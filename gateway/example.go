package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"sallyport/gateway/policy"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

// ExampleID names the one example: a to-do list and a key-value store, of which
// agents may only read.
const ExampleID = "safe-read-only-todo-kv"

// Installation is the example as a company has it.
type Installation struct {
	Connection Connection     `json:"connection"`
	Profile    policy.Profile `json:"profile"`
	Catalog    []CatalogEntry `json:"catalog"`
}

// InstallExample adds the example's connection, and binds to the whole company
// a profile that includes its read tools and no other server's. Installing it
// again adds only what is missing.
func (g *Gateway) InstallExample(ctx context.Context, by, companyID, exampleID string) (in Installation, err error) {
	in.Connection, err = g.exampleConnection(ctx, companyID, exampleID)
	if errors.Is(err, errNoExample) {
		in.Connection, err = g.addConnection(ctx, by, companyID, Example, ConnectionInput{Name: "todo-kv"})
	}
	if err != nil {
		return in, err
	}
	refreshed, err := g.RefreshCatalog(ctx, in.Connection.ID)
	if err != nil {
		return in, err
	}
	in.Catalog = refreshed.Catalog
	wanted := ProfileInput{Key: ExampleID, Name: "Example: read the to-do list and the store"}
	for _, e := range in.Catalog {
		if e.Risk == policy.Read {
			wanted.Entries = append(wanted.Entries, EntryInput{SelectorType: policy.ByCatalogEntry, SelectorValue: e.ID})
		}
	}
	all, err := g.Profiles(ctx, companyID)
	if err != nil {
		return in, err
	}
	if i := slices.IndexFunc(all, func(p policy.Profile) bool { return p.Key == ExampleID }); i >= 0 {
		wanted.DefaultAction = policy.DenyByDefault
		in.Profile, err = g.UpdateProfile(ctx, by, all[i].ID, wanted)
	} else {
		in.Profile, err = g.CreateProfile(ctx, by, companyID, wanted)
	}
	if err == nil {
		_, err = g.Bind(ctx, by, companyID, in.Profile.ID, BindingInput{TargetType: policy.ToCompany})
	}
	if err == nil {
		in.Profile, err = g.Profile(ctx, in.Profile.ID)
	}
	return in, err
}

var errNoExample = refusal(http.StatusConflict, Conflict, "the example is not installed in this company")

func (g *Gateway) exampleConnection(ctx context.Context, companyID, exampleID string) (Connection, error) {
	if exampleID != ExampleID {
		return Connection{}, refusal(http.StatusNotFound, NotFound, "there is no example %.60q: want %s", exampleID, ExampleID)
	}
	all, err := g.Connections(ctx, companyID)
	if err != nil {
		return Connection{}, err
	}
	if i := slices.IndexFunc(all, func(c Connection) bool { return c.Transport == Example }); i >= 0 {
		return all[i], nil
	}
	return Connection{}, errNoExample
}

// Smoke is the result of the example's smoke test.
type Smoke struct {
	OK     bool         `json:"ok"`
	Checks []SmokeCheck `json:"checks"`
}

// SmokeCheck is one check, with what was seen.
type SmokeCheck struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// SmokeExample calls a read and a write of the example with a real token, and
// looks for both in the audit log.
func (g *Gateway) SmokeExample(ctx context.Context, by, companyID, exampleID string) (smoke Smoke, err error) {
	c, err := g.exampleConnection(ctx, companyID, exampleID)
	if err != nil {
		return smoke, err
	}
	session, err := g.CreateSession(ctx, by, SessionInput{CompanyID: companyID, AgentID: "smoke-test", RunID: "smoke-" + store.NewID()})
	if err != nil {
		return smoke, err
	}
	defer func() {
		_, revoking := g.RevokeSession(context.WithoutCancel(ctx), by, session.SessionID)
		err = errors.Join(err, revoking)
	}()
	try := func(tool, arguments string) (status int, detail string) {
		result, err := g.Call(ctx, secret.Value(session.Token), ToolCall{Tool: nameFor(c.Prefix, tool), Arguments: json.RawMessage(arguments)})
		if err != nil {
			refused := g.refusalFor(ctx, err)
			return refused.Status, fmt.Sprintf("%s was refused with %s: %s", tool, refused.Code, refused.Message)
		}
		return http.StatusOK, fmt.Sprintf("%s answered %s", tool, shorten(string(result.Result), maxReasonBytes))
	}
	readStatus, readDetail := try("list_items", `{}`)
	writeStatus, writeDetail := try("create_item", `{"title":"Smoke test"}`)

	events, err := g.Events(ctx, EventFilter{CompanyID: companyID, RunID: session.RunID, Action: ActionCall})
	recorded := func(tool string) bool {
		return slices.ContainsFunc(events, func(e Event) bool { return e.Details.ToolName == tool })
	}
	smoke.Checks = []SmokeCheck{
		{"allow_read_tool", readStatus == http.StatusOK, readDetail},
		{"deny_write_tool", writeStatus == http.StatusForbidden, writeDetail},
		{"audit_written", recorded("list_items") && recorded("create_item"), fmt.Sprintf("the audit log has %d decisions for run %s", len(events), session.RunID)},
	}
	smoke.OK = !slices.ContainsFunc(smoke.Checks, func(c SmokeCheck) bool { return !c.OK })
	return smoke, err
}
