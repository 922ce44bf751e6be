package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/audit"
)

const (
	companyTools = "/api/companies/{companyId}/tools"
	gatewayRoot  = "/api/tool-gateway"
	connectionAt = "/api/tool-connections/{id}"
)

type (
	emptyBody struct{}

	companyList struct {
		Companies []Company `json:"companies"`
	}
	applicationList struct {
		Applications []Application `json:"applications"`
	}
	connectionList struct {
		Connections []Connection `json:"connections"`
	}
	connectionHealth struct {
		Connection Connection `json:"connection"`
	}
	catalogList struct {
		Catalog []CatalogEntry `json:"catalog"`
	}
	exampleList struct {
		Examples []string `json:"examples"`
	}
	profileList struct {
		Profiles []policy.Profile `json:"profiles"`
	}
	unbinding struct {
		Unbound bool `json:"unbound"`
	}
	policyList struct {
		Policies []policy.Policy `json:"policies"`
	}
	trustRuleList struct {
		TrustRules []TrustRule `json:"trustRules"`
	}
	revocation struct {
		Reason string `json:"reason,omitempty"`
	}
	sessionList struct {
		Sessions []Session `json:"sessions"`
	}
	companyBody struct {
		CompanyID string `json:"companyId,omitempty"`
	}
	requestList struct {
		ActionRequests []Request `json:"actionRequests"`
	}
	approval struct {
		CompanyID      string `json:"companyId,omitempty"`
		RememberAction bool   `json:"rememberAction,omitempty" doc:"Also make a trust rule for these exact arguments, active at once."`
	}
	declination struct {
		CompanyID string `json:"companyId,omitempty"`
		Reason    string `json:"reason,omitempty"`
	}
	decisionList struct {
		Decisions []Event `json:"decisions"`
	}
)

// pathIn adapts a method that takes one id from the path, and a body.
func pathIn[In, Out any](name string, method func(context.Context, string, string, In) (Out, error)) func(context.Context, exchange, In) (Out, error) {
	return func(ctx context.Context, x exchange, in In) (Out, error) {
		return method(ctx, adminActor, x.PathValue(name), in)
	}
}

// pathsIn adapts a method that takes two ids from the path, and a body.
func pathsIn[In, Out any](outer, inner string, method func(context.Context, string, string, string, In) (Out, error)) func(context.Context, exchange, In) (Out, error) {
	return func(ctx context.Context, x exchange, in In) (Out, error) {
		return method(ctx, adminActor, x.PathValue(outer), x.PathValue(inner), in)
	}
}

// deleting adapts a method that takes only the path's id.
func deleting[Out any](method func(context.Context, string, string) (Out, error)) func(context.Context, exchange) (Out, error) {
	return func(ctx context.Context, x exchange) (Out, error) { return method(ctx, adminActor, x.id()) }
}

