package gh

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"sallyport/trust"
)

// Status is one commit status.
type Status struct {
	ID          int64         `json:"id"`
	Context     string        `json:"context"`
	State       string        `json:"state"`
	Description string        `json:"description"`
	TargetURL   string        `json:"target_url"`
	Creator     trust.Account `json:"creator"`
	CreatedAt   time.Time     `json:"created_at"`
}

// Statuses returns every status ever posted on a commit, newest first. The
// first of each context, in any letter case, is the one in force.
func (c *Client) Statuses(ctx context.Context, repo Repo, sha string) ([]Status, error) {
	path := repo.path("/commits/%s/statuses", url.PathEscape(sha))
	return listing[Status, int64]{client: c, path: path, key: func(s Status) int64 { return s.ID }}.all(ctx)
}

// CheckRun is one check run.
type CheckRun struct {
	ID         int64       `json:"id"`
	Name       string      `json:"name"`
	HeadSHA    string      `json:"head_sha"`
	Status     string      `json:"status"`
	Conclusion string      `json:"conclusion"` // empty until it is completed
	URL        string      `json:"html_url"`
	App        CheckApp    `json:"app"`
	Output     CheckOutput `json:"output"`
}

// CheckApp is the App that made a check run.
type CheckApp struct {
	ID   int64  `json:"id"`
	Slug string `json:"slug"`
}

// CheckOutput is what a check run says about itself.
type CheckOutput struct {
	Title   string `json:"title"`
	Summary string `json:"summary"`
	Text    string `json:"text"`
}

// CheckRuns returns the latest attempt of each check run on a commit.
func (c *Client) CheckRuns(ctx context.Context, repo Repo, sha string) ([]CheckRun, error) {
	return listing[CheckRun, int64]{
		client: c, path: repo.path("/commits/%s/check-runs", url.PathEscape(sha)),
		key: func(run CheckRun) int64 { return run.ID },
		rows: func(path string, data []byte) ([]CheckRun, error) {
			page, err := decode[struct {
				Runs []CheckRun `json:"check_runs"`
			}](path, data)
			return page.Runs, err
		},
	}.all(ctx)
}

// RequiredCheck is a check that must pass before a merge. AppID is 0 if any
// App or person may report it.
type RequiredCheck struct {
	Context string
	AppID   int64
}

type requiredJSON struct {
	Context       string `json:"context"`
	AppID         int64  `json:"app_id"`         // classic protection; -1 admits any
	IntegrationID int64  `json:"integration_id"` // rulesets
}

type classicChecks struct {
	Enforcement string         `json:"enforcement_level"`
	Contexts    []string       `json:"contexts"`
	Checks      []requiredJSON `json:"checks"`
}

func (c classicChecks) required() []requiredJSON {
	switch {
	case c.Enforcement == "off":
		return nil
	case len(c.Checks) > 0:
		return c.Checks
	}
	return convert(c.Contexts, func(name string) requiredJSON { return requiredJSON{Context: name} })
}

// RequiredChecks returns what rulesets and classic protection require of a
// branch, sorted by context.
func (c *Client) RequiredChecks(ctx context.Context, repo Repo, branch string) ([]RequiredCheck, error) {
	var found [2][]requiredJSON
	err := each(ctx, 0, len(found), func(ctx context.Context, i int) (err error) {
		if i == 0 {
			found[i], err = c.rulesetChecks(ctx, repo, branch)
			return err
		}
		protected, err := c.branch(ctx, repo, branch)
		found[i] = protected.Protection.Checks.required()
		return err
	})
	if err != nil {
		return nil, err
	}
	checks := convert(slices.Concat(found[:]...), func(r requiredJSON) RequiredCheck {
		return RequiredCheck{r.Context, max(r.AppID, r.IntegrationID, 0)}
	})
	slices.SortFunc(checks, func(a, b RequiredCheck) int {
		return cmp.Or(cmp.Compare(a.Context, b.Context), cmp.Compare(a.AppID, b.AppID))
	})
	return slices.Compact(checks), nil
}

func (c *Client) rulesetChecks(ctx context.Context, repo Repo, branch string) ([]requiredJSON, error) {
	type rule struct {
		Type       string `json:"type"`
		Parameters struct {
			Checks []requiredJSON `json:"required_status_checks"`
		} `json:"parameters"`
	}
	path := repo.path("/rules/branches/%s", escapeSegments(branch))
	rules, err := listing[rule, struct{}]{client: c, path: path, key: func(rule) struct{} { return struct{}{} }}.all(ctx)
	if errors.Is(err, ErrNotFound) || refusedWith(err, "Upgrade to GitHub") {
		return nil, nil // an older server, or a plan without rulesets
	}
	var checks []requiredJSON
	for _, r := range rules {
		checks = append(checks, r.Parameters.Checks...)
	}
	return checks, err
}
