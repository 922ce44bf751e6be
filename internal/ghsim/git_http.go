package ghsim

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// workflowGuard is a pre-receive hook that refuses new commits that touch
// workflows, unless the pusher may change them.
const workflowGuard = `#!/bin/sh
[ "$MAY_CHANGE_WORKFLOWS" = true ] && exit 0
while read -r old new ref; do
	[ "$new" = ` + noCommit + ` ] && continue
	file=$(git log --format= --name-only "$new" --not --all -- ` + workflowDirectory + ` | head -n 1)
	if [ -n "$file" ]; then
		echo "refusing to allow a GitHub App to create or update workflow $file without workflows permission"
		exit 1
	fi
done
exit 0
`

func plain(status int, text string) reply {
	return reply{status: status, body: []byte(text + "\n")}.with("Content-Type", "text/plain; charset=utf-8")
}

// serveGit is git's smart HTTP protocol. It runs under the lock, so a push and
// the pull requests that it moves change together.
func serveGit(c *call) reply {
	service := cmp.Or(c.PathValue("service"), c.query.Get("service"))
	if service != "git-upload-pack" && service != "git-receive-pack" {
		return plain(404, "Not Found")
	}
	pushing := service == "git-receive-pack"
	c.repo = c.s.repos[strings.ToLower(c.PathValue("owner")+"/"+strings.TrimSuffix(c.PathValue("name"), ".git"))]
	if refusal := c.authorizeGit(pushing); refusal.status != 0 {
		return refusal
	}
	h, isGit := c.repo.history.(*gitHistory)
	if !isGit {
		return plain(501, "This simulated repository was made without Git.")
	}

	args, kind := []string{strings.TrimPrefix(service, "git-"), "--stateless-rpc", "."}, "result"
	protocol := c.Header.Get("Git-Protocol")
	var output bytes.Buffer
	if c.Method == http.MethodGet {
		args, kind = append(args, "--advertise-refs"), "advertisement"
		if pushing || !strings.Contains(protocol, "version=2") {
			fmt.Fprintf(&output, "%04x# service=%s\n0000", len(service)+15, service)
		}
	}
	input, err := c.inflatedBody()
	if err != nil {
		return plain(400, "The body is not valid gzip.")
	}
	cmd := h.command(input, args...)
	mayChangeWorkflows := c.token != nil && (c.token.personal() || c.token.Permissions["workflows"] == Write)
	cmd.Env = append(cmd.Env, "GIT_PROTOCOL="+protocol, fmt.Sprint("MAY_CHANGE_WORKFLOWS=", mayChangeWorkflows))
	cmd.Stdout = &output
	// Git explains most failures to the client in its output.
	if err := cmd.Run(); err != nil && output.Len() == 0 {
		return plain(400, "Git could not read the request.")
	}
	if pushing && c.Method == http.MethodPost {
		c.repo.adopt(c.actor(), h.branches())
	}
	return ok(output.Bytes()).with("Content-Type", "application/x-"+service+"-"+kind).with("Cache-Control", "no-cache")
}

func (c *call) inflatedBody() ([]byte, error) {
	if c.Header.Get("Content-Encoding") != "gzip" {
		return c.body, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func (c *call) authorizeGit(pushing bool) reply {
	if c.credential != "" && !c.s.live(c.token) || c.token == nil && (pushing || c.repo == nil || c.repo.private) {
		return plain(401, "Invalid username or token.").with("WWW-Authenticate", `Basic realm="GitHub"`)
	}
	if c.repo == nil || c.repo.private && !c.token.reaches(c.repo) {
		return plain(404, "Repository not found.")
	}
	needed := reading("contents")
	if pushing {
		needed = writing("contents")
	}
	if c.authorize(needed).status != 0 {
		return plain(403, fmt.Sprintf("Permission to %s.git denied to %s.", c.repo.fullName(), c.actor().Login))
	}
	return reply{}
}

// adopt takes in what a push did to the branches on disk.
func (r *Repo) adopt(by *Account, pushed map[string]string) {
	for _, branch := range slices.Concat(slices.Sorted(maps.Keys(pushed)), slices.Sorted(maps.Keys(r.branches))) {
		r.moveBranch(by, branch, pushed[branch])
	}
}
