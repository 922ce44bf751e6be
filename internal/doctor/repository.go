package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"sallyport/config"
	"sallyport/internal/gh"
	"sallyport/internal/thread"
)

func (e *examination) checkRepository(ctx context.Context, gatekeeper *app, client *gh.Client) {
	repo, err := client.Repository(ctx, *e.Repo)
	if err != nil {
		e.add("repository", unanswered("anything about "+e.Repo.String(), err))
		return
	}
	settings, _, err := thread.Config(ctx, client, repo.Repo)
	e.add("repository file", judgeConfig(settings, err))
	if err != nil {
		return // it names the workflow and the commands
	}

	if bot := e.settings.GitHub.Bot; bot != nil && (len(bot.Repositories) == 0 || slices.Contains(bot.Repositories, repo.ID)) {
		e.add("workflow", fine("none is needed, since runs go to SALLYPORT_BOT_URL"))
	} else {
		e.add("workflow", checkWorkflow(ctx, client, repo, settings, expected{e.settings.PublicURL, gatekeeper.Slug})...)
	}

	if workflows, err := readWorkflows(ctx, client, repo.Repo); err != nil {
		e.add("other workflows", unanswered("whether any answers the same commands", err))
	} else {
		e.add("other workflows", judgeRivals(workflows, settings)...)
	}

	if required, err := client.RequiredChecks(ctx, repo.Repo, repo.DefaultBranch); err != nil {
		e.add("branch rules", unanswered("what "+repo.DefaultBranch+" requires", err))
	} else {
		e.add("branch rules", judgeRules(required, gatekeeper.Registration, repo, settings.Mode)...)
	}
}

func judgeConfig(settings config.Repository, err error) Finding {
	if mistake, ok := errors.AsType[*config.Error](err); ok {
		return failed(fmt.Sprintf("%s:%d: %s", config.RepositoryPath, mistake.Line, mistake.Problem),
			"Correct it on the default branch, or in the owner's .github repository if this one has no such file. Try it with `sallyport config check`.")
	}
	if err != nil {
		return unanswered("what "+config.RepositoryPath+" says", err)
	}
	commands := "no commands"
	if len(settings.Commands) > 0 {
		commands = "the commands " + strings.Join(slices.Sorted(maps.Keys(settings.Commands)), " ")
	}
	if settings.Mode == config.Observe {
		return warning("mode is observe, with "+commands+": decisions are recorded, but nothing is posted or started",
			"Remove `mode: observe` when you are ready.")
	}
	return fine("mode is enforce, with " + commands)
}

func checkWorkflow(ctx context.Context, client *gh.Client, repo gh.Repository, settings config.Repository, want expected) []Finding {
	path := gh.WorkflowDirectory + "/" + settings.Workflow
	file, err := readWorkflow(ctx, client, repo.Repo, settings.Workflow)
	switch {
	case errors.Is(err, gh.ErrNotFound):
		missing := failed(path+" is not on "+repo.DefaultBranch, "Commit the workflow that `sallyport setup` prints.")
		if settings.Mode == config.Observe {
			missing.State = Warning
		}
		return []Finding{missing}
	case err != nil:
		return []Finding{unanswered("what "+path+" does", err)}
	}
	return orFine(judgeWorkflow(file, want), path+" takes Sallyport's runs, and its token cannot write")
}

func readWorkflow(ctx context.Context, client *gh.Client, repo gh.Repo, name string) (file workflowFile, err error) {
	file.name = name
	if file.text, err = client.File(ctx, repo, gh.WorkflowDirectory+"/"+name); err == nil {
		file.active, err = client.WorkflowActive(ctx, repo, name)
	}
	return file, err
}

func readWorkflows(ctx context.Context, client *gh.Client, repo gh.Repo) ([]workflowFile, error) {
	names, err := client.WorkflowFiles(ctx, repo)
	if err != nil {
		return nil, err
	}
	files := make([]workflowFile, len(names))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for i, name := range names {
		reads.Go(func() (err error) { files[i], err = readWorkflow(ctx, client, repo, name); return err })
	}
	return files, reads.Wait()
}
