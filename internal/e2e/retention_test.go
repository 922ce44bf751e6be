package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/stage"
	"sallyport/internal/store"
)

func TestRetentionTakesTextsAndLeavesTheRecord(t *testing.T) {
	s := play(t, stage.Options{Settings: map[string]string{"SALLYPORT_RETENTION_DAYS": "30"}})
	pr := s.pull()
	command := s.Hub.Capture(func() { pr.Comment(s.Maintainer, review+" OLD-WORDS") })[0]
	command.Send()
	old := s.next()
	s.report(old, cleanReport)
	_, open := s.reviewing()
	s.settle()
	head, err := audit.Verify(s.ctx, s.Service.DB, audit.Head{})
	require.NoError(t, err)
	digestStatus := func(run *stage.Run) int {
		return s.Ask(s.ctx, "GET /api/runs/"+run.ID+"/digest", s.AdminKey, "").Status
	}
	copies := func() int {
		n, err := store.One(s.ctx, s.Service.DB, store.Value[int], `SELECT
			(SELECT count(*) FROM events WHERE content LIKE $1) + (SELECT count(*) FROM runs WHERE document LIKE $1)`, "%OLD-WORDS%")
		require.NoError(t, err)
		return n
	}

	require.NoError(t, s.Service.Prune(s.ctx, time.Now().AddDate(0, 0, 29)))
	require.Equal(t, http.StatusOK, digestStatus(old))
	require.Equal(t, 2, copies())

	require.NoError(t, s.Service.Prune(s.ctx, time.Now().AddDate(0, 0, 31)))
	require.Equal(t, http.StatusGone, digestStatus(old))
	require.Equal(t, 1, copies(), "the request stays with its run")
	require.Equal(t, http.StatusOK, digestStatus(open))
	_, err = audit.Verify(s.ctx, s.Service.DB, head)
	require.NoError(t, err)

	require.True(t, command.Send().Acknowledged())
	s.noDispatch()
}
