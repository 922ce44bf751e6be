package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sallyport/trust"
)

var runID = regexp.MustCompile(`^[\w-]{1,100}$`)

// settle resolves where the service is, which run is meant and where to work.
func settle(o Options) (state, error) {
	env := environment(o.Env)
	address := strings.TrimSpace(cmp.Or(o.URL, env.get("SALLYPORT_URL"), env.get("SALLYPORT_PUBLIC_URL")))
	if address == "" {
		return state{}, errors.New("the service's address is missing: pass --url or set SALLYPORT_URL")
	}
	if u, err := url.Parse(address); err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Host == "" || u.User != nil {
		return state{}, errors.New("the service's address must look like https://sallyport.example.com")
	}

	run := strings.TrimSpace(cmp.Or(o.Run, env.get("SALLYPORT_RUN")))
	if run == "" {
		inputs, err := workflowInputs(env)
		if err != nil {
			return state{}, err
		}
		run = inputs.Run
	}
	if run == "" {
		return state{}, errors.New(`the run's id is missing: pass --run, set SALLYPORT_RUN, or give the workflow the input "run"`)
	}
	if !runID.MatchString(run) {
		return state{}, errors.New("a run's id has only letters, digits, - and _")
	}

	dir, err := emptyDir(cmp.Or(o.Dir, env.get("SALLYPORT_DIR")))
	return state{URL: strings.TrimRight(address, "/"), Run: run, Dir: dir}, err
}

// emptyDir refuses a directory with anything in it: a checkout would destroy
// those files, or inherit their credentials and hooks.
func emptyDir(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("reading the work tree's directory: %w", err)
	}
	if len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty: Sallyport makes its own checkout, so drop any checkout step or name another directory", dir)
	}
	return filepath.Abs(dir)
}

type inputs struct {
	Run  string     `json:"run"`
	Role trust.Role `json:"role"`
}

// workflowInputs returns the dispatch's inputs, which are empty outside Actions.
func workflowInputs(env environment) (inputs, error) {
	path := env.get("GITHUB_EVENT_PATH")
	if path == "" {
		return inputs{}, nil
	}
	var event struct {
		Inputs inputs `json:"inputs"`
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &event)
	}
	if err != nil {
		return inputs{}, fmt.Errorf("reading GITHUB_EVENT_PATH: %w", err)
	}
	return event.Inputs, nil
}
