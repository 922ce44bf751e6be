package gitproxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/secret"
)

const (
	branch     = "sallyport/run-1"
	ownRef     = "refs/heads/" + branch
	writeToken = "the-write-token"
)

var zeroID, someID = strings.Repeat("0", 40), strings.Repeat("a", 40)

// proxy is Serve in front of an upstream, and what the two saw.
type proxy struct {
	url string

	mu        sync.Mutex
	decisions []Decision
	tokens    int
	received  []http.Header
	auditErr  error
	tokenErr  error
}

func newProxy(t testing.TB, maxBytes int64, behind http.Handler) *proxy {
	p := &proxy{}
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.received = append(p.received, r.Header)
		p.mu.Unlock()
		behind.ServeHTTP(w, r)
	}))
	t.Cleanup(github.Close)
	push := Push{
		Branch: branch, Upstream: github.URL + "/repo.git",
		Token: func(context.Context) (secret.Value, error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.tokens++
			return writeToken, p.tokenErr
		},
		Decided: func(_ context.Context, d Decision) error {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.decisions = append(p.decisions, d)
			return p.auditErr
		},
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { push.serve(w, r, maxBytes) }))
	t.Cleanup(front.Close)
	p.url = front.URL + "/api/runs/1/git"
	return p
}

func (p *proxy) decided() []Decision {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.decisions
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (p *proxy) ask(t testing.TB, method, path string, body io.Reader, headers ...string) answer {
	request, err := http.NewRequest(method, p.url+path, body)
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (p *proxy) post(t testing.TB, body string, headers ...string) answer {
	return p.ask(t, http.MethodPost, "/git-receive-pack", strings.NewReader(body), headers...)
}

func packet(line string) string { return fmt.Sprintf("%04x%s", len(line)+4, line) }

func create(ref string) string { return zeroID + " " + someID + " " + ref }

var goodPush = packet(create(ownRef)+"\x00 report-status") + "0000PACK"

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

// echo answers a push with the bytes that it was sent.
var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", resultType)
	w.Header().Set("Set-Cookie", "session="+writeToken)
	_, _ = w.Write(body)
})

// sink counts a push's bytes.
var sink = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	n, _ := io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", resultType)
	fmt.Fprint(w, n)
})

func tryGit(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=agent", "-c", "user.email=agent@example.com"}, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := tryGit(dir, args...)
	require.NoError(t, err, out)
	return out
}

// realRemote returns a proxy for git http-backend, its repository, and a shallow
// clone that is one commit ahead.
func realRemote(t *testing.T) (p *proxy, bare, clone string) {
	root := t.TempDir()
	bare, clone = filepath.Join(root, "repo.git"), filepath.Join(root, "clone")
	git(t, root, "init", "-b", "main", "seed")
	git(t, root, "-C", "seed", "commit", "--allow-empty", "-m", "one")
	git(t, root, "-C", "seed", "commit", "--allow-empty", "-m", "two")
	git(t, root, "clone", "--bare", "seed", bare)
	git(t, bare, "config", "receive.advertisePushOptions", "true")
	git(t, root, "clone", "--depth=1", "file://"+bare, clone)
	git(t, clone, "commit", "--allow-empty", "-m", "work")

	path, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: path, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=app",
	}}
	return newProxy(t, MaxPushBytes, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != writeToken {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.TransferEncoding = nil // package cgi refuses chunks, which git's backend can take
		backend.ServeHTTP(w, r)
	})), bare, clone
}

func TestGitPushesToItsOwnBranch(t *testing.T) {
	p, bare, clone := realRemote(t)
	git(t, clone, "push", p.url, "HEAD:"+ownRef)
	head := git(t, clone, "rev-parse", "HEAD")
	assert.Equal(t, head, git(t, bare, "rev-parse", ownRef))
	assert.Equal(t, []Decision{{Allowed: true, Refs: []string{ownRef}, NewSHA: head}}, p.decided())

	// Past http.postBuffer git sends an empty request first, and then chunks.
	noise := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	require.NoError(t, os.WriteFile(filepath.Join(clone, "noise"), noise, 0o600))
	git(t, clone, "add", "noise")
	git(t, clone, "commit", "--amend", "-m", "large")
	git(t, clone, "push", "--force", p.url, "HEAD:"+ownRef)
	assert.Equal(t, git(t, clone, "rev-parse", "HEAD"), git(t, bare, "rev-parse", ownRef))
	assert.Len(t, p.decided(), 2)
}

