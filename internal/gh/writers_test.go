package gh

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
	"sallyport/internal/secret"
	"sallyport/trust"
)

func TestWritersAreReadFromEveryPage(t *testing.T) {
	hub := ghsim.New(ghsim.Options{})
	defer hub.Close()
	repo := hub.Organization("acme").NewRepo(ghsim.RepoConfig{Name: "widgets"})
	levels := []ghsim.Level{ghsim.Admin, ghsim.Maintain, ghsim.Write, ghsim.Triage, ghsim.Read, ghsim.None}
	var want []trust.Account
	for i := range 300 {
		person := hub.User(fmt.Sprint("person-", i))
		if repo.Grant(person, levels[i%6]); i%6 < 3 {
			want = append(want, trust.Account{ID: person.ID, Login: person.Login, Type: trust.User})
		}
	}
	repo.Unlist(hub.User("person-1"))
	client, err := NewTokenClient(hub.APIURL, secret.Value(hub.User("person-0").Token()))
	require.NoError(t, err)

	got, err := client.Writers(t.Context(), widgets)
	require.NoError(t, err)
	assert.Equal(t, append(want[:1:1], want[2:]...), got)

	hub.Inject(ghsim.Fault{Status: 502, When: func(r ghsim.Request) bool { return r.Query.Get("page") == "2" }})
	got, err = client.Writers(t.Context(), widgets)
	assert.Equal(t, 502, StatusOf(err))
	assert.Empty(t, got)
}

func TestWritersDoesNotRelyOnTheFilter(t *testing.T) {
	m := newMock(t)
	m.on("GET", repoURL+"/collaborators?permission=push&per_page=100&page=1", reply(200, `[
		{"id": 1, "login": "writer", "type": "User", "permissions": {"push": true}},
		{"id": 2, "login": "reader", "type": "User", "permissions": {"pull": true}, "role_name": "write"},
		{"id": 3, "login": "silent", "type": "User"},
		{"id": 4, "login": "helper[bot]", "type": "Bot", "permissions": {"push": true}},
		null]`))
	got, err := m.client().Writers(t.Context(), widgets)
	require.NoError(t, err)
	assert.Equal(t, []trust.Account{{ID: 1, Login: "writer", Type: trust.User}}, got)
}
