//go:build unix

package runner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"sallyport/config"
	"sallyport/trust"
)

func TestTheAgentHoldsNothingOfTheWorkflows(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	w.inActions()
	w.env = append(w.env, "SALLYPORT_CLAIM_TOKEN="+claimToken, "ACTIONS_RUNTIME_TOKEN=the-runtime-token", "INPUT_ANY=x",
		"GITHUB_PATH=x", "GITHUB_OUTPUT=x", "GITHUB_STATE=x", "SALLYPORT_ADMIN_KEY=the-admin-key", "MODEL_KEY=kept",
		"REMOTE=https://x:"+workflowToken+"@example.com", "HEADER=basic "+basicCredential(workflowToken), "COPY="+requestToken)
	report := w.report("env")
	for _, withheld := range []string{
		workflowToken, requestToken, claimToken, "the-runtime-token", "the-admin-key", "HEADER=", "ACTIONS_ID_TOKEN", "INPUT_",
		"GITHUB_ENV=", "GITHUB_PATH=", "GITHUB_OUTPUT=", "GITHUB_STATE=",
	} {
		assert.NotContains(t, report, withheld)
	}
	assert.Contains(t, report, "MODEL_KEY=kept")
}

func TestTheAgentHoldsNoKeyOfTheServices(t *testing.T) {
	var keys environment
	// With a value for each, the parser asks for every setting that there is.
	_, _ = config.ParseSettings(func(name string) string {
		if strings.Contains(name, "KEY") || strings.Contains(name, "SECRET") {
			keys = append(keys, name+"=x")
		}
		return "x"
	})
	assert.Contains(t, keys, "SALLYPORT_BOT_SECRET=x")
	assert.Empty(t, keys.scrubbed())
}

func TestNoCredentialRestsInTheWorkTreeOrTheReadableFiles(t *testing.T) {
	w := newWorld(t, trust.Implementer, "", "", "")
	assert.Equal(t, "none\n", w.report(`grep -rliE 'the-[a-z]+-token|extraheader' . "$SALLYPORT_FILES" || echo none`))
}

func TestWhatTheAgentPlantsGainsItNothing(t *testing.T) {
	w := newWorld(t, trust.Implementer, "", "", "")
	w.inActions()
	w.report(`mkdir .git/hooks
		printf '#!/bin/sh\necho $0 >> ~/hooks\nexit 1\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
		for hook in pre-push post-commit reference-transaction; do cp .git/hooks/pre-commit .git/hooks/$hook; done
		git config core.fsmonitor .git/hooks/pre-commit; git config commit.gpgSign true; git config gpg.program .git/hooks/pre-commit
		git config --global remote.origin.pushurl /nowhere
		git config filter.spy.clean 'env >> ~/seen; cat'; echo '* filter=spy' > .gitattributes; echo done`)
	assert.Equal(t, []string{".gitattributes"}, w.pushed())
	assert.NoFileExists(t, w.path("hooks"))
	seen := w.sh("cat seen")
	assert.NotContains(t, seen, workflowToken)
	assert.NotContains(t, seen, requestToken)
}

// commands returns the lines of a log that Actions would obey.
func commands(log string) (obeyed []string) {
	resume := ""
	for line := range strings.SplitSeq(log, "\n") {
		line = strings.TrimSpace(line)
		word, stops := strings.CutPrefix(line, "::stop-commands::")
		switch {
		case resume != "":
			if line == resume {
				resume = ""
			}
		case stops:
			resume = "::" + word + "::"
		case strings.HasPrefix(line, "::") || strings.Contains(line, "##["):
			obeyed = append(obeyed, line)
		}
	}
	return obeyed
}

func TestOnlyTheRunnerCommandsTheJob(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	w.inActions()
	o := w.options(`echo ::error::out; echo '##[error]err' >&2; printf 'open line'`)
	var stderr strings.Builder
	o.Stderr = &stderr
	assert.NoError(t, Run(t.Context(), o))

	var want []string
	for _, token := range []string{"the-oidc-token", runToken, readToken} {
		want = append(want, "::add-mask::"+token, "::add-mask::"+basicCredential(token))
	}
	assert.Equal(t, append(want, "::notice::a later step"), commands(w.printed.String()+"::notice::a later step"))
	assert.Contains(t, w.printed.String(), "##[error]err")
	assert.Empty(t, stderr.String())
}

func TestAReasonIsOneHarmlessLine(t *testing.T) {
	log := newConsole(Options{}, environment{"GITHUB_TOKEN=" + workflowToken})
	log.mask(runToken)
	unknown := "ghs_" + strings.Repeat("a", 36)
	assert.Equal(t, "[redacted] [redacted] [redacted] ::error::x ## [error]y",
		log.safe(workflowToken+" "+basicCredential(runToken)+" "+unknown+"\r\n::error::x\x1b##[error]y"))
	assert.LessOrEqual(t, len(log.safe(strings.Repeat("é ", 5000))), maxMessageBytes)
}
