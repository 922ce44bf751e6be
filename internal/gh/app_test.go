package gh

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewAppNamesWhatIsWrong(t *testing.T) {
	_, err := NewApp(AppConfig{ID: 1, PrivateKey: "not a key"})
	require.ErrorContains(t, err, "private key")
	_, err = NewApp(AppConfig{ID: 1, PrivateKey: testKey(), APIURL: "github.test"})
	assert.ErrorContains(t, err, "URL")
}

func TestIdentityIsKeptOnceKnown(t *testing.T) {
	m := newMock(t)
	calls := m.on("GET", api+"/app", reply(401, ""), reply(200, `{"id": 1, "slug": "gate", "permissions": {"statuses": "write"}, "events": ["issues"]}`))
	app := m.app()
	_, err := app.Identity(t.Context())
	require.Error(t, err)
	for range 2 {
		identity, err := app.Identity(t.Context())
		require.NoError(t, err)
		assert.Equal(t, Identity{1, "gate", "gate[bot]", Permissions{"statuses": "write"}, []string{"issues"}}, identity)
	}
	assert.EqualValues(t, 2, calls.Load())
}

func TestMintKeepsOnlyATokenOfTheScopeAskedFor(t *testing.T) {
	const (
		read = `"permissions": {"contents": "read", "metadata": "read"}`
		one  = `"repositories": [{"id": 42}]`
		two  = `"repositories": [{"id": 42}, {"id": 43}]`
	)
	for name, c := range map[string]struct {
		scope, reach string
		kept         bool
	}{
		"as asked":              {scope: read + "," + one, kept: true},
		"unlisted, reaches one": {scope: read, reach: one, kept: true},
		"unlisted, reaches two": {scope: read + `, "repository_selection": "selected"`, reach: two},
		"a higher level":        {scope: `"permissions": {"contents": "write"},` + one},
		"another permission":    {scope: `"permissions": {"contents": "read", "not_yet_invented": "read"},` + one},
		"metadata write":        {scope: `"permissions": {"contents": "read", "metadata": "write"},` + one},
		"permissions not said":  {scope: one},
		"two repositories":      {scope: read + "," + two},
		"another repository":    {scope: read + `, "repositories": [{"id": 43, "name": "widgets"}]`},
		"all repositories":      {scope: read + `, "repository_selection": "all",` + one},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t)
			m.on("GET", repoURL+"/installation", reply(200, `{"id": 7}`))
			m.on("POST", mintURL, m.expect(`{"repository_ids": [42], "permissions": {"contents": "read"}}`,
				reply(201, `{"token": "minted", "expires_at": "2100-01-01T00:00:00Z", `+c.scope+`}`)))
			m.on("GET", api+"/installation/repositories", reply(200, "{"+c.reach+"}"))
			revoked := m.on("DELETE", api+"/installation/token", func(req *http.Request) (*http.Response, error) {
				assert.Equal(t, "Bearer minted", req.Header.Get("Authorization"))
				return reply(204, "")(req)
			})
			token, err := m.app().Mint(t.Context(), widgets, Permissions{"contents": "read"})
			if c.kept {
				require.NoError(t, err)
				assert.Equal(t, Token{"minted", time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}, token)
				assert.Zero(t, revoked.Load())
				return
			}
			require.ErrorIs(t, err, errScope)
			assert.Zero(t, token)
			assert.EqualValues(t, 1, revoked.Load())
		})
	}
}

func TestMintNeverLeavesAFieldOut(t *testing.T) {
	m := newMock(t)
	_, err := m.app().Mint(t.Context(), widgets, Permissions{})
	require.ErrorIs(t, err, errScope)

	m.on("GET", repoURL+"/installation", reply(200, `{"id": 7}`))
	m.on("POST", mintURL, m.expect(`{"repositories": ["widgets"], "permissions": {"contents": "write"}}`,
		reply(201, `{"token": "minted", "permissions": {"contents": "write"}, "repositories": [{"id": 42, "name": "Widgets"}]}`)))
	token, err := m.app().Mint(t.Context(), Repo{Owner: "acme", Name: "widgets"}, Permissions{"contents": "write"})
	require.NoError(t, err)
	assert.True(t, token.ExpiresAt.After(time.Now()))
}

func TestRevokingADeadTokenIsNoError(t *testing.T) {
	m := newMock(t)
	m.on("DELETE", api+"/installation/token", reply(401, ""), reply(403, ""))
	require.NoError(t, m.app().Revoke(t.Context(), "minted"))
	assert.Error(t, m.app().Revoke(t.Context(), "minted"))
}

func TestDeliveriesFollowTheCursor(t *testing.T) {
	m := newMock(t)
	url := api + "/app/hook/deliveries"
	m.on("GET", url+"?per_page=100", reply(200, `[{"id": 3, "installation_id": null}, {"id": 2}]`, "Link", `<https://elsewhere.test/?cursor=v1%3D2>; rel="next"`))
	second := m.on("GET", url+"?cursor=v1%3D2&per_page=100", reply(200, `[{"id": 1}]`), reply(404, ""))
	read := func(limit int) (ids []int64, err error) {
		for delivery, err := range m.app().Deliveries(t.Context()) {
			if ids = append(ids, delivery.ID); err != nil || len(ids) == limit {
				return ids, err
			}
		}
		return ids, nil
	}
	ids, err := read(2)
	require.NoError(t, err)
	assert.Equal(t, []int64{3, 2}, ids)
	assert.Zero(t, second.Load())

	ids, err = read(10)
	require.NoError(t, err)
	assert.Equal(t, []int64{3, 2, 1}, ids)

	_, err = read(10)
	require.ErrorIs(t, err, ErrNotFound)

	m.on("POST", url+"/3/attempts", reply(202, `{}`))
	assert.NoError(t, m.app().Redeliver(t.Context(), 3))
}