func TestGitCanDoNothingElse(t *testing.T) {
	p, bare, clone := realRemote(t)
	git(t, bare, "branch", branch, "main")
	before := git(t, bare, "for-each-ref")
	for name, args := range map[string][]string{
		"the default branch": {"push", p.url, "HEAD:refs/heads/main"},
		"both":               {"push", p.url, "HEAD:" + ownRef, "HEAD:refs/heads/zzz"},
		"a tag":              {"push", p.url, "HEAD:refs/tags/" + branch},
		"a longer name":      {"push", p.url, "HEAD:" + ownRef + "0"},
		"a deletion":         {"push", p.url, ":" + ownRef},
		"an option":          {"push", "-o", "x", p.url, "HEAD:" + ownRef},
		"a fetch":            {"fetch", p.url},
	} {
		out, err := tryGit(clone, args...)
		require.Error(t, err, name)
		assert.Contains(t, out, "403", name)
	}
	assert.Equal(t, before, git(t, bare, "for-each-ref"))
	assert.Len(t, p.decided(), 6)
}

func TestRefusedPushesNeverLeave(t *testing.T) {
	own, other := packet(create(ownRef)+"\x00"), create("refs/heads/main")
	for name, c := range map[string]struct{ body, encoding, reason string }{
		"no body":                {"", "", "format"},
		"no flush":               {own, "", "format"},
		"short packet":           {"00ff" + create(ownRef), "", "format"},
		"signed length":          {"+" + goodPush[1:], "", "format"},
		"delimiter":              {own + "0001" + packet(other) + "0000", "", "format"},
		"second list":            {own + "0000" + packet(other) + "0000PACK", "", "format"},
		"list after a probe":     {"0000" + packet(other) + "0000PACK", "", "format"},
		"pack alone":             {"0000PACK", "", "nothing else"},
		"update in capabilities": {packet(create(ownRef)+"\x00quiet\n"+other) + "0000PACK", "", "format"},
		"second NUL":             {packet(create(ownRef)+"\x00quiet\x00"+other) + "0000PACK", "", "format"},
		"update in a shallow":    {packet("shallow "+someID+"\n"+other) + goodPush, "", "format"},
		"mixed hashes":           {packet(zeroID+" "+strings.Repeat("a", 64)+" "+ownRef) + "0000PACK", "", "format"},
		"own branch twice":       {own + goodPush, "", "nothing else"},
		"other letter case":      {packet(create("refs/heads/Sallyport/run-1")) + "0000PACK", "", "nothing else"},
		"dots":                   {packet(create(ownRef+"/../../main")) + "0000PACK", "", "nothing else"},
		"certificate":            {packet("push-cert\x00quiet") + goodPush, "", "signed"},
		"options":                {packet(create(ownRef)+"\x00push-options") + "0000PACK", "", "options"},
		"endless list":           {zipped(strings.Repeat(packet("shallow "+someID), MaxCommandBytes/40) + goodPush), "gzip", "is over"},
		"zipped":                 {zipped(packet(other) + "0000PACK"), "gzip", "nothing else"},
		"not zipped":             {goodPush, "gzip", "format"},
		"unknown encoding":       {goodPush, "br", "Content-Encoding"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProxy(t, MaxPushBytes, echo)
			got := p.post(t, c.body, "Content-Encoding", c.encoding)
			assert.Equal(t, http.StatusForbidden, got.status)
			assert.Contains(t, got.body, c.reason)
			require.Len(t, p.decided(), 1)
			assert.False(t, p.decided()[0].Allowed)
			assert.Zero(t, p.tokens)
			assert.Empty(t, p.received)
		})
	}
}

func TestARunWithoutABranchCannotPush(t *testing.T) {
	list := commandList{updates: []update{{zeroID, someID, "refs/heads/"}}}
	assert.False(t, list.decide("", nil).Allowed)
}

