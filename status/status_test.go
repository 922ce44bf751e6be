package status_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/ghsim"
	"sallyport/internal/repos"
	"sallyport/internal/secret"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
	"sallyport/status"
)

const postRoute = "POST /repos/*/*/statuses/*"

// scene is a repository with one pull request, and key is its head's review status.
type scene struct {
	status.Publisher
	t      *testing.T
	hub    *ghsim.Server
	repo   *ghsim.Repo
	writer *ghsim.Account
	pull   *ghsim.Pull
	key    status.Key
}

func eachScene(t *testing.T, test func(*testing.T, *scene)) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		s := &scene{t: t, hub: ghsim.New(ghsim.Options{})}
		t.Cleanup(s.hub.Close)
		s.writer, s.repo = s.hub.User("maintainer"), s.hub.Organization("acme").NewRepo(ghsim.RepoConfig{Name: "widgets"})
		s.repo.Grant(s.writer, ghsim.Write)
		s.pull = s.repo.OpenPull(s.writer, ghsim.PullConfig{})
		s.key = status.Key{Repository: s.repo.ID, SHA: s.pull.Head(), Context: status.Review}

		app := s.hub.NewApp(ghsim.AppConfig{Slug: "gatekeeper"})
		installation := app.Install(s.repo.Owner, ghsim.InstallConfig{})
		gatekeeper, err := gh.NewApp(gh.AppConfig{ID: app.ID, PrivateKey: secret.Value(app.PrivateKey()), APIURL: s.hub.APIURL})
		require.NoError(t, err)
		s.Publisher = status.Publisher{DB: db, Gatekeeper: gatekeeper}
		s.change(func(ctx context.Context, tx *store.Tx) ([]status.Key, error) {
			return nil, repos.Save(ctx, tx, repos.Repository{ID: s.repo.ID, Owner: "acme", Name: "widgets", Installation: installation.ID})
		})
		test(t, s)
	})
}

// change runs f in a transaction, and returns the statuses that it left to publish.
func (s *scene) change(f func(context.Context, *store.Tx) ([]status.Key, error)) (keys []status.Key) {
	assert.NoError(s.t, s.DB.Write(s.t.Context(), func(ctx context.Context, tx *store.Tx) (err error) {
		keys, err = f(ctx, tx)
		return err
	}))
	return keys
}

func (s *scene) set(key status.Key, number int, state status.State, description string) []status.Key {
	return s.change(func(ctx context.Context, tx *store.Tx) ([]status.Key, error) {
		return status.Set(ctx, tx, key, status.Verdict{Number: number, State: state, Description: description, URL: "https://h.test/1"})
	})
}

func (s *scene) publish(keys []status.Key) {
	for _, key := range keys {
		assert.NoError(s.t, s.Publish(s.t.Context(), key))
	}
}

// forge posts a success as someone else, and tells the package of it.
func (s *scene) forge() []status.Key {
	s.repo.PostStatus(s.writer, s.key.SHA, ghsim.Status{Context: "Sallyport/Review", State: "success", Description: "forged"})
	return s.change(func(ctx context.Context, tx *store.Tx) ([]status.Key, error) {
		overwrite, err := status.Forged(ctx, tx, s.key)
		return map[bool][]status.Key{true: {s.key}}[overwrite], err
	})
}

func (s *scene) shown(key status.Key) string {
	shown := s.repo.Status(key.SHA, string(key.Context))
	return shown.State + ": " + shown.Description
}

func (s *scene) posts() int { return len(s.hub.Requests(postRoute)) }

