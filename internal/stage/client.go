package stage

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"sallyport/internal/ghsim"
	"sallyport/internal/runwire"
	"sallyport/internal/store"
)

// Client makes the stage's requests.
var Client = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 128}}

// Answer is what the service said. Status is 0 if it said nothing.
type Answer struct {
	Status int
	Body   string
}

// Err is nil for a 2xx answer.
func (a Answer) Err() error {
	if a.Status/100 == 2 {
		return nil
	}
	return fmt.Errorf("HTTP %d: %s", a.Status, strings.TrimSpace(a.Body))
}

// Decode reads a 2xx answer's JSON.
func Decode[T any](a Answer) (value T, err error) {
	if err = a.Err(); err == nil {
		err = json.Unmarshal([]byte(a.Body), &value)
	}
	return value, err
}

// Ask sends "METHOD /path" to the service with a bearer token.
func (s *Stage) Ask(ctx context.Context, route, token, body string) Answer {
	method, path, _ := strings.Cut(route, " ")
	return Send(ctx, method, s.URL+path, token, body)
}

// Send makes one request. A body is JSON if it starts with a brace, and otherwise Markdown.
func Send(ctx context.Context, method, url, token, body string) Answer {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Answer{Body: err.Error()}
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "text/markdown")
	if strings.HasPrefix(body, "{") {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := Client.Do(request)
	if err != nil {
		return Answer{Body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return Answer{Body: err.Error()}
	}
	return Answer{response.StatusCode, string(text)}
}

// Run is a claimed run, in its agent's hands.
type Run struct {
	runwire.Claim
	ID       string
	Workflow ghsim.WorkflowRun
	stage    *Stage
}

// Claim does what a dispatched workflow does first.
func (s *Stage) Claim(ctx context.Context, w ghsim.WorkflowRun) (*Run, error) {
	run, answer := s.TryClaim(ctx, w)
	return run, answer.Err()
}

// TryClaim is Claim for a caller who tells refusals apart.
func (s *Stage) TryClaim(ctx context.Context, w ghsim.WorkflowRun) (*Run, Answer) {
	id := w.Inputs["run"]
	answer := s.Ask(ctx, "POST /api/runs/"+id+"/claim", w.OIDCToken(s.URL, nil), "")
	claim, err := Decode[runwire.Claim](answer)
	if err != nil && answer.Err() == nil {
		answer = Answer{Body: err.Error()}
	}
	return &Run{claim, id, w, s}, answer
}

// Ask sends "METHOD /rest" to the run's own routes, with its token.
func (r *Run) Ask(ctx context.Context, route, body string) Answer {
	method, rest, _ := strings.Cut(route, " ")
	return r.stage.Ask(ctx, method+" /api/runs/"+r.ID+rest, r.Token, body)
}

// Dispatch waits for a repository's nth workflow run, counting from 1.
func (s *Stage) Dispatch(ctx context.Context, repo *ghsim.Repo, n int) (ghsim.WorkflowRun, error) {
	if err := s.Hub.Wait(ctx, func() bool { return len(repo.WorkflowRuns()) >= n }); err != nil {
		return ghsim.WorkflowRun{}, fmt.Errorf("waiting for dispatch %d: %w", n, err)
	}
	return repo.WorkflowRuns()[n-1], nil
}

// Settle waits until the service has done all that is due: only jobs with a
// later time are left.
func (s *Stage) Settle(ctx context.Context) error {
	for calm := 0; calm < 3; { // one look can fall between a request and the webhook that it causes
		due, err := store.One(ctx, s.Service.DB, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM river_job WHERE state IN ('available', 'running'))`)
		if err != nil {
			return fmt.Errorf("waiting for the service to settle: %w", err)
		}
		if calm++; due {
			calm = 0
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
