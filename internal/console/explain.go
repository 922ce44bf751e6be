package console

import (
	"cmp"
	"encoding/json"

	"sallyport/gateway"
)

func renderExplanation(v *visit, c *company, e *gateway.Explanation) error {
	return render(v, "explain", "Explain a call", companyPage[*gateway.Explanation]{c, "explain", e})
}

func showExplain(v *visit, c *company) error { return renderExplanation(v, c, nil) }

// explainCall changes nothing. It is a POST to keep arguments out of addresses and logs.
func explainCall(v *visit, c *company) error {
	name, nameErr := v.form.required("tool", "Tool")
	agent, agentErr := v.form.required("agent", "Agent")
	caller := gateway.Caller{
		CompanyID: c.ID, AgentID: agent, ProjectID: v.form.text("project"), RoutineID: v.form.text("routine"), IssueID: v.form.text("issue"),
	}
	if kind := v.form.Get("caller"); kind == "run" || kind == "read-only" {
		caller.RunID, caller.ReadOnly = "explained", kind == "read-only"
	}
	var e gateway.Explanation
	err := cmp.Or(nameErr, agentErr)
	if err == nil {
		e, err = v.gateway.Explain(v.ctx, caller, name, json.RawMessage(cmp.Or(v.form.text("arguments"), "{}")))
	}
	if err != nil {
		return v.again(err, inCompany(showExplain))
	}
	return renderExplanation(v, c, &e)
}