func TestTheSameResultIsPostedOnce(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		s.publish(s.set(s.key, 1, status.Success, "converged"))
		s.hub.ResetRequests()
		assert.Empty(t, s.change(func(ctx context.Context, tx *store.Tx) (all []status.Key, err error) {
			for range 1500 {
				keys, err := status.Set(ctx, tx, s.key, status.Verdict{Number: 1, State: status.Success, Description: "converged", URL: "https://h.test/1"})
				require.NoError(t, err)
				all = append(all, keys...)
			}
			return all, nil
		}))
		for range 1500 {
			require.NoError(t, s.Publish(t.Context(), s.key))
		}
		assert.Empty(t, s.hub.Requests(""))

		keys := s.set(s.key, 1, status.Failure, "1 critical")
		var workers sync.WaitGroup
		for range 10 {
			workers.Go(func() { s.publish(keys) })
		}
		workers.Wait()
		assert.Equal(t, 1, s.posts())
		assert.Equal(t, "failure: 1 critical", s.shown(s.key))
		assert.Equal(t, "https://h.test/1", s.repo.Status(s.key.SHA, string(status.Review)).TargetURL)
		records, err := audit.List(t.Context(), s.DB, audit.Filter{}, 0, 10)
		require.NoError(t, err)
		require.Len(t, records, 2)
		assert.Equal(t, "sallyport/review is failure on "+s.key.SHA[:12]+": 1 critical", records[0].Reason)
	})
}

func TestGitHubAcceptsAnyDescription(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		for description, want := range map[string]string{
			strings.Repeat("a", 140): strings.Repeat("a", 140),
			strings.Repeat("a", 141): strings.Repeat("a", 139) + "…",
			strings.Repeat("界", 141): strings.Repeat("界", 139) + "…",
			"waived: ship it 🚀 now":  "waived: ship it now",
			"a\r\nb\x00c\u202ed\xff": "a b c d\uFFFD",
			"🚀":                      "",
		} {
			s.publish(s.set(s.key, 1, status.Success, description))
			assert.Equal(t, "success: "+want, s.shown(s.key))
			assert.Empty(t, s.set(s.key, 1, status.Success, description))
		}
	})
}

func TestOnePullRequestsPassDoesNotClearAnothersFailure(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		for _, step := range []struct {
			number int
			state  status.State
			want   status.State
		}{
			{2, status.Failure, status.Failure}, {1, status.Success, status.Failure}, {3, status.Error, status.Failure},
			{2, status.Pending, status.Error}, {3, status.Success, status.Pending}, {2, status.Success, status.Success},
		} {
			s.publish(s.set(s.key, step.number, step.state, "why"))
			assert.Equal(t, string(step.want)+": why", s.shown(s.key), step)
		}
		assert.Equal(t, 4, s.posts())
	})
}

func TestAPostThatWentWrongIsSettled(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		disturbed := func(lost bool, state status.State) {
			defer s.hub.Inject(ghsim.Fault{Route: postRoute, Status: 502, Lost: lost})()
			s.set(s.key, 1, state, "why")
			require.Error(t, s.Publish(t.Context(), s.key))
		}
		settled := func(want string, statuses int) {
			t.Helper()
			require.NoError(t, s.Publish(t.Context(), s.key))
			assert.Equal(t, want, s.shown(s.key))
			assert.Len(t, s.repo.Statuses(s.key.SHA), statuses)
		}
		disturbed(false, status.Failure)
		settled("failure: why", 1)
		disturbed(true, status.Pending)
		settled("pending: why", 2)

		// GitHub shows a success that we never heard of, and the verdict is back to what we last knew.
		disturbed(true, status.Success)
		s.set(s.key, 1, status.Pending, "why")
		settled("pending: why", 4)

		// The same words from someone else are not ours, and a list that cannot be read proves nothing.
		disturbed(false, status.Success)
		s.repo.PostStatus(s.writer, s.key.SHA, ghsim.Status{Context: string(status.Review), State: "success", Description: "why"})
		settled("success: why", 6)
		disturbed(false, status.Error)
		s.hub.Inject(ghsim.Fault{Route: "GET /**/statuses", Status: 404})
		settled("error: why", 7)
	})
}

