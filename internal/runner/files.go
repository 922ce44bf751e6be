package runner

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sallyport/examples"
)

// The run's files. Those under filesDir hold no credential, so an agent that may
// only read files can be given that directory whole.
const (
	filesDir       = "files"
	digestFile     = "files/digest.md"
	digestJSONFile = "files/digest.json"
	diffFile       = "files/changes.diff"
	requestFile    = "files/request.md"
	promptFile     = "files/prompt.md"
	schemaFile     = "files/report.schema.json"
	reportFile     = "files/report"
	mcpFile        = "mcp.json"
	tokenFile      = "github-token"
	stateFile      = "state.json"
)

func newHome(parent string) (string, error) {
	home, err := os.MkdirTemp(parent, "sallyport-run-")
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(filepath.Join(home, filesDir), 0o700); err != nil {
		return "", err
	}
	return filepath.Abs(home)
}

func (s *session) path(name string) string { return filepath.Join(s.home, filepath.FromSlash(name)) }

// writeFile replaces a file at once: a reader never sees half of it, and a link
// in its place is not followed.
func writeFile(path string, data []byte) error {
	draft := path + "." + rand.Text()
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeFile(path, data)
}

func (s *session) writeDigests(ctx context.Context) error {
	markdown, err := s.service.digest(ctx, "")
	if err != nil {
		return err
	}
	if fmt.Sprintf("%x", sha256.Sum256(markdown)) != s.Claim.DigestSHA256 {
		return errors.New("its SHA-256 is not the one that the run was frozen with")
	}
	structured, err := s.service.digest(ctx, "?format=json")
	if err != nil {
		return err
	}
	return errors.Join(writeFile(s.path(digestFile), markdown), writeFile(s.path(digestJSONFile), structured))
}

type mcpConfig struct {
	Servers map[string]mcpServer `json:"mcpServers"`
}

type mcpServer struct {
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

func (s *session) writeBriefing() error {
	c := s.Claim
	prompt, err := examples.Prompt(examples.Briefing{
		Role: c.Role, Repository: c.Repository, Number: c.Number, PullRequest: c.PullRequest,
		Commit: c.HeadSHA, BaseRef: c.BaseRef, Perspectives: c.Perspectives,
		Restored: slices.Sorted(maps.Keys(s.Restored)),
		Request:  s.path(requestFile), Digest: s.path(digestFile), Diff: s.path(diffFile), Report: s.path(reportFile),
	})
	if err != nil {
		return err
	}
	request := c.Request + "\n"
	if at := c.Inline; at != nil {
		// Indented, so that nothing in the hunk can end the block.
		request += fmt.Sprintf("\nThis was asked at line %d of %q:\n\n    %s\n", at.Line, at.Path, strings.ReplaceAll(at.Hunk, "\n", "\n    "))
	}
	return errors.Join(
		writeFile(s.path(promptFile), []byte(prompt)),
		writeFile(s.path(requestFile), []byte(request)),
		writeFile(s.path(schemaFile), []byte(examples.ReportSchema())),
		writeFile(s.path(tokenFile), []byte(c.Value)),
		writeJSON(s.path(mcpFile), mcpConfig{map[string]mcpServer{
			"sallyport": {Type: "http", URL: c.MCPURL, Headers: map[string]string{"Authorization": "Bearer " + c.Token}},
		}}),
	)
}

// variables are all that the agent is told. Empty ones are set too, so that
// none is inherited.
func (s *session) variables() []variable {
	return []variable{
		{"SALLYPORT_URL", s.URL},
		{"SALLYPORT_RUN", s.Run},
		{"SALLYPORT_ROLE", string(s.Claim.Role)},
		{"SALLYPORT_WORK_TREE", s.Dir},
		{"SALLYPORT_FILES", s.path(filesDir)},
		{"SALLYPORT_PROMPT", s.path(promptFile)},
		{"SALLYPORT_REQUEST", s.path(requestFile)},
		{"SALLYPORT_DIGEST", s.path(digestFile)},
		{"SALLYPORT_DIGEST_JSON", s.path(digestJSONFile)},
		{"SALLYPORT_DIFF", s.path(diffFile)},
		{"SALLYPORT_REPORT", s.path(reportFile)},
		{"SALLYPORT_REPORT_SCHEMA", s.path(schemaFile)},
		{"SALLYPORT_MCP_CONFIG", s.path(mcpFile)},
		{"SALLYPORT_MCP_URL", s.Claim.MCPURL},
		{"SALLYPORT_RUN_TOKEN", s.Claim.Token},
		{"SALLYPORT_BRANCH", s.Claim.Branch},
		{"SALLYPORT_PUSH_URL", s.Claim.PushURL},
		{"SALLYPORT_GITHUB_TOKEN_FILE", s.path(tokenFile)},
		{"GH_TOKEN", s.Claim.Value},
	}
}

// export hands variables to whatever runs after Start.
func (s *session) export(variables []variable) error {
	var text strings.Builder
	path := s.env.get("GITHUB_ENV")
	if path == "" {
		for _, v := range variables {
			fmt.Fprintf(&text, "export %s='%s'\n", v.name, strings.ReplaceAll(v.value, "'", `'\''`))
		}
		_, err := fmt.Fprint(s.log.stdout, text.String())
		return err
	}
	end := rand.Text()
	for _, v := range variables {
		fmt.Fprintf(&text, "%s<<%s\n%s\n%[2]s\n", v.name, end, v.value)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text.String())
	return errors.Join(err, file.Close())
}
