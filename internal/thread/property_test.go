package thread

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

// story is a random thread. Every word that must not be shown begins "secret".
type story struct {
	trusted  []string        // the own words of each comment that must be shown
	withheld int             // not counting the doomed
	doomed   []ghsim.Comment // strangers' comments that may be deleted meanwhile
}

func (s *scene) randomStory(random *rand.Rand) story {
	trusted := []*ghsim.Account{s.maintainer, s.Bot("claude[bot]")}
	untrusted := []*ghsim.Account{s.stranger, s.User("claude"), s.Bot("other[bot]"), s.Bot("Copilot"), nil}
	levels := []ghsim.Level{ghsim.Admin, ghsim.Maintain, ghsim.Write, ghsim.Triage, ghsim.Read, ghsim.None}
	for i := range random.IntN(20) {
		person, level := s.User(fmt.Sprint("person-", i)), random.IntN(len(levels))
		if s.repo.Grant(person, levels[level]); level < 3 {
			trusted = append(trusted, person)
		} else {
			untrusted = append(untrusted, person)
		}
	}
	var told story
	var said []string
	for i := range random.IntN([]int{10, 100, 700, 700}[random.IntN(4)]) {
		quote := ""
		if i > 0 && random.IntN(5) == 0 {
			quote = "> " + said[random.IntN(i)] + "\r\n\r\n"
		}
		own := fmt.Sprintf("secret%[1]da secret%[1]db secret%[1]dc secret%[1]dd.", i)
		switch kind, list := random.IntN(20), random.IntN(3); {
		case kind == 0:
			s.pull.AddComment(ghsim.Comment{Author: s.maintainer, Body: own, Hidden: true})
		case kind == 1:
			// Nobody quotes it: a quotation of a deleted comment is its author's own.
			told.doomed = append(told.doomed, s.pull.AddComment(ghsim.Comment{Author: s.stranger, Body: own}))
			own = "nothing"
		case kind < 10:
			s.add(s.pull, list, untrusted[random.IntN(len(untrusted))], quote+own)
			told.withheld++
		default:
			own = strings.ReplaceAll(own, "secret", "open")
			s.add(s.pull, list, trusted[random.IntN(len(trusted))], quote+own)
			told.trusted = append(told.trusted, own)
		}
		said = append(said, own)
	}
	return told
}

// randomFault never forges a plausible answer, which no client could tell from GitHub's.
func randomFault(random *rand.Rand) ghsim.Fault {
	faults := []ghsim.Fault{
		{Status: 500}, {Status: 502}, {Status: 401}, {Status: 403}, {Drop: true}, {Lost: true},
		{Status: 429, Header: http.Header{"Retry-After": {"0"}}}, ghsim.SecondaryLimit(403, 0),
		{Status: 200, Body: `[{"id": 1, "bo`}, {Status: 200, Body: "null"}, {Status: 200, Body: "{}"},
	}
	fault := faults[random.IntN(len(faults))]
	fault.Route = []string{"", probeRoute, conversationRoute, "GET /**/pulls/*/*"}[random.IntN(4)]
	fault.Probability, fault.Seed = []float64{0.05, 0.3, 1}[random.IntN(3)], random.Uint64()
	fault.Skip, fault.Times = random.IntN(4), random.IntN(3)
	return fault
}

func TestRandomThreadsAndFaultsLeakNothingAndLoseNothing(t *testing.T) {
	const seeds = 60
	var whole, failed atomic.Int64
	t.Run("seed", func(t *testing.T) {
		for seed := range uint64(seeds) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 1))
				s := newScene(t, ghsim.Options{NoLastLink: random.IntN(2) == 0, Enterprise: random.IntN(2) == 0})
				told := s.randomStory(random)
				faults := random.IntN(3)
				for range faults {
					s.Inject(randomFault(random))
				}
				for _, doomed := range told.doomed[:min(len(told.doomed), 2)] {
					s.Inject(ghsim.Fault{Route: conversationRoute, Skip: random.IntN(3), Times: 1, After: func(ghsim.Request) { doomed.Delete(s.stranger) }})
				}

				d, err := s.read()
				if err != nil {
					failed.Add(1)
					require.NotZero(t, faults, err)
					require.Zero(t, d)
					return
				}
				whole.Add(1)
				for _, text := range []string{d.Markdown(), string(d.JSON())} {
					require.NotRegexp(t, `secret|stranger|Copilot|other\[bot\]`, text)
					require.False(t, slices.ContainsFunc(told.trusted, func(own string) bool { return !strings.Contains(text, own) }))
				}
				require.Equal(t, len(told.trusted), d.Kept())
				require.InDelta(t, told.withheld+len(told.doomed)-1, d.Withheld(), 1)
			})
		}
	})
	if whole.Load()+failed.Load() == seeds {
		assert.Greater(t, whole.Load(), int64(seeds/2))
		assert.Positive(t, failed.Load())
	}
}