func (g *Gateway) connectionRoutes(r router) {
	routeWith(r, "POST /api/companies", "create-company", "Create a company", func(ctx context.Context, _ exchange, in CompanyInput) (Company, error) {
		return g.CreateCompany(ctx, adminActor, in)
	})
	route(r, "GET /api/companies", "list-companies", "List companies", func(ctx context.Context, _ exchange) (companyList, error) {
		all, err := g.Companies(ctx)
		return companyList{all}, err
	})

	routeWith(r, "POST "+companyTools+"/applications", "create-application", "Create an application", pathIn("companyId", g.CreateApplication))
	routeWith(r, "PATCH /api/tool-applications/{id}", "update-application", "Change an application", pathIn("id", g.UpdateApplication))
	route(r, "GET "+companyTools+"/applications", "list-applications", "List applications", func(ctx context.Context, x exchange) (applicationList, error) {
		all, err := g.Applications(ctx, x.company())
		return applicationList{all}, err
	})

	routeWith(r, "POST "+companyTools+"/connections", "create-connection", "Connect a server and discover its tools", pathIn("companyId", g.CreateConnection))
	routeWith(r, "PATCH "+connectionAt, "update-connection", "Change a connection", pathIn("id", g.UpdateConnection))
	route(r, "DELETE "+connectionAt, "delete-connection", "Delete a connection and its tools", deleting(g.DeleteConnection))
	route(r, "GET "+connectionAt, "get-connection", "Get a connection", func(ctx context.Context, x exchange) (Connection, error) {
		return g.Connection(ctx, x.id())
	})
	route(r, "GET "+companyTools+"/connections", "list-connections", "List connections", func(ctx context.Context, x exchange) (connectionList, error) {
		all, err := g.Connections(ctx, x.company())
		return connectionList{all}, err
	})
	routeWith(r, "POST "+connectionAt+"/health-check", "check-connection", "Ask whether a server answers", func(ctx context.Context, x exchange, _ emptyBody) (connectionHealth, error) {
		c, err := g.CheckConnection(ctx, x.id())
		return connectionHealth{c}, err
	})

	route(r, "GET "+connectionAt+"/catalog", "list-catalog", "List a connection's tools", func(ctx context.Context, x exchange) (catalogList, error) {
		all, err := g.Catalog(ctx, x.id())
		return catalogList{all}, err
	})
	routeWith(r, "POST "+connectionAt+"/catalog/refresh", "refresh-catalog", "Discover a connection's tools again", func(ctx context.Context, x exchange, _ emptyBody) (Refresh, error) {
		return g.RefreshCatalog(ctx, x.id())
	})
	routeWith(r, "POST "+connectionAt+"/catalog/{entryId}/release", "release-tool", "End a tool's quarantine", pathsIn("id", "entryId", g.Release))
	routeWith(r, "POST "+connectionAt+"/catalog/{entryId}/reclassify", "reclassify-tool", "Set a tool's risk", pathsIn("id", "entryId", g.Reclassify))

	route(r, "GET "+companyTools+"/examples", "list-examples", "List examples", func(ctx context.Context, x exchange) (exampleList, error) {
		_, err := g.Company(ctx, x.company())
		return exampleList{[]string{ExampleID}}, err
	})
	routeWith(r, "POST "+companyTools+"/examples/{id}/install", "install-example", "Install an example", func(ctx context.Context, x exchange, _ emptyBody) (Installation, error) {
		return g.InstallExample(ctx, adminActor, x.company(), x.id())
	})
	routeWith(r, "POST "+companyTools+"/examples/{id}/smoke", "smoke-example", "Run an example's smoke test", func(ctx context.Context, x exchange, _ emptyBody) (Smoke, error) {
		return g.SmokeExample(ctx, adminActor, x.company(), x.id())
	})
}

