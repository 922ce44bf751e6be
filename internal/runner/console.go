package runner

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"sallyport/internal/secret"
)

// maxMessageBytes bounds one line of the log, and so a failure's reason.
const maxMessageBytes = 1000

// console is the run's log. In Actions a line of it can be a command to the
// job, so it decides who may write such lines.
type console struct {
	actions bool

	mu             sync.Mutex
	stdout, stderr io.Writer
	secrets        []string
	resume         string // while commands are stopped, the word that resumes them
}

func newConsole(o Options, env environment) *console {
	c := &console{
		actions: env.get("GITHUB_ACTIONS") == "true", secrets: env.credentials(),
		stdout: cmp.Or(o.Stdout, io.Discard), stderr: cmp.Or(o.Stderr, io.Discard),
	}
	if c.actions {
		// Actions reads the two streams in no fixed order, so stopping commands
		// on one would not cover the other.
		c.stderr = c.stdout
	}
	return c
}

func (c *console) printf(format string, args ...any) {
	fmt.Fprintln(c.writer(c.stderr), "sallyport:", c.safe(fmt.Sprintf(format, args...)))
}

// safe turns text that may quote git or the agent into one bounded line with no
// credential and no command in it.
func (c *console) safe(text string) string {
	c.mu.Lock()
	for _, value := range c.secrets {
		text = strings.ReplaceAll(text, value, secret.Placeholder)
	}
	c.mu.Unlock()
	words := strings.FieldsFunc(secret.Redact(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	text = strings.ReplaceAll(strings.Join(words, " "), "##[", "## [") // this older form counts anywhere in a line
	if len(text) > maxMessageBytes {
		text = text[:maxMessageBytes-len("…")] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// mask keeps a credential out of our messages, and in Actions out of the whole log.
func (c *console) mask(value string) {
	if value == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	forms := []string{value, basicCredential(value)}
	c.secrets = append(c.secrets, forms...)
	if !c.actions {
		return
	}
	if c.resume != "" {
		c.resumeCommands()
		defer c.stopCommands()
	}
	for _, form := range forms {
		fmt.Fprintf(c.stdout, "::add-mask::%s\n", form)
	}
}

// untrusted runs f while nothing in the log counts as a command.
func (c *console) untrusted(f func(stdout, stderr io.Writer)) {
	if c.actions {
		c.locked(c.stopCommands)
		defer c.locked(c.resumeCommands)
	}
	f(c.writer(c.stdout), c.writer(c.stderr))
}

func (c *console) stopCommands() {
	c.resume = rand.Text()
	fmt.Fprintf(c.stdout, "::stop-commands::%s\n", c.resume)
}

// resumeCommands starts a new line, since the agent may have left one open.
func (c *console) resumeCommands() {
	fmt.Fprintf(c.stdout, "\n::%s::\n", c.resume)
	c.resume = ""
}

func (c *console) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *console) writer(w io.Writer) io.Writer { return lockedWriter{&c.mu, w} }

type lockedWriter struct {
	mu *sync.Mutex
	w  io.Writer
}

func (l lockedWriter) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(data)
}
