package events

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyWhatNeedsNoWorkIsTakenForChatter(t *testing.T) {
	pieces := []string{ // as they are written in a JSON string
		"thanks", " ", `\n`, "`", "> ", "@claude", `\u0040claude`, `\/blis-pr-review`, `\ud83d`, "\xff", `\\`, `\"`, "}", "]",
		`\"comment\":{\"body\":\"thanks\"},`, `\"action\":\"created\",`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var b strings.Builder
		for range random.IntN(6) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	seen := map[bool]int{}
	for range 5000 {
		kind := [][2]string{{"issue_comment", "issue"}, {"pull_request_review_comment", "pull_request"}}[random.IntN(2)]
		action := []string{"created", "edited"}[random.IntN(2)]
		members := []string{
			fmt.Sprintf(`"action": %q`, action),
			fmt.Sprintf(`%q: {"number": 1, "body": "%s", "action": "created", "comment": {"body": "thanks"}}`, kind[1], text()),
			fmt.Sprintf(`"comment": {"id": 2, "diff_hunk": "%s", "user": {"body": "thanks"}, "body": "%s"}`, text(), text()),
			`"repository": {"id": 3, "name": "widgets", "owner": {"login": "acme"}}, "installation": {"id": 4}`,
		}
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		body := []byte("{" + strings.Join(members, ", ") + "}")
		_, needsWork, err := decode(kind[0], body)
		require.NoError(t, err)
		require.Equal(t, !needsWork, isChatter(kind[0], body), "%s", body)
		seen[needsWork]++
	}
	require.Greater(t, min(seen[true], seen[false]), 1000)
}
