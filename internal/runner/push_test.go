//go:build unix

package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sallyport/trust"
)

func TestAnAnswerPushesNothing(t *testing.T) {
	w := newWorld(t, trust.Implementer, "echo main > CLAUDE.md", "echo head > CLAUDE.md", "")
	w.report("echo the answer")
	assert.Zero(t, w.calls["git-receive-pack"])
}

func TestAReviewersChangesGoNowhere(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	w.claim.Branch, w.claim.PushURL = runBranch, w.url+"/api/runs/7/git"
	w.report("echo three >> code.txt; git commit -qam work; echo done")
	assert.Zero(t, w.calls["git-receive-pack"])
}

func TestWorkOnAnIssueStartsFromTheDefaultBranch(t *testing.T) {
	w := newWorld(t, trust.Implementer, "", "", "")
	w.claim.PullRequest, w.claim.HeadSHA, w.claim.BaseSHA, w.claim.BaseRef = false, w.claim.BaseSHA, "", ""
	assert.Equal(t, runBranch+"\n", w.report(`touch new; git branch --show-current; cat "$SALLYPORT_DIFF"`))
	assert.Equal(t, w.claim.HeadSHA, w.sh("git -C origin rev-parse "+runBranch+"^"))
}

func TestWorkOutlivesAMissingReport(t *testing.T) {
	w := newWorld(t, trust.Implementer, "", "", "")
	assert.Contains(t, w.failure(w.run("touch new")), "without a report")
	assert.Equal(t, []string{"new"}, w.pushed())
}

func TestWorkThatCannotBePushedIsAFailure(t *testing.T) {
	for reason, arrange := range map[string]func(*world){
		"403":          func(w *world) { w.claim.Branch = "main" },
		"no agent App": func(w *world) { w.claim.Branch, w.claim.PushURL = "", "" },
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t, trust.Implementer, "", "", "")
			arrange(w)
			assert.Contains(t, w.failure(w.run("touch new; echo done")), reason)
		})
	}
}

func TestMergingTheBaseKeepsBothSidesAgentFiles(t *testing.T) {
	w := newWorld(t, trust.Implementer, "echo old | tee CLAUDE.md > AGENTS.md", "echo head > AGENTS.md", "echo new | tee CLAUDE.md > .mcp.json")
	w.report("git merge --no-edit origin/main; grep -qx old AGENTS.md; grep -qx new CLAUDE.md; grep -qx new .mcp.json")
	assert.Equal(t, []string{".mcp.json", "CLAUDE.md"}, w.pushed())
	assert.Equal(t, "new", w.pushedFile("CLAUDE.md"))
}

func TestAnUnfinishedMerge(t *testing.T) {
	for _, file := range []string{"code.txt", "CLAUDE.md"} {
		arrange := func(t *testing.T) *world {
			return newWorld(t, trust.Implementer, "echo old > "+file, "echo head > "+file, "echo later > "+file)
		}
		t.Run("is committed once resolved: "+file, func(t *testing.T) {
			w := arrange(t)
			w.report("git merge origin/main || echo head > " + file)
			assert.Empty(t, w.pushed())
			assert.Equal(t, w.claim.BaseSHA, w.sh("git -C origin rev-parse "+runBranch+"^2"))
		})
		t.Run("is never pushed with its markers: "+file, func(t *testing.T) {
			w := arrange(t)
			assert.Contains(t, w.failure(w.run("git merge origin/main || true")), `left conflicts in ["`+file)
			assert.Zero(t, w.calls["git-receive-pack"])
		})
	}
}

func TestEditsOfRestoredFiles(t *testing.T) {
	arrange := func(t *testing.T) *world {
		return newWorld(t, trust.Implementer, `printf 'main\n\n\n' > CLAUDE.md`, `printf 'head\n\n\n' > CLAUDE.md; echo head > AGENTS.md`, "")
	}
	t.Run("are carried over to the branch's version", func(t *testing.T) {
		w := arrange(t)
		w.report("echo edit | tee -a CLAUDE.md AGENTS.md")
		assert.Equal(t, "head\n\n\nedit", w.pushedFile("CLAUDE.md"))
		assert.Equal(t, "edit", w.pushedFile("AGENTS.md"))
	})
	t.Run("work as the prompt says", func(t *testing.T) {
		w := arrange(t)
		w.report("git update-index --no-skip-worktree CLAUDE.md; git show HEAD:CLAUDE.md > CLAUDE.md; echo edit | tee CLAUDE.md; git rm --sparse --cached AGENTS.md")
		assert.Equal(t, "edit", w.pushedFile("CLAUDE.md"))
		assert.Equal(t, "CLAUDE.md\ncode.txt", w.sh("git -C origin ls-tree --name-only "+runBranch))
	})
	t.Run("fail the run if they do not fit, and the rest is kept", func(t *testing.T) {
		w := arrange(t)
		assert.Contains(t, w.failure(w.run("echo edit | tee CLAUDE.md new")), `edit of "CLAUDE.md" is left out`)
		assert.Equal(t, []string{"new"}, w.pushed())
	})
}
