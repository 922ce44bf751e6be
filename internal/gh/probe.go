package gh

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"sallyport/trust"
)

// Probe asks GitHub for one person's permission on repo.
func (c *Client) Probe(ctx context.Context, repo Repo, login string) trust.Probe {
	return c.Prober(repo)(ctx, login)
}

// Prober returns Probe for the people of one decision. However many of its
// answers need the repository's visibility, it reads that once.
func (c *Client) Prober(repo Repo) func(ctx context.Context, login string) trust.Probe {
	var (
		turn            = make(chan struct{}, 1) // guards the rest
		visibility      trust.Visibility
		throttled, read bool
	)
	return func(ctx context.Context, login string) trust.Probe {
		probe := c.permission(ctx, repo, login)
		if !probe.NeedsVisibility() {
			return probe
		}
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return probe
		}
		if !read {
			visibility, throttled = c.visibility(ctx, repo)
			read = ctx.Err() == nil
		}
		probe.Repository, probe.Throttled = visibility, throttled
		return probe
	}
}

func (c *Client) permission(ctx context.Context, repo Repo, login string) trust.Probe {
	got, err := get[struct {
		Permission string `json:"permission"`
	}](ctx, c, repo.path("/collaborators/%s/permission", url.PathEscape(login)))
	if err == nil {
		return trust.Probe{Status: http.StatusOK, Permission: got.Permission}
	}
	probe := trust.Probe{Status: StatusOf(err)}
	_, probe.Throttled = errors.AsType[*ThrottledError](err)
	if probe.Status == 0 {
		probe.Failure = Reason(err)
	}
	if refused, ok := errors.AsType[*statusError](err); ok && probe.Status == http.StatusForbidden {
		probe.TokenShort = blamesToken(refused.message)
	}
	return probe
}

// blamesToken recognises the 403s that are about who asks. The header
// X-Accepted-GitHub-Permissions is no sign: it comes with any answer.
func blamesToken(message string) bool {
	message = strings.ToLower(message)
	return strings.Contains(message, "not accessible by") || strings.Contains(message, "must have push access")
}

func (c *Client) visibility(ctx context.Context, repo Repo) (visibility trust.Visibility, throttled bool) {
	repository, err := c.Repository(ctx, repo)
	switch {
	case err != nil:
		_, throttled = errors.AsType[*ThrottledError](err)
		return trust.Unseen, throttled
	case repository.Private:
		return trust.Private, false
	}
	return trust.Public, false
}
