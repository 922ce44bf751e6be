package repos_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/internal/repos"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
	"sallyport/trust"
)

const widgets = 1 << 40 // ids outgrow 32 bits

func must(t *testing.T, db *store.DB, f func(context.Context, *store.Tx) error) {
	t.Helper()
	require.NoError(t, db.Write(t.Context(), f))
}

func person(login string) trust.Account { return trust.Account{ID: 5, Login: login, Type: trust.User} }

func TestARenamedRepositoryKeepsWhatIsKnownOfIt(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		ctx := t.Context()
		_, err := repos.Get(ctx, db, widgets)
		require.ErrorIs(t, err, store.ErrNotFound)
		save := func(r repos.Repository) {
			must(t, db, func(ctx context.Context, tx *store.Tx) error { return repos.Save(ctx, tx, r) })
		}
		repo := repos.Repository{ID: widgets, Owner: "acme", Name: "widgets", Installation: 3, DefaultBranch: "main"}
		save(repo)
		last, err := repos.LastConfig(ctx, db, widgets)
		require.NoError(t, err)
		assert.Nil(t, last)
		must(t, db, func(ctx context.Context, tx *store.Tx) error {
			return repos.SaveConfig(ctx, tx, widgets, config.Defaults())
		})

		repo.Owner, repo.Installation, repo.DefaultBranch = "Zenith", 4, "trunk"
		successor := repos.Repository{ID: 2, Owner: "acme", Name: "widgets", Installation: 3}
		save(repo)
		save(successor)
		all, err := repos.All(ctx, db)
		require.NoError(t, err)
		assert.Equal(t, []repos.Repository{successor, repo}, all)
		last, err = repos.LastConfig(ctx, db, widgets)
		require.NoError(t, err)
		assert.Equal(t, new(config.Defaults()), last)
	})
}

func TestWritersAreRememberedByInstallation(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		for range 2 {
			must(t, db, func(ctx context.Context, tx *store.Tx) error { return repos.NoteWriter(ctx, tx, 1, 5) })
		}
		for key, want := range map[[2]int64]bool{{1, 5}: true, {2, 5}: false, {1, 6}: false} {
			seen, err := repos.SeenWriter(t.Context(), db, key[0], key[1])
			require.NoError(t, err)
			assert.Equal(t, want, seen, key)
		}
	})
}

func TestTheLastEditorStandsInAnyOrderOfArrival(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		comment := repos.Part{Source: "comment", ID: 9}
		for _, edit := range []struct {
			number int
			part   repos.Part
			login  string
			at     int64
		}{{1, comment, "last", 30}, {1, comment, "late", 20}, {1, repos.Body, "first", 10}, {1, repos.Body, "second", 20}, {2, repos.Title, "elsewhere", 40}} {
			must(t, db, func(ctx context.Context, tx *store.Tx) error {
				return repos.NoteEdit(ctx, tx, widgets, edit.number, edit.part, person(edit.login), time.Unix(edit.at, 0))
			})
		}
		editors, err := repos.LastEditors(t.Context(), db, widgets, 1)
		require.NoError(t, err)
		assert.Equal(t, repos.Editors{comment: new(person("last")), repos.Body: new(person("second"))}, editors)
		assert.Nil(t, editors.Of("review", 9))
	})
}

func TestBehind(t *testing.T) {
	for _, c := range []struct {
		pushes, head, named string
		want                bool
	}{
		{"", "a", "", false}, {"", "a", "a", false}, {"", "a", "b", true},
		{"ab", "a", "b", true}, {"ab", "a", "", true}, {"ab", "b", "", false},
		{"ab bc", "c", "b", false}, {"cd bc ab", "d", "a", false}, {"ab", "c", "b", true},
		{"ab ba", "a", "", false}, {"ba ab", "a", "", false}, {"ab ba", "c", "a", true},
	} {
		var pushes repos.Pushes
		for move := range strings.FieldsSeq(c.pushes) {
			pushes = append(pushes, repos.Push{Before: move[:1], SHA: move[1:]})
		}
		assert.Equal(t, c.want, pushes.Behind(c.head, c.named), "%+v", c)
	}
}

