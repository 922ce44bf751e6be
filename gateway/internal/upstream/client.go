package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sallyport/gateway/internal/mcpwire"
)

// link carries the messages of one session.
type link interface {
	// send returns the result of a request, or nothing for a notification.
	send(ctx context.Context, q *request) (json.RawMessage, error)
	// listen hears of changed tools until the link ends. It calls ready once no
	// change can be missed, or none will be announced.
	listen(q *request, ready func())
	// ended reports whether a new link is needed.
	ended() bool
	// close ends the link, and returns once its resources are released.
	close()
}

// dialer makes the links to one server.
type dialer interface {
	dial(ctx context.Context) (link, error)
	close()
}

// session is one attempt to connect, shared by all callers. Its other fields
// may be read once done is closed.
type session struct {
	done    chan struct{}
	link    link
	version mcpwire.Version
	err     error
}

func (s *session) spent() bool {
	select {
	case <-s.done:
		return s.err != nil || s.link.ended()
	default:
		return false
	}
}

// Client is a connection to one server. It is safe for concurrent use. Every
// method returns when its context ends, so give each a deadline.
type Client struct {
	dialer  dialer
	secrets secrets
	changes chan struct{} // nil if nobody listens
	lastID  atomic.Int64

	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu      sync.Mutex
	current *session
}

// New returns a client that connects when it is first used, and again whenever
// its session is lost. The caller must Close it.
func New(config Config) *Client {
	c := &Client{secrets: secretsOf(config)}
	c.life, c.end = context.WithCancel(context.Background())
	if config.OnListChanged != nil {
		c.changes = make(chan struct{}, 1)
		go c.announce(config.OnListChanged)
	}
	if config.Command != "" {
		c.dialer = &launcher{config: config, secrets: c.secrets, changed: c.changed}
	} else {
		c.dialer = newEndpoint(c.life, config, c.secrets, c.changed)
	}
	return c
}

// Close fails the calls in flight and ends the session. A child and its process
// group are gone when it returns.
func (c *Client) Close() error {
	c.mu.Lock()
	c.end()
	last := c.current
	c.mu.Unlock()
	if last != nil {
		if <-last.done; last.err == nil {
			last.link.close()
		}
	}
	c.work.Wait()
	c.dialer.close()
	return nil
}

func (c *Client) changed() {
	select {
	case c.changes <- struct{}{}:
	default:
	}
}

func (c *Client) announce(onListChanged func()) {
	for {
		select {
		case <-c.changes:
			onListChanged()
		case <-c.life.Done():
			return
		}
		// A server that announces without end must not keep the gateway refreshing.
		sleep(c.life, 250*time.Millisecond)
	}
}

// do sends a request, and once more if the first certainly had no effect.
func (c *Client) do(ctx context.Context, q request) (json.RawMessage, error) {
	result, err := c.attempt(ctx, q)
	if errors.Is(err, errStale) || q.method != mcpwire.CallTool && errors.Is(err, errBroken) {
		return c.attempt(ctx, q)
	}
	return result, err
}

func (c *Client) attempt(ctx context.Context, q request) (json.RawMessage, error) {
	s, err := c.session(ctx, q.method == mcpwire.ListTools && q.members == "")
	if err != nil {
		return nil, notSent(err)
	}
	if q.method == mcpwire.Ping && s.version == mcpwire.Modern {
		q.method = mcpwire.Discover
	}
	q.id, q.version = c.lastID.Add(1), s.version
	return s.link.send(ctx, &q)
}

// session returns the shared session, after connecting if need be. A server that
// was out of sight may have changed its tools, which is announced unless the
// caller is about to list them anyway.
func (c *Client) session(ctx context.Context, listing bool) (*session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	if c.life.Err() != nil {
		c.mu.Unlock()
		return nil, errClosed
	}
	if c.current == nil || c.current.spent() {
		previous, next := c.current, &session{done: make(chan struct{})}
		c.current = next
		c.work.Go(func() {
			if c.connect(next, previous); next.err == nil && !listing {
				c.changed()
			}
		})
	}
	s := c.current
	c.mu.Unlock()
	select {
	case <-s.done:
		return s, s.err
	case <-ctx.Done():
		return nil, fmt.Errorf("connecting: %w", ctx.Err())
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// backoff is the pause after so many failures in a row.
func backoff(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(50*time.Millisecond<<min(failures, 10), 30*time.Second)
}