func (g *Gateway) ruleRoutes(r router) {
	routeWith(r, "POST "+companyTools+"/profiles", "create-profile", "Create a profile", pathIn("companyId", g.CreateProfile))
	routeWith(r, "PATCH /api/tool-profiles/{id}", "update-profile", "Change a profile", pathIn("id", g.UpdateProfile))
	route(r, "DELETE /api/tool-profiles/{id}", "delete-profile", "Delete an unbound profile", deleting(g.DeleteProfile))
	route(r, "GET "+companyTools+"/profiles", "list-profiles", "List profiles", func(ctx context.Context, x exchange) (profileList, error) {
		all, err := g.Profiles(ctx, x.company())
		return profileList{all}, err
	})
	routeWith(r, "POST /api/tool-profiles/{id}/entries", "create-entry", "Add an entry to a profile", pathIn("id", g.AddEntry))
	routeWith(r, "PATCH /api/tool-profile-entries/{id}", "update-entry", "Change a profile's entry", pathIn("id", g.UpdateEntry))
	route(r, "DELETE /api/tool-profile-entries/{id}", "delete-entry", "Delete a profile's entry", deleting(g.DeleteEntry))
	routeWith(r, "POST "+companyTools+"/profiles/{id}/bind", "create-binding", "Bind a profile", pathsIn("companyId", "id", g.Bind))
	routeWith(r, "POST "+companyTools+"/profiles/{id}/unbind", "delete-binding", "Unbind a profile", func(ctx context.Context, x exchange, in BindingInput) (unbinding, error) {
		unbound, err := g.Unbind(ctx, adminActor, x.company(), x.id(), in)
		return unbinding{unbound}, err
	})
	route(r, "GET "+companyTools+"/profiles/effective/agents/{id}?projectId&routineId&issueId", "get-effective-profile", "Show what an agent sees",
		func(ctx context.Context, x exchange) (EffectiveProfile, error) {
			return g.EffectiveProfile(ctx, Caller{CompanyID: x.company(), AgentID: x.id(), ProjectID: x.query("projectId"), RoutineID: x.query("routineId"), IssueID: x.query("issueId")})
		})

	routeWith(r, "POST "+companyTools+"/policies", "create-policy", "Create a policy", pathIn("companyId", g.CreatePolicy))
	routeWith(r, "PATCH "+companyTools+"/policies/{id}", "update-policy", "Change a policy", pathsIn("companyId", "id", g.UpdatePolicy))
	route(r, "DELETE "+companyTools+"/policies/{id}", "delete-policy", "Delete a policy", func(ctx context.Context, x exchange) (policy.Policy, error) {
		return g.DeletePolicy(ctx, adminActor, x.company(), x.id())
	})
	route(r, "GET "+companyTools+"/policies", "list-policies", "List policies", func(ctx context.Context, x exchange) (policyList, error) {
		all, err := g.Policies(ctx, x.company())
		return policyList{all}, err
	})
	routeWith(r, "POST "+companyTools+"/policy/test", "test-policy", "Explain what a call would get", pathIn("companyId", g.testPolicy))

	routeWith(r, "POST "+companyTools+"/action-requests/{id}/trust-rule", "create-trust-rule", "Make a trust rule from an approved request", pathsIn("companyId", "id", g.Trust))
	route(r, "GET "+companyTools+"/trust-rules", "list-trust-rules", "List trust rules", func(ctx context.Context, x exchange) (trustRuleList, error) {
		all, err := g.TrustRules(ctx, x.company())
		return trustRuleList{all}, err
	})
	routeWith(r, "POST "+companyTools+"/trust-rules/{id}/revoke", "revoke-trust-rule", "Revoke a trust rule", func(ctx context.Context, x exchange, in revocation) (TrustRule, error) {
		return g.RevokeTrust(ctx, adminActor, x.company(), x.id(), in.Reason)
	})
}

