package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"sallyport/internal/access"
	"sallyport/internal/gh"
	"sallyport/internal/repos"
	"sallyport/trust"
)

const (
	githubPatience = 15 * time.Second
	// maxProbes keeps one page from spending the share of GitHub's rate limit
	// that the gates need.
	maxProbes = 20
)

func couldNotTell(reason string) *problem {
	return &problem{http.StatusServiceUnavailable, "Could not tell whether you have access",
		"Sallyport asks GitHub for every page, and got no clear answer (" + reason + "). This is not a refusal. Try again in a moment."}
}

// admit returns a repository if the viewer may see it and answer for it, and
// otherwise errNotFound or couldNotTell.
func (v *visit) admit(id int64) (repos.Repository, error) {
	repo, err := repos.Get(v.ctx, v.db, id)
	if err != nil || v.viewer.Admin {
		return repo, err
	}
	ctx, cancel := context.WithTimeout(v.ctx, githubPatience)
	defer cancel()
	candidates, err := v.candidates(ctx, []repos.Repository{repo})
	if err != nil || len(candidates) == 0 {
		return repo, cmp.Or[error](err, errNotFound)
	}
	switch decision := v.decide(ctx, candidates[0]); decision.Access {
	case trust.Granted:
		return candidates[0], nil
	case trust.Denied:
		return repo, errNotFound
	default:
		return repo, couldNotTell(decision.Reason)
	}
}

func (v *visit) decide(ctx context.Context, repo repos.Repository) trust.Decision {
	return access.New(v.gatekeeper.Installation(repo.Installation), repo.Repo, nil).Person(ctx, v.viewer.account)
}

// candidates keeps those of known that are worth a probe. It asks with the
// person's own token, so a stranger spends nothing of an installation's rate
// limit. It matches by id and takes GitHub's names, so the probe is never about
// another repository that has taken over a name.
func (v *visit) candidates(ctx context.Context, known []repos.Repository) ([]repos.Repository, error) {
	installations, err := v.viewer.own.OwnInstallations(ctx)
	if err != nil {
		return nil, couldNotTell(gh.Reason(err))
	}
	current := map[int64]gh.Repo{}
	for _, id := range installations {
		if !slices.ContainsFunc(known, func(r repos.Repository) bool { return r.Installation == id }) {
			continue
		}
		own, err := v.viewer.own.OwnRepositories(ctx, id)
		if err != nil && !errors.Is(err, gh.ErrNotFound) {
			return nil, couldNotTell(gh.Reason(err))
		}
		for _, repo := range own {
			current[repo.ID] = repo
		}
	}
	var kept []repos.Repository
	for _, repo := range known {
		if now, ok := current[repo.ID]; ok {
			repo.Repo = now
			kept = append(kept, repo)
		}
	}
	return kept, nil
}

// scope is the repositories that a list may draw on.
type scope struct {
	ids     []int64            // nil for everything, which only the operator gets
	Choices []repos.Repository // for the filter
	Checked int                // if not 0, only so many of the choices were looked at
}

// None reports whether the viewer has access to nothing.
func (s scope) None() bool { return s.ids != nil && len(s.ids) == 0 }

// scope applies the law, and the form's choice of a repository.
func (v *visit) scope() (s scope, err error) {
	chosen, err := v.form.number("repository", "The repository")
	if err != nil {
		return s, err
	}
	if s.Choices, err = repos.ByActivity(v.ctx, v.db); err != nil {
		return s, err
	}
	if chosen != 0 {
		s.ids = []int64{chosen}
	}
	if !v.viewer.Admin {
		s, err = v.scopeOfPerson(s.Choices, chosen)
	}
	slices.SortFunc(s.Choices, func(a, b repos.Repository) int {
		return strings.Compare(strings.ToLower(a.String()), strings.ToLower(b.String()))
	})
	return s, err
}

func (v *visit) scopeOfPerson(known []repos.Repository, chosen int64) (s scope, err error) {
	ctx, cancel := context.WithTimeout(v.ctx, githubPatience)
	defer cancel()
	s.ids = []int64{}
	if s.Choices, err = v.candidates(ctx, known); err != nil {
		return s, err
	}
	asked := slices.DeleteFunc(slices.Clone(s.Choices), func(r repos.Repository) bool { return chosen != 0 && r.ID != chosen })
	if len(asked) > maxProbes {
		asked, s.Checked = asked[:maxProbes], maxProbes
	}
	decisions := make([]trust.Decision, len(asked))
	var probes sync.WaitGroup
	for i, repo := range asked {
		probes.Go(func() { decisions[i] = v.decide(ctx, repo) })
	}
	probes.Wait()
	for i, repo := range asked {
		switch decisions[i].Access {
		case trust.Granted:
			s.ids = append(s.ids, repo.ID)
		case trust.Denied:
			s.Choices = slices.DeleteFunc(s.Choices, func(r repos.Repository) bool { return r.ID == repo.ID })
		default:
			v.doubts = append(v.doubts, repo.String()+": "+decisions[i].Reason)
		}
	}
	switch {
	case s.None() && len(v.doubts) > 0:
		return s, couldNotTell(strings.Join(v.doubts, "; "))
	case s.None() && chosen != 0:
		return s, errNotFound
	}
	return s, nil
}
