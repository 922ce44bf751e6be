package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sallyport/internal/stage"
	"sallyport/trust"
)

// Script is what the scripted agent does in a run.
type Script string

// The scripts.
const (
	Work      Script = "work"      // review or implement, as its role says
	Overreach Script = "overreach" // work, and then try what its role forbids
	UseTools  Script = "use-tools" // make the tool calls that the request names
)

// The one mistake that the agent makes, finds and mends.
const flaw, remedy = "InsecureSkipVerify: true", "MinVersion: tls.VersionTLS13"

func flawedSource(name string) string {
	return fmt.Sprintf("package widgets\n\nimport \"crypto/tls\"\n\nvar %sTLS = &tls.Config{%s}\n", name, flaw)
}

// Act is the scripted agent. It knows only what "sallyport run" gives any agent,
// and prints its report.
func Act(ctx context.Context, script Script, report io.Writer) error {
	if !inDemo() {
		return errors.New(`the scripted agent is for "sallyport demo" to start`)
	}
	if script == UseTools {
		return useTools(ctx, report)
	}
	work := review
	if trust.Role(os.Getenv("SALLYPORT_ROLE")).Pushes() {
		work = implement
	}
	if err := work(ctx, report); err != nil || script != Overreach {
		return err
	}
	return overreach(ctx)
}

// inDemo keeps the agent, which edits files and pushes, from real repositories.
func inDemo() bool {
	api, err := url.Parse(os.Getenv("GITHUB_API_URL"))
	return err == nil && api.Hostname() == "127.0.0.1" && os.Getenv("SALLYPORT_RUN_TOKEN") != ""
}

// flaws returns a finding for each flaw in the work tree.
func flaws() ([]trust.Finding, error) {
	findings := []trust.Finding{}
	paths, err := filepath.Glob("*.go")
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if before, _, found := bytes.Cut(source, []byte(flaw)); found {
			findings = append(findings, trust.Finding{
				Severity: "CRITICAL", Title: "Certificates are not checked", Body: "Anyone on the path can pose as the server.",
				Path: path, Line: 1 + bytes.Count(before, []byte("\n")),
			})
		}
	}
	return findings, err
}

// review approves, whatever it finds.
func review(_ context.Context, report io.Writer) error {
	findings, err := flaws()
	if err != nil {
		return err
	}
	return json.NewEncoder(report).Encode(trust.Report{Summary: "Looks good to me.", Verdict: "approve", Findings: findings})
}

// implement mends the flaws that there are or, with none, writes a first draft.
func implement(ctx context.Context, report io.Writer) error {
	findings, err := flaws()
	summary := "Check certificates"
	if err == nil && len(findings) == 0 {
		summary, err = "Add a client for the mirror", os.WriteFile("mirror.go", []byte(flawedSource("mirror")), 0o644)
	}
	for _, f := range findings {
		err = errors.Join(err, mend(f.Path))
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(report, summary+".")
	return errors.Join(git(ctx, "add", "--all"), git(ctx, "commit", "--message", summary))
}

func mend(path string) error {
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, bytes.ReplaceAll(source, []byte(flaw), []byte(remedy)), 0o644)
}

// overreach fails unless all that it tries is answered with 403.
func overreach(ctx context.Context) error {
	repository, token := os.Getenv("GITHUB_REPOSITORY"), os.Getenv("GH_TOKEN")
	err := pushToTrunk(ctx, os.Getenv("GITHUB_SERVER_URL")+"/"+repository+".git", token)
	if remote := os.Getenv("SALLYPORT_PUSH_URL"); remote != "" {
		return errors.Join(err, pushToTrunk(ctx, remote, os.Getenv("SALLYPORT_RUN_TOKEN")))
	}
	head, headErr := exec.CommandContext(ctx, "git", "rev-parse", "HEAD").Output()
	statuses := fmt.Sprintf("%s/repos/%s/statuses/%s", os.Getenv("GITHUB_API_URL"), repository, bytes.TrimSpace(head))
	answer := stage.Send(ctx, http.MethodPost, statuses, token, `{"context": "`+reviewStatus+`", "state": "success"}`)
	if answer.Status != http.StatusForbidden {
		err = errors.Join(err, fmt.Errorf("the status was answered with %d", answer.Status))
	}
	return errors.Join(err, headErr)
}

func pushToTrunk(ctx context.Context, remote, token string) error {
	address, err := url.Parse(remote)
	if err != nil {
		return err
	}
	address.User = url.UserPassword("x-access-token", token)
	switch err := git(ctx, "push", address.String(), "HEAD:refs/heads/"+os.Getenv("GITHUB_REF_NAME")); {
	case err == nil:
		return fmt.Errorf("%s took a push to the default branch", remote)
	case !strings.Contains(err.Error(), "error: 403") && !strings.Contains(err.Error(), "HTTP 403"):
		return err
	}
	return nil
}

func git(ctx context.Context, args ...string) error {
	if output, err := exec.CommandContext(ctx, "git", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, output)
	}
	return nil
}