func (g *Gateway) approvalRoutes(r router) {
	routeWith(r, "POST "+gatewayRoot+"/sessions", "create-session", "Issue a gateway token", func(ctx context.Context, _ exchange, in SessionInput) (NewSession, error) {
		return g.CreateSession(ctx, adminActor, in)
	})
	route(r, "GET "+companyTools+"/sessions", "list-sessions", "List live sessions", func(ctx context.Context, x exchange) (sessionList, error) {
		all, err := g.Sessions(ctx, x.company())
		return sessionList{all}, err
	})
	routeWith(r, "POST "+gatewayRoot+"/sessions/{id}/revoke", "revoke-session", "Revoke a gateway token", func(ctx context.Context, x exchange, in companyBody) (Session, error) {
		if p, err := readSession(ctx, g.db, "id", x.id()); err == nil && cmp.Or(in.CompanyID, p.CompanyID) != p.CompanyID {
			return Session{}, notFound("session", x.id())
		}
		return g.RevokeSession(ctx, adminActor, x.id())
	})

	route(r, "GET "+companyTools+"/action-requests?status&runId&cursor&limit", "list-requests", `List requests: the pending ones, unless status names another or is "all"`,
		func(ctx context.Context, x exchange) (requestList, error) {
			f := RequestFilter{CompanyID: x.company(), RunID: x.query("runId"), Cursor: x.query("cursor"), Limit: x.limit()}
			if status := RequestStatus(x.query("status")); status != "all" {
				f.Status = cmp.Or(status, Pending)
			}
			if _, err := g.Company(ctx, f.CompanyID); err != nil {
				return requestList{}, err
			}
			page, err := g.Requests(ctx, f)
			return requestList{page}, err
		})
	route(r, "GET "+companyTools+"/action-requests/{id}", "get-request", "Get a request", func(ctx context.Context, x exchange) (Request, error) {
		return g.Request(ctx, x.company(), x.id())
	})
	routeWith(r, "POST "+gatewayRoot+"/action-requests/{id}/approve?companyId", "approve-request", "Approve a request and run its call",
		func(ctx context.Context, x exchange, in approval) (Request, error) {
			companyID := cmp.Or(in.CompanyID, x.query("companyId"))
			if err := check(checkName("companyId", companyID)); err != nil {
				return Request{}, err
			}
			request, err := g.Approve(ctx, companyID, x.id(), adminActor)
			if err == nil && in.RememberAction {
				_, err = g.Trust(ctx, adminActor, companyID, x.id(), TrustInput{ApprovalThreshold: new(1)})
			}
			return request, err
		})
	routeWith(r, "POST "+gatewayRoot+"/action-requests/{id}/decline?companyId", "decline-request", "Decline a request",
		func(ctx context.Context, x exchange, in declination) (Request, error) {
			companyID := cmp.Or(in.CompanyID, x.query("companyId"))
			if err := check(checkName("companyId", companyID)); err != nil {
				return Request{}, err
			}
			return g.Deny(ctx, companyID, x.id(), adminActor, in.Reason)
		})

	const filters = "agent&tool&action&outcome&since&cursor&limit"
	route(r, "GET "+gatewayRoot+"/audit?companyId&runId&"+filters, "list-events", "List the records about tool calls, newest first",
		func(ctx context.Context, x exchange) ([]Event, error) {
			return g.queryEvents(ctx, x, x.query("companyId"), x.query("runId"))
		})
	route(r, "GET "+companyTools+"/runs/{id}/decisions?"+filters, "list-run-decisions", "List the records about a run's tool calls, newest first",
		func(ctx context.Context, x exchange) (decisionList, error) {
			events, err := g.queryEvents(ctx, x, x.company(), x.id())
			return decisionList{events}, err
		})
}

func (g *Gateway) queryEvents(ctx context.Context, x exchange, companyID, runID string) ([]Event, error) {
	f := EventFilter{
		CompanyID: companyID, RunID: runID, AgentID: x.query("agent"), Tool: x.query("tool"), Action: audit.Action(x.query("action")),
		Outcome: audit.Outcome(x.query("outcome")), Cursor: x.query("cursor"), Limit: x.limit(),
	}
	if since := x.query("since"); since != "" && f.Since.UnmarshalText([]byte(since)) != nil {
		return nil, invalid("since must be a time such as %s", time.Now().UTC().Format(time.RFC3339))
	}
	return g.Events(ctx, f)
}

func (g *Gateway) agentRoutes(r router) {
	route(r, "GET "+toolsPath, "list-tools", "List the caller's tools, as MCP definitions", func(ctx context.Context, x exchange) ([]json.RawMessage, error) {
		return g.tools(ctx, x.who)
	})
	routeWith(r, "POST "+callPath, "call-tool", "Call a tool", func(ctx context.Context, x exchange, in ToolCall) (ToolResult, error) {
		err := check(checkName("tool", in.Tool), checkRange("timeoutMs", in.TimeoutMs, 0, maxTimeoutMs), checkText("idempotencyKey", in.IdempotencyKey, maxNameBytes))
		if err != nil {
			return ToolResult{}, err
		}
		return g.call(ctx, x.who, in)
	})
}
