package upstream

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"sallyport/gateway/internal/mcpwire"
)

// stallTimeout is how long a child may neither read its input nor answer a
// health check before it is replaced, unless someone still waits for its work.
const stallTimeout = 2 * time.Second

var errStalled = errors.New("the server's process stopped responding")

// stdioLink is the session of one child. One goroutine writes and one reads, so
// that no caller ever blocks on a pipe.
type stdioLink struct {
	*process
	secrets secrets
	changed func()

	requests chan outgoing // unbuffered: what the writer has not taken is not sent
	asides   chan []byte   // cancellations and answers, dropped when too many wait
	acked    chan struct{}

	life    context.Context // its cause says why the link ended
	end     context.CancelCauseFunc
	drained chan struct{} // closed once no more can be read

	mu      sync.Mutex
	waiting map[int64]*waiter
}

type outgoing struct {
	line   []byte
	waiter *waiter
}

// waiter is a request that has no answer yet.
type waiter struct {
	answer   chan answer
	progress chan json.RawMessage
	taken    bool // by the writer; guarded by the link's mutex
}

type answer struct {
	result json.RawMessage
	err    error
}

func newStdioLink(p *process, secrets secrets, changed func()) *stdioLink {
	l := &stdioLink{
		process: p, secrets: secrets, changed: changed,
		requests: make(chan outgoing), asides: make(chan []byte, 256), acked: make(chan struct{}, 1),
		drained: make(chan struct{}), waiting: map[int64]*waiter{},
	}
	l.life, l.end = context.WithCancelCause(context.Background())
	go l.write()
	go l.read()
	go l.supervise()
	return l
}

// supervise releases everything, whichever of the child and the link ends first.
func (l *stdioLink) supervise() {
	select {
	case <-l.exited:
		l.end(l.exit)
	case <-l.life.Done():
	}
	l.stop()
	select {
	case <-l.drained:
	case <-time.After(exitGrace): // a process that left the group holds the pipe
	}
	closeFiles(l.stdout)
}

func (l *stdioLink) ended() bool { return l.life.Err() != nil }

func (l *stdioLink) close() {
	l.end(errClosed)
	<-l.exited
	<-l.drained
}

// errPipe ends a link whose child is gone or is going.
var errPipe = errors.New("the server's process closed its input or output")

// cause waits for a child that is going, to say how it ended.
func (l *stdioLink) cause(ctx context.Context) error {
	if cause := context.Cause(l.life); !errors.Is(cause, errPipe) {
		return cause
	}
	select {
	case <-l.exited:
		return l.exit
	case <-ctx.Done():
		return errPipe
	}
}

func (l *stdioLink) send(ctx context.Context, q *request) (json.RawMessage, error) {
	w := &waiter{answer: make(chan answer, 1)}
	if q.call.Progress != nil {
		w.progress = make(chan json.RawMessage, 64)
	}
	if q.id != 0 {
		l.mu.Lock()
		l.waiting[q.id] = w
		l.mu.Unlock()
		defer l.take(q.id)
	}
	select {
	case l.requests <- outgoing{q.encode(), w}:
	case <-l.life.Done():
		return nil, notSent(fmt.Errorf("%w: %w", errStale, l.cause(ctx)))
	case <-ctx.Done():
		return nil, notSent(ctx.Err())
	}
	if q.id == 0 {
		return nil, nil
	}
	return l.await(ctx, q, w)
}

func (l *stdioLink) await(ctx context.Context, q *request, w *waiter) (json.RawMessage, error) {
	began := time.Now()
	for {
		select {
		case params := <-w.progress:
			q.call.Progress(params)
		case a := <-w.answer:
			for len(w.progress) > 0 {
				q.call.Progress(<-w.progress)
			}
			if errors.Is(a.err, errStale) {
				return nil, fmt.Errorf("%w: %w", a.err, l.cause(ctx))
			}
			return a.result, a.err
		case <-l.drained:
			if len(w.answer) == 0 {
				return nil, l.cause(ctx)
			}
		case <-ctx.Done():
			l.take(q.id)
			if notice, ok := q.cancellation(); ok {
				l.aside(notice.encode())
			}
			healthCheck := !q.opening && (q.method == mcpwire.Ping || q.method == mcpwire.Discover)
			if healthCheck && time.Since(began) >= stallTimeout {
				l.endIfIdle()
			}
			return nil, ctx.Err()
		}
	}
}

