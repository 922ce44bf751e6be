package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

// dropInScene is acme/widgets, with issue 1 and pull request 2. The account
// "maintainer" can write to it.
type dropInScene struct {
	hub   *ghsim.Server
	repo  *ghsim.Repo
	issue *ghsim.Issue
	pull  *ghsim.Pull
}

func newDropInScene(options ghsim.Options) *dropInScene {
	hub := ghsim.New(options)
	repo, maintainer := hub.Organization("acme").NewRepo(ghsim.RepoConfig{Name: "widgets"}), hub.User("maintainer")
	repo.Grant(maintainer, ghsim.Write)
	return &dropInScene{hub, repo, repo.OpenIssue(maintainer, ghsim.IssueConfig{Title: "Retry"}), repo.OpenPull(maintainer, ghsim.PullConfig{Title: "Add retries"})}
}

// variables are those of a workflow's step.
func (s *dropInScene) variables() []string {
	token := s.repo.ActionsToken(ghsim.Permissions{"metadata": ghsim.Read, "issues": ghsim.Read, "pull_requests": ghsim.Read})
	return []string{"GITHUB_API_URL=" + s.hub.APIURL, "GITHUB_REPOSITORY=" + s.repo.FullName(), "GH_TOKEN=" + token}
}

func (s *dropInScene) account(login string) *ghsim.Account {
	switch {
	case login == "deleted":
		return nil
	case strings.HasSuffix(login, "[bot]"):
		return s.hub.Bot(login)
	}
	return s.hub.User(login)
}

// direct changes the scene for a script:
//
//	hub grant LOGIN LEVEL
//	hub issue|comment|review|inline LOGIN TEXT   in which \n ends a line
//	hub fail ROUTE STATUS
//	hub throttle|stall ROUTE
//	hub mend
//	hub unasked                                  no request has arrived
func (s *dropInScene) direct(ts *testscript.TestScript, args []string) {
	args = append(args, "", "")
	text := strings.ReplaceAll(args[2], `\n`, "\n")
	switch args[0] {
	case "grant":
		s.repo.Grant(s.account(args[1]), ghsim.Level(args[2]))
	case "issue":
		s.issue.Comment(s.account(args[1]), text)
	case "comment":
		s.pull.Comment(s.account(args[1]), text)
	case "review":
		s.pull.Review(s.account(args[1]), ghsim.ChangesRequested, text)
	case "inline":
		s.pull.AddComment(ghsim.Comment{Author: s.account(args[1]), Body: text, Path: "retry.go", Line: 7})
	case "fail":
		status, err := strconv.Atoi(args[2])
		ts.Check(err)
		s.hub.Inject(ghsim.Fault{Route: args[1], Status: status, Body: `{"message": "the server's own words"}`})
	case "throttle":
		fault := ghsim.SecondaryLimit(403, 2*time.Second)
		fault.Route, fault.Times = args[1], 1
		s.hub.Inject(fault)
	case "stall":
		s.hub.Inject(ghsim.Fault{Route: args[1], Delay: time.Hour})
	case "mend":
		s.hub.ClearFaults()
	case "unasked":
		if requests := s.hub.Requests(""); len(requests) > 0 {
			ts.Fatalf("unexpected requests: %v", requests)
		}
	default:
		ts.Fatalf("unknown direction %q", args[0])
	}
}

// expectExit is "exits CODE PROGRAM ARGUMENT…".
func expectExit(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func TestDropIns(t *testing.T) {
	threads, err := filepath.Abs("../../testdata/threads")
	require.NoError(t, err)
	guide, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	markerRecipe := regexp.MustCompile("(?s)## Markers\n.*?```sh\n(.*?)```").FindSubmatch(guide)
	require.NotNil(t, markerRecipe)

	for name, options := range map[string]ghsim.Options{"github.com": {}, "enterprise": {Enterprise: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: "testdata/dropin",
				Setup: func(env *testscript.Env) error {
					scene := newDropInScene(options)
					env.Defer(scene.hub.Close)
					env.Values["scene"] = scene
					env.Vars = append(env.Vars, scene.variables()...)
					env.Setenv("THREADS", threads)
					env.Setenv("MARKER_RECIPE", string(markerRecipe[1]))
					env.Setenv("GORACE", "atexit_sleep_ms=0")
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"exits": expectExit,
					"hub": func(ts *testscript.TestScript, _ bool, args []string) {
						ts.Value("scene").(*dropInScene).direct(ts, args)
					},
				},
			})
		})
	}
}
