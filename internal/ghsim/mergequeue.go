package ghsim

import "fmt"

// MergeGroup is a pull request's entry in the merge queue.
type MergeGroup struct {
	Pull             *Pull
	Branch           string // gh-readonly-queue/BASE/pr-NUMBER-BASESHA
	HeadSHA, BaseSHA string

	base string
}

// Enqueue puts the pull request first in the merge queue, and asks for checks.
func (p *Pull) Enqueue(by *Account) MergeGroup {
	return tell(p.s, func() MergeGroup { return p.enqueue(by, p.Repo.branches[p.base]) })
}

// EnqueueBehind queues the pull request on top of another group, whose commits
// its own group then holds too.
func (p *Pull) EnqueueBehind(by *Account, ahead MergeGroup) MergeGroup {
	return tell(p.s, func() MergeGroup { return p.enqueue(by, ahead.HeadSHA) })
}

func (p *Pull) enqueue(by *Account, onto string) MergeGroup {
	g := MergeGroup{p, fmt.Sprintf("gh-readonly-queue/%s/pr-%d-%s", p.base, p.Number, onto), p.mergeOnto(onto), onto, p.base}
	p.Repo.setBranch(g.Branch, g.HeadSHA)
	p.emit("enqueued", by, payload{})
	g.emit(by, payload{Action: "checks_requested"})
	return g
}

// Dequeue takes the group out of the queue.
func (g MergeGroup) Dequeue(by *Account) {
	g.Pull.s.act(func() {
		g.Pull.Repo.setBranch(g.Branch, "")
		g.emit(by, payload{Action: "destroyed", Reason: "dequeued"})
	})
}

type mergeGroupJSON struct {
	HeadSHA string `json:"head_sha"`
	HeadRef string `json:"head_ref"`
	BaseSHA string `json:"base_sha"`
	BaseRef string `json:"base_ref"`
}

func (g MergeGroup) emit(by *Account, p payload) {
	p.MergeGroup = &mergeGroupJSON{g.HeadSHA, "refs/heads/" + g.Branch, g.BaseSHA, "refs/heads/" + g.base}
	g.Pull.Repo.emit("merge_group", by, func() payload { return p })
}