// A story's steps are "2 opened", or "1 ab stranger" for a push from a to b. It asks about #2.
func TestPushers(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		for i, c := range []struct{ name, story, head, want string }{
			{"nobody pushed", "2 opened", "a", ""},
			{"a trusted push on top clears nothing", "2 opened, 2 ab stranger, 2 bc writer, 2 cd writer", "d", "stranger writer"},
			{"another pull request", "1 xy stranger, 2 opened, 2 ab writer", "b", "writer"},
			{"opened again", "1 ab stranger, 1 bc writer, 2 opened", "c", "stranger writer"},
			{"opened again, and pushed to", "1 ab stranger, 2 opened, 2 bc writer", "c", "stranger writer"},
			{"opened a third time", "1 ab stranger, 3 opened, 3 bc writer, 2 opened", "c", "stranger writer"},
			{"taken by a push", "2 opened, 1 xb stranger, 2 ab writer", "b", "stranger writer"},
			{"opened from before the stranger's push", "1 ab writer, 1 bc stranger, 2 opened", "b", "writer"},
			{"a stranger copies the head", "2 opened, 1 xa stranger", "a", ""},
			{"a stranger copies pushed commits", "2 opened, 2 ab writer, 1 xa stranger, 1 ab stranger", "b", "writer"},
			{"going in circles", "1 ab writer, 1 ba writer, 3 ab stranger, 3 ba stranger, 2 opened", "a", "stranger writer"},
		} {
			repository := int64(widgets + i)
			for step, text := range strings.Split(c.story, ", ") {
				words, at := strings.Fields(text), time.Unix(1_800_000_000+int64(step), 0)
				number := int(words[0][0] - '0')
				must(t, db, func(ctx context.Context, tx *store.Tx) error {
					_, err := tx.ExecContext(ctx, `INSERT INTO events (key, received_at, repository_id, number, sender_id, stranger) VALUES ($1, $2, $3, $4, 0, FALSE)`,
						fmt.Sprint(i, "/", step), store.At(at), repository, number)
					if err != nil || words[1] == "opened" {
						return err
					}
					return repos.NotePush(ctx, tx, repository, number, repos.Push{Before: words[1][:1], SHA: words[1][1:], Pusher: person(words[2])}, at)
				})
			}
			pushers, err := repos.Pushers(t.Context(), db, repository, 2, c.head)
			require.NoError(t, err)
			var logins []string
			for _, pusher := range pushers {
				logins = append(logins, pusher.Login)
			}
			assert.Equal(t, c.want, strings.Join(logins, " "), c.name)
		}
		pushes, err := repos.PushesTo(t.Context(), db, widgets+4, 2)
		require.NoError(t, err)
		assert.Equal(t, repos.Pushes{{Before: "b", SHA: "c", Pusher: person("writer")}}, pushes)
	})
}

func TestAVouchCoversOneStateOfOnePullRequest(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		on := func(number int) *repos.Vouch {
			vouch, err := repos.VouchOn(t.Context(), db, widgets, number)
			require.NoError(t, err)
			return vouch
		}
		for _, sha := range []string{"old", "new"} {
			must(t, db, func(ctx context.Context, tx *store.Tx) error {
				return repos.SaveVouch(ctx, tx, widgets, 1, repos.Vouch{By: person("writer"), SHA: sha, Text: repos.TextHash("title", "body")})
			})
		}
		assert.True(t, on(1).Covers("new", "title", "body"))
		for _, changed := range [][3]string{{"old", "title", "body"}, {"new", "title", "body!"}, {"new", "titleb", "ody"}} {
			assert.False(t, on(1).Covers(changed[0], changed[1], changed[2]), changed)
		}
		assert.False(t, on(2).Covers("new", "title", "body"))
		must(t, db, func(ctx context.Context, tx *store.Tx) error { return repos.EndVouch(ctx, tx, widgets, 1) })
		assert.Nil(t, on(1))
	})
}
