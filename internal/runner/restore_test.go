//go:build unix

package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sallyport/trust"
)

func TestAgentFilesFollowTheDefaultBranch(t *testing.T) {
	// Each agent checks that "planted" cannot be read where an agent would look.
	for name, c := range map[string]struct{ onMain, onHead, later, agent string }{
		"changed": {"echo old > CLAUDE.md", "echo planted > CLAUDE.md", "echo new > CLAUDE.md", "grep -qx new CLAUDE.md"},
		"added":   {"", "mkdir -p a/.Claude; echo planted | tee .mcp.json a/AGENTS.md > a/.Claude/x", "", "! grep -rq planted a .mcp.json 2>&-; test ! -e .mcp.json"},
		"deleted": {"mkdir .claude; echo true > .claude/hook; chmod +x .claude/hook", "rm -r .claude; echo planted > x", "", "test -x .claude/hook"},
		"odd names": {"", `for d in '[a] *' '#b\' '!c ' "$(printf 'd\ne')"; do mkdir "$d"; echo planted > "$d/CLAUDE.md"; done; mkdir .claude; echo planted > '.claude/x '`, "",
			`test -z "$(grep -rl --exclude-dir=.git planted .)"`},
		"made a link":      {"echo ours > CLAUDE.md", "echo planted > x; ln -sf x CLAUDE.md", "", "grep -qx ours CLAUDE.md; grep -qx planted x"},
		"made a directory": {"echo ours > CLAUDE.md", "rm CLAUDE.md; mkdir CLAUDE.md; echo planted > CLAUDE.md/x", "", "grep -qx ours CLAUDE.md"},
		"its directory made a link": {"mkdir a; echo ours > a/CLAUDE.md", "rm -r a; ln -s .. a; echo planted > x", "",
			"grep -qx ours a/CLAUDE.md; test ! -e ../CLAUDE.md"},
		"supplied by a link": {"", "mkdir x; echo planted > x/copilot-instructions.md; ln -s x .github; ln -s x .claude", "",
			"test ! -e .github; test ! -e .claude"},
		"behind our own links": {"mkdir docs; echo ours > docs/rules; ln -s rules docs/link; ln -s docs/link CLAUDE.md; ln -s skills .claude",
			"echo planted > docs/rules; mkdir skills; echo planted > skills/x", "", "grep -qx ours CLAUDE.md; test ! -e .claude/x"},
		"garbled by attributes": {"echo ours > CLAUDE.md", "echo planted > x; echo 'CLAUDE.md eol=crlf' > .gitattributes", "", "grep -qx ours CLAUDE.md"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, trust.Implementer, c.onMain, c.onHead, c.later)
			report := w.report(c.agent + `
				test -z "$(git status --porcelain)"; git reset -q --hard; git checkout -q .; ` + c.agent + `
				echo three >> code.txt; git add -A; git commit -qam work; touch left; cat "$SALLYPORT_DIFF"`)
			assert.Contains(t, report, "+planted")
			assert.Equal(t, []string{"code.txt", "left"}, w.pushed())
		})
	}
}

func TestAChangeCannotHideFromTheDiff(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "echo '* -diff' > .gitattributes", "")
	assert.Contains(t, w.report(`cat "$SALLYPORT_DIFF"`), "\n+two\n")
}

func TestAnOutsidersLinksLeadNowhere(t *testing.T) {
	w := newWorld(t, trust.Vouched, "", "ln -s ../origin/code.txt notes", "")
	assert.Equal(t, "../origin/code.txt", w.report("cat notes"))
}

func TestAGitignoreCannotStageTheRestoration(t *testing.T) {
	w := newWorld(t, trust.Implementer, "echo '!CLAUDE.md' > .gitignore", "", "echo ours > CLAUDE.md")
	w.report("touch first; git add -A || true; git commit -qm work; touch left; grep ours CLAUDE.md")
	assert.Equal(t, []string{"first", "left"}, w.pushed())
}
