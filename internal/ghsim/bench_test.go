package ghsim_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

// The simulator's own cost is part of every benchmark that runs against it.
func BenchmarkRequest(b *testing.B) {
	hub := ghsim.New(ghsim.Options{})
	defer hub.Close()
	hub.SetLimits(ghsim.Limits{})
	maintainer := hub.User("maintainer")
	repo := maintainer.NewRepo(ghsim.RepoConfig{Name: name})
	for range 1000 {
		pr := repo.OpenPull(maintainer, ghsim.PullConfig{})
		for range 100 {
			pr.Comment(maintainer, "An ordinary remark.")
		}
	}
	token := maintainer.Token()
	for label, path := range map[string]string{"probe": "/collaborators/maintainer/permission", "page": "/issues/500/comments?per_page=100"} {
		b.Run(label, func(b *testing.B) {
			request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, hub.APIURL+"/repos/"+repo.FullName()+path, nil)
			require.NoError(b, err)
			request.Header.Set("Authorization", "Bearer "+token)
			for b.Loop() {
				response, err := http.DefaultClient.Do(request)
				require.NoError(b, err)
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
				require.Equal(b, http.StatusOK, response.StatusCode)
			}
		})
	}
}
