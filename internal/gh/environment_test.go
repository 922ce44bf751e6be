package gh

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readEnvironment reads variables written as "NAME=value;NAME=value".
func readEnvironment(t *testing.T, variables string) (Environment, error) {
	values := map[string]string{"GITHUB_TOKEN": "token"}
	for variable := range strings.SplitSeq(variables, ";") {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	return ReadEnvironment(t.Context(), func(name string) string { return values[name] })
}

func TestEnvironment(t *testing.T) {
	repo, public := Repo{Owner: "acme", Name: "widgets"}, "https://api.github.com"
	for variables, want := range map[string]Environment{
		"GITHUB_REPOSITORY=acme/widgets":                                     {repo, public, "token", defaultTimeout},
		"GH_REPO=acme/widgets;GITHUB_REPOSITORY=a/b;GH_TOKEN=first\r\n":      {repo, public, "first", defaultTimeout},
		"GH_REPO=GitHub.com/acme/widgets;GH_ENTERPRISE_TOKEN=other":          {repo, public, "token", defaultTimeout},
		"GH_REPO=https://github.com/acme/widgets.git;GH_DEADLINE_SECONDS=2":  {repo, public, "token", 2 * time.Second},
		"GH_REPO=github.test/acme/widgets;GH_HOST=other.test":                {repo, api, "token", defaultTimeout},
		"GH_REPO=acme/widgets;GH_HOST=github.test;GH_ENTERPRISE_TOKEN=own":   {repo, api, "own", defaultTimeout},
		"GH_REPO=acme/widgets;GH_HOST=acme.ghe.com":                          {repo, "https://api.acme.ghe.com", "token", defaultTimeout},
		"GH_REPO=github.test/acme/widgets;GITHUB_API_URL=" + api:             {repo, api, "token", defaultTimeout},
		"GH_REPO=acme/widgets;GH_HOST=github.com;GITHUB_API_URL=" + public:   {repo, public, "token", defaultTimeout},
		"GH_REPO=acme/widgets;GH_ENTERPRISE_TOKEN=own;GITHUB_API_URL=" + api: {repo, api, "own", defaultTimeout},
	} {
		got, err := readEnvironment(t, variables)
		require.NoError(t, err, variables)
		assert.Equal(t, want, got, variables)
	}
	for variables, named := range map[string]string{
		"GH_REPO=widgets":                                          "GH_REPO",
		"GH_REPO=acme/..":                                          "GH_REPO",
		"GH_REPO=a/b;GITHUB_TOKEN=":                                "GH_TOKEN",
		"GH_REPO=a/b;GITHUB_API_URL=github.test":                   "GITHUB_API_URL",
		"GH_REPO=a/b;GH_HOST=https://github.test":                  "GH_HOST",
		"GH_REPO=a/b;GH_HOST=github.test;GITHUB_API_URL=" + public: "names github.test",
		"GH_REPO=github.test/a/b;GITHUB_API_URL=" + public:         "names github.test",
		"GH_REPO=a/b;GH_DEADLINE_SECONDS=0":                        "GH_DEADLINE_SECONDS",
		"GH_REPO=a/b;GH_DEADLINE_SECONDS=NaN":                      "GH_DEADLINE_SECONDS",
	} {
		_, err := readEnvironment(t, variables)
		assert.ErrorContains(t, err, named, variables)
	}
}

func TestOriginNamesTheRepositoryButNeverTheHost(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", "absent")
	require.NoError(t, exec.Command("git", "init").Run())
	_, err := readEnvironment(t, "")
	require.ErrorContains(t, err, "GH_REPO")

	for _, c := range []struct{ origin, variables, apiURL string }{
		{"https://github.com/acme/widgets.git", "", "https://api.github.com"},
		{"https://user:password@github.com/acme/widgets/", "", "https://api.github.com"},
		{"git@github.com:acme/widgets.git", "", "https://api.github.com"},
		{"ssh://git@ssh.github.com:443/acme/widgets.git", "", "https://api.github.com"},
		{"git@github.test:acme/widgets.git", "GH_HOST=github.test", api},
		{"git@alias:acme/widgets.git", "GITHUB_API_URL=" + api, api},
		{"https://user:password@elsewhere.test/acme/widgets.git", "", ""},
		{"acme/widgets", "GITHUB_API_URL=" + api, ""},
	} {
		require.NoError(t, exec.Command("git", "config", "remote.origin.url", c.origin).Run())
		env, err := readEnvironment(t, c.variables)
		assert.Equal(t, c.apiURL, env.APIURL, c.origin)
		if c.apiURL == "" {
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "password")
		} else {
			assert.Equal(t, "acme/widgets", env.Repo.String())
		}
	}
}