func TestOnlyWhatWasJudgedCrosses(t *testing.T) {
	p := newProxy(t, MaxPushBytes, echo)
	shallow := packet("shallow " + someID + "\n")
	body := shallow + packet(create(ownRef)+"\x00 report-status agent=x session-id=y novel\n") + "0000PACKdata"
	got := p.post(t, zipped(body), "Content-Encoding", "gzip",
		"Authorization", "Bearer spr_run", "Cookie", "a=b", "Git-Protocol", "version=2")

	assert.Equal(t, shallow+goodPush+"data", got.body)
	assert.Empty(t, got.header.Get("Set-Cookie"))
	sent := p.received[0]
	assert.True(t, strings.HasPrefix(sent.Get("Authorization"), "Basic "))
	for _, name := range []string{"Cookie", "Git-Protocol", "Content-Encoding"} {
		assert.Empty(t, sent.Get(name), name)
	}
}

func TestTheProbeNeedsNoToken(t *testing.T) {
	p := newProxy(t, MaxPushBytes, echo)
	assert.Equal(t, http.StatusOK, p.post(t, "0000").status)
	assert.Zero(t, p.tokens)
	assert.Empty(t, p.decided())
}

func TestFailuresStopThePush(t *testing.T) {
	unrecorded, tokenless := newProxy(t, MaxPushBytes, echo), newProxy(t, MaxPushBytes, echo)
	unrecorded.auditErr, tokenless.tokenErr = errors.New("inner detail"), errors.New("inner detail")
	for _, p := range []*proxy{unrecorded, tokenless} {
		got := p.post(t, goodPush)
		assert.Equal(t, http.StatusServiceUnavailable, got.status)
		assert.NotContains(t, got.body, "inner detail")
		assert.Empty(t, p.received)
	}
}

func TestUpstreamRefusalsAndRedirectsStayBehind(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusMovedPermanently, http.StatusUnauthorized} {
		p := newProxy(t, MaxPushBytes, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, writeToken, status)
		}))
		got := p.ask(t, http.MethodGet, "/info/refs?service=git-receive-pack", nil)
		assert.Equal(t, http.StatusBadGateway, got.status)
		assert.Contains(t, got.body, fmt.Sprint(status))
		assert.NotContains(t, got.body, writeToken)
		assert.Empty(t, got.header.Get("Location"))
		assert.Len(t, p.received, 1)
	}
}

func TestAnOversizedPushIsRefused(t *testing.T) {
	p := newProxy(t, 1<<16, sink)
	body := goodPush + strings.Repeat("x", 1<<16)
	assert.Equal(t, http.StatusRequestEntityTooLarge, p.post(t, body).status)
	assert.Zero(t, p.tokens)
	assert.Equal(t, http.StatusRequestEntityTooLarge, p.post(t, zipped(body), "Content-Encoding", "gzip").status)
}

// BenchmarkPush shows that memory does not grow with the pack.
func BenchmarkPush(b *testing.B) {
	for _, size := range []int{1 << 20, 64 << 20} {
		b.Run(fmt.Sprint(size>>20, "MiB"), func(b *testing.B) {
			p := newProxy(b, MaxPushBytes, sink)
			body := goodPush + strings.Repeat("x", size)
			runtime.GC()
			b.ReportAllocs()
			b.SetBytes(int64(size))
			for b.Loop() {
				require.Equal(b, fmt.Sprint(len(body)), p.post(b, body).body)
			}
		})
	}
}

func FuzzCommands(f *testing.F) {
	f.Add(goodPush)
	f.Add(packet("shallow "+someID) + goodPush)
	f.Fuzz(func(t *testing.T, body string) {
		list, err := readCommands(bufio.NewReader(strings.NewReader(body)))
		if !list.decide(branch, err).Allowed {
			return
		}
		again, err := readCommands(bufio.NewReader(list.encode()))
		require.NoError(t, err)
		require.Equal(t, list, again)
		require.Equal(t, []string{ownRef}, again.decide(branch, nil).Refs)
	})
}