func TestAForgeryIsOverwrittenOncePerCommit(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		s.publish(s.set(s.key, 1, status.Failure, "1 critical"))
		s.publish(s.forge())
		assert.Equal(t, "failure: 1 critical", s.shown(s.key))
		for range 3 {
			assert.Empty(t, s.forge())
		}
		s.publish(s.set(s.key, 1, status.Failure, "1 critical"))
		assert.Equal(t, "failure: 1 critical", s.shown(s.key), "a new round restores it")
		assert.Equal(t, 3, s.posts())
	})
}

func TestAForgeryOnACommitWithNoVerdictIsCovered(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		s.publish(s.forge())
		assert.Contains(t, s.shown(s.key), "error: Someone else posted this status")
		s.publish(s.set(s.key, 1, status.Success, "converged"))
		assert.Equal(t, "success: converged", s.shown(s.key))
	})
}

func TestAForgeryRightBehindOurPostIsOverwritten(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		again := make(chan []status.Key, 1)
		s.hub.Inject(ghsim.Fault{Route: postRoute, Times: 1, After: func(ghsim.Request) { again <- s.forge() }})
		s.publish(s.set(s.key, 1, status.Failure, "1 critical"))
		s.publish(<-again)
		assert.Equal(t, "failure: 1 critical", s.shown(s.key))
	})
}

func (s *scene) enqueue(g ghsim.MergeGroup) status.Key {
	s.publish(s.change(func(ctx context.Context, tx *store.Tx) ([]status.Key, error) {
		return status.Enqueue(ctx, tx, status.QueueCommit{Repository: s.repo.ID, SHA: g.HeadSHA, BaseSHA: g.BaseSHA, Number: g.Pull.Number, HeadSHA: g.Pull.Head()})
	}))
	return status.Key{Repository: s.repo.ID, SHA: g.HeadSHA, Context: status.Review}
}

// behind queues another pull request, whose review has converged.
func (s *scene) behind(ahead ghsim.MergeGroup) ghsim.MergeGroup {
	pull := s.repo.OpenPull(s.writer, ghsim.PullConfig{Files: ghsim.Files{ahead.HeadSHA: "a"}})
	s.set(status.Key{Repository: s.repo.ID, SHA: pull.Head(), Context: status.Review}, pull.Number, status.Success, "converged")
	return pull.EnqueueBehind(s.writer, ahead)
}

func TestAMergeQueueCommitFollowsItsPullRequests(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		group := s.pull.Enqueue(s.writer)
		first, second := s.enqueue(group), s.enqueue(s.behind(group))
		for _, key := range []status.Key{first, second, {SHA: first.SHA, Context: status.Trust}} {
			assert.Equal(t, "failure: Pull request #1 has no verdict on its head commit", s.shown(key))
		}
		assert.Empty(t, s.repo.Status(first.SHA, string(status.Delivery)).State)

		for _, state := range []status.State{status.Success, status.Failure} {
			s.publish(s.set(s.key, 1, state, "why"))
			for _, key := range []status.Key{s.key, first, second} {
				assert.Equal(t, string(state)+": why", s.shown(key))
			}
		}

		s.change(func(ctx context.Context, tx *store.Tx) ([]status.Key, error) {
			return nil, status.Dequeue(ctx, tx, s.repo.ID, first.SHA)
		})
		assert.Equal(t, "success: converged", s.shown(s.enqueue(s.behind(group))))
	})
}

func TestMergeQueueEventsMayComeInAnyOrder(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		s.set(s.key, 1, status.Failure, "1 critical")
		first := s.pull.Enqueue(s.writer)
		second := s.behind(first)
		last := s.enqueue(s.behind(second))
		s.enqueue(second)
		s.enqueue(first)
		assert.Equal(t, "failure: 1 critical", s.shown(last))
		posts := s.posts()
		s.enqueue(first)
		assert.Equal(t, posts, s.posts())
	})
}
