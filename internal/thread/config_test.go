package thread

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/internal/ghsim"
	"sallyport/trust"
)

func (s *scene) config() (config.Repository, trust.Allowlist, error) {
	return Config(s.t.Context(), s.client, widgets, s.app, nil)
}

func (s *scene) setOwnersFile(text string) {
	s.repo.Owner.NewRepo(ghsim.RepoConfig{Name: ".github", Files: ghsim.Files{config.RepositoryPath: text}})
}

func TestConfigIsTheRepositorysElseTheOwnersElseTheDefaults(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	s.pull.Push(s.maintainer, ghsim.Files{config.RepositoryPath: "workflow: proposed.yml"})
	got, bots, err := s.config()
	require.NoError(t, err)
	assert.Equal(t, config.Defaults(), got)
	assert.Equal(t, trust.DefaultBots("gatekeeper[bot]"), bots)

	s.setOwnersFile("workflow: owner.yml")
	got, _, err = s.config()
	require.NoError(t, err)
	assert.Equal(t, "owner.yml", got.Workflow)

	s.repo.SetFile(config.RepositoryPath, `trusted_bots: ["renovate[bot]"]`)
	got, bots, err = s.config()
	require.NoError(t, err)
	assert.Equal(t, config.Defaults().Workflow, got.Workflow)
	assert.Equal(t, trust.DefaultBots("gatekeeper[bot]", "renovate[bot]"), bots)
}

func TestAnInvalidConfigIsNotAnAbsentOne(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	s.setOwnersFile("workflow: owner.yml")
	s.repo.SetFile(config.RepositoryPath, "workflw: a.yml")
	_, bots, err := s.config()
	assert.ErrorAs(t, err, new(*config.Error))
	assert.Empty(t, bots)
}

func TestAnUnreadableConfigIsNotAnAbsentOne(t *testing.T) {
	for name, route := range map[string]string{
		"the repository's": "GET /repos/acme/widgets/contents/**",
		"the owner's":      "GET /repos/acme/.github/contents/**",
		"our own login":    "GET /app",
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, ghsim.Options{})
			s.setOwnersFile("workflow: owner.yml")
			mend := s.Inject(ghsim.Fault{Route: route, Status: 502})
			_, _, err := s.config()
			assert.ErrorContains(t, err, "HTTP 502")

			mend()
			s.Inject(ghsim.Fault{Route: route, Status: 502, Times: 1})
			got, _, err := s.config()
			require.NoError(t, err)
			assert.Equal(t, "owner.yml", got.Workflow)
		})
	}
}
