package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sallyport/config"
	"sallyport/internal/gh"
)

// The statuses' names. Package status has them too, but only handlers may import it.
const (
	trustStatus    = "sallyport/trust"
	reviewStatus   = "sallyport/review"
	deliveryStatus = "sallyport/delivery"
)

// judgeRules checks that merging needs Sallyport's review, from its App alone.
func judgeRules(required []gh.RequiredCheck, gatekeeper gh.Registration, repo gh.Repository, mode config.Mode) (findings []Finding) {
	sources := map[string][]int64{}
	for _, check := range required {
		if name := strings.ToLower(check.Context); strings.HasPrefix(name, "sallyport/") {
			sources[name] = append(sources[name], check.AppID)
		}
	}
	where := " in the rules for " + repo.DefaultBranch + ": " + repo.URL + "/settings/rules, or /settings/branches"
	pin := "Choose " + gatekeeper.Slug + " as its source" + where
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		// Every rule must be met, so one that names the gatekeeper is enough to pin it.
		other := slices.IndexFunc(sources[name], func(id int64) bool { return id != 0 && id != gatekeeper.ID })
		var finding Finding
		switch {
		case !slices.Contains([]string{trustStatus, reviewStatus, deliveryStatus}, name):
			finding = failed(name+" is required, but Sallyport posts no such status", "Require "+reviewStatus+" instead"+where)
		case mode == config.Observe:
			finding = failed(name+" is required, but observe mode posts no status, so nothing can merge", "End observe mode, or stop requiring it"+where)
		case other >= 0:
			finding = failed(fmt.Sprintf("%s is required from App %d, which is not the gatekeeper", name, sources[name][other]), pin)
		case !slices.Contains(sources[name], gatekeeper.ID):
			finding = failed(name+" is required from any source, so whoever can post a status can pass it", pin)
		case name == deliveryStatus:
			finding = warning(name+" is required, but only the delivery loop's pull requests get it", "Require "+reviewStatus+" instead"+where)
		default:
			finding = fine(name + " is required from " + gatekeeper.Slug)
		}
		findings = append(findings, finding)
	}
	if sources[reviewStatus] == nil && mode != config.Observe {
		findings = append(findings, warning(reviewStatus+" is not required, so a pull request can merge without a review",
			"Require it, with "+gatekeeper.Slug+" as its source,"+where))
	}
	return orFine(findings, "no status of Sallyport's is required, as suits observe mode")
}