// take removes a waiter, so that it is answered at most once.
func (l *stdioLink) take(id int64) *waiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.waiting[id]
	delete(l.waiting, id)
	return w
}

// endIfIdle gives up on the child, unless it may be busy for someone who waits.
func (l *stdioLink) endIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.waiting {
		if w.taken {
			return
		}
	}
	l.end(errStalled)
}

func (l *stdioLink) aside(line []byte) {
	select {
	case l.asides <- line:
	default:
	}
}

func (l *stdioLink) listen(q *request, ready func()) {
	if !q.modern() {
		return // an older server announces changes unasked
	}
	l.aside(q.encode())
	select {
	case <-l.acked:
		ready()
	case <-l.life.Done():
	}
}

func (l *stdioLink) write() {
	for {
		select {
		case line := <-l.asides:
			l.writeLine(line)
		case out := <-l.requests:
			l.mu.Lock()
			out.waiter.taken = true
			l.mu.Unlock()
			if l.ended() || !l.writeLine(out.line) {
				select {
				case out.waiter.answer <- answer{err: notSent(errStale)}:
				default:
				}
			}
		case <-l.life.Done():
			return
		}
	}
}

// writeLine reports whether the child may have the whole message.
func (l *stdioLink) writeLine(line []byte) bool {
	mcpwire.Flatten(line)
	line = append(line, '\n')
	for rest := line; ; {
		_ = l.stdin.SetWriteDeadline(time.Now().Add(stallTimeout)) // where pipes have none, health checks find a stall
		n, err := l.stdin.Write(rest)
		rest = rest[n:]
		switch {
		case err == nil:
			return true
		case !errors.Is(err, os.ErrDeadlineExceeded):
			l.end(errPipe)
			return len(rest) <= len("\n")
		case n == 0:
			l.endIfIdle()
		}
	}
}

func (l *stdioLink) read() {
	defer close(l.drained)
	lines := bufio.NewReaderSize(l.stdout, 64<<10)
	for {
		line, err := readLine(lines)
		if long, ok := errors.AsType[*longLine](err); ok {
			if long.id == 0 {
				l.end(errMessageTooLarge) // there is no telling whose it was
				return
			}
			l.deliver(long.id, answer{err: errMessageTooLarge})
			continue
		}
		l.receive(line)
		if err != nil {
			l.end(errPipe)
			return
		}
	}
}

func (l *stdioLink) deliver(id int64, a answer) {
	if w := l.take(id); w != nil {
		select {
		case w.answer <- a:
		default:
		}
	}
}

func (l *stdioLink) receive(line []byte) {
	switch m, err := mcpwire.Parse(line); {
	case err != nil: // many servers print banners and logs here
	case m.Method == "":
		result, err := outcome(m, l.secrets)
		l.deliver(number(m.ID), answer{result, err})
	case m.IsRequest():
		if len(m.ID) <= maxIDBytes {
			l.aside(answerServer(m))
		}
	case m.Method == mcpwire.ToolsChanged:
		l.changed()
	case m.Method == mcpwire.Listening && len(l.acked) == 0:
		l.acked <- struct{}{}
	case m.Method == mcpwire.Progress && len(line) <= maxProgressBytes:
		l.mu.Lock()
		w := l.waiting[progressOf(m)]
		l.mu.Unlock()
		if w != nil && len(w.progress) < cap(w.progress) {
			w.progress <- m.Params
		}
	}
}

// Limits on what may queue up for a slow reader.
const (
	maxIDBytes       = 1 << 10
	maxProgressBytes = 64 << 10
)
