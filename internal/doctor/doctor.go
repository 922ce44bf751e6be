// Package doctor checks an installation of Sallyport, and says how to fix what
// is wrong. It changes nothing. Functions named check… fetch facts, and those
// named judge… decide on them.
package doctor

import (
	"context"
	"strings"

	"sallyport/config"
	"sallyport/internal/gh"
	"sallyport/internal/setup"
)

// Options say what to examine.
type Options struct {
	Getenv func(string) string
	File   string   // the settings file, which need not exist
	Repo   *gh.Repo // nil checks the service alone

	Progress func(Check) // is given each check as it ends
}

type examination struct {
	Options
	settings config.Settings
	report   Report
}

func (e *examination) add(name string, findings ...Finding) {
	check := Check{name, findings}
	e.report = append(e.report, check)
	e.Progress(check)
}

// Examine makes every check that it can. It leaves one out only where there is
// nothing to check, or after a finding that is Failed or Unknown.
func Examine(ctx context.Context, o Options) Report {
	e := &examination{Options: o}
	e.run(ctx)
	return e.report
}

func (e *examination) run(ctx context.Context) {
	var err error
	if e.settings, err = config.ParseSettings(e.Getenv); err != nil {
		var problems []Finding
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			problems = append(problems, failed(problem, "Correct it in "+e.File+" or in the environment. Nothing else is checked until then."))
		}
		e.add("settings", problems...)
		return
	}
	e.add("settings", orFine(append(checkFile(e.File), judgeSettings(e.settings, e.Repo != nil)...), "valid")...)
	e.add("database", checkDatabase(ctx, e.settings.Database))
	e.add("public URL", checkService(ctx, e.settings))
	github := e.settings.GitHub
	if github == nil {
		return
	}

	gatekeeper := e.checkApp(ctx, setup.Gatekeeper, github.Gatekeeper)
	var agent *app
	if github.Agent != nil {
		agent = e.checkApp(ctx, setup.Agent, *github.Agent)
	} else {
		e.add("agent App", warning("there is none, so agents can review but not push", "Run `sallyport setup` to add it."))
	}
	if gatekeeper == nil {
		return
	}
	e.add("sign-in", judgeSignIn(github.OAuthID, gatekeeper.ClientID, gatekeeper.page))
	e.add("webhook", e.checkWebhook(ctx, gatekeeper)...)
	e.add("deliveries", checkDeliveries(ctx, gatekeeper))

	installation := e.checkInstallations(ctx, gatekeeper)
	if agent != nil {
		e.checkInstallations(ctx, agent)
	}
	if installation != 0 {
		e.checkRepository(ctx, gatekeeper, gatekeeper.client.Installation(installation))
	}
}
