package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

// tool is a catalog entry as a page shows it.
type tool struct {
	gateway.CatalogEntry
	Company gateway.Company
}

func (t tool) Path() string {
	return "/tools/" + url.PathEscape(t.ConnectionID) + "/" + url.PathEscape(t.ID)
}

func (t tool) Why() string {
	return map[gateway.QuarantineReason]string{
		gateway.NewTool:      "It is new, and can change things.",
		gateway.ChangedTool:  "Its server has changed its definition.",
		gateway.ReturnedTool: "Its server stopped listing it, and lists it again.",
	}[t.QuarantineReason]
}

func (v *visit) quarantined() (held []tool, err error) {
	companies, err := v.gateway.Companies(v.ctx)
	for _, company := range companies {
		entries, err := v.gateway.CompanyCatalog(v.ctx, company.ID)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if e.Status == policy.Quarantined {
				held = append(held, tool{e, company})
			}
		}
	}
	slices.SortStableFunc(held, func(a, b tool) int { return b.ChangedAt.Compare(a.ChangedAt) })
	return held, err
}

func listQuarantine(v *visit) error {
	held, err := v.quarantined()
	if err != nil {
		return err
	}
	return render(v, "quarantine", "Quarantine", held)
}

type toolPage struct {
	tool
	Diff  []diffLine // empty if no other definition was ever released
	Risks []policy.Risk
}

func showTool(v *visit) error {
	entries, err := v.gateway.Catalog(v.ctx, v.r.PathValue("connection"))
	if err != nil {
		return err
	}
	i := slices.IndexFunc(entries, func(e gateway.CatalogEntry) bool { return e.ID == v.r.PathValue("id") })
	if i < 0 {
		return errNotFound
	}
	p := toolPage{CatalogEntry: entries[i], Risks: policy.Risks}
	if p.Company, err = v.gateway.Company(v.ctx, p.CompanyID); err != nil {
		return err
	}
	if p.ReleasedDefinition != nil {
		if p.Diff, err = diff(indent(p.ReleasedDefinition), indent(p.Definition)); err != nil {
			return err
		}
	}
	return render(v, "tool", p.Name, p)
}

type diffLine struct{ Mark, Text string }

// diff returns every line of both texts, marked "+", "-" or " "; or none if they are equal.
func diff(before, after string) (lines []diffLine, err error) {
	before, after = before+"\n", after+"\n"
	unified, err := udiff.ToUnified("released", "listed", before, udiff.Lines(before, after), strings.Count(before, "\n"))
	started := false
	for line := range strings.Lines(unified) {
		if line[0] == '@' {
			started = true
		} else if started {
			lines = append(lines, diffLine{line[:1], strings.TrimSuffix(line[1:], "\n")})
		}
	}
	return lines, err
}

// seenHash pins a change to the definition that the page showed.
func (v *visit) seenHash() (string, error) {
	if hash := v.form.text("hash"); hash != "" {
		return hash, nil
	}
	return "", invalid("The form did not say which definition you reviewed. Review it here, and send the form again.")
}

func releaseTool(v *visit) error {
	hash, err := v.seenHash()
	if err == nil {
		_, err = v.gateway.Release(v.ctx, adminActor, v.r.PathValue("connection"), v.r.PathValue("id"), gateway.ReleaseInput{DefinitionHash: hash})
	}
	if err != nil {
		return v.again(err, showTool)
	}
	return v.done("/quarantine", released)
}

func reclassifyTool(v *visit) error {
	var t tool
	hash, err := v.seenHash()
	if err == nil {
		t.CatalogEntry, err = v.gateway.Reclassify(v.ctx, adminActor, v.r.PathValue("connection"), v.r.PathValue("id"),
			gateway.ReclassifyInput{Risk: policy.Risk(v.form.text("risk")), DefinitionHash: hash})
	}
	if err != nil {
		return v.again(err, showTool)
	}
	return v.done(t.Path(), saved)
}
