package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"sallyport/gateway/internal/mcpwire"
)

const (
	// connectTimeout leaves time for a command that downloads its server first.
	connectTimeout = time.Minute
	// probeTimeout is the wait for an older server that ignores server/discover.
	probeTimeout = 3 * time.Second
	// listenTimeout is the wait for a server that is slow to open its event stream.
	listenTimeout = time.Second
)

// greeting is what a server says about itself.
type greeting struct {
	version      mcpwire.Version
	capabilities json.RawMessage
}

// connect runs apart from the callers that wait for it, so that one who gives
// up does not fail the others.
func (c *Client) connect(s, previous *session) {
	defer close(s.done)
	if previous != nil && previous.err == nil {
		previous.link.close()
	}
	ctx, cancel := context.WithTimeout(c.life, connectTimeout)
	defer cancel()
	l, hello, err := c.open(ctx, c.negotiate)
	if errors.Is(err, errDiedOfProbe) {
		l, hello, err = c.open(ctx, c.initialize)
	}
	if _, refused := errors.AsType[*RPCError](err); refused {
		err = errors.New(err.Error()) // callers must not take it for the answer to their own request
	}
	if err != nil {
		s.err = fmt.Errorf("connecting: %w", err)
		return
	}
	s.link, s.version = l, hello.version
	if c.changes != nil && string(mcpwire.Member(mcpwire.Member(hello.capabilities, "tools"), "listChanged")) == "true" {
		c.subscribe(s)
	}
}

func (c *Client) open(ctx context.Context, greet func(context.Context, link) (greeting, error)) (link, greeting, error) {
	l, err := c.dialer.dial(ctx)
	if err != nil {
		return nil, greeting{}, err
	}
	hello, err := greet(ctx, l)
	if err != nil {
		l.close()
		return nil, greeting{}, err
	}
	return l, hello, nil
}

// errDiedOfProbe is for the servers that exit unless initialize comes first.
var errDiedOfProbe = errors.New("the server exited when asked for its protocol versions")

// negotiate prefers the modern revision, and falls back to the handshake.
func (c *Client) negotiate(ctx context.Context, l link) (greeting, error) {
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	hello, err := c.discover(probe, l)
	if err == nil {
		return hello, nil
	}
	if _, exited := errors.AsType[*exitError](err); exited {
		return greeting{}, errDiedOfProbe
	}
	unanswered := probe.Err() != nil
	hello, err = c.initialize(ctx, l)
	if _, exited := errors.AsType[*exitError](err); exited && unanswered {
		return greeting{}, errDiedOfProbe
	}
	if err != nil && unanswered {
		// It may be a modern server that was slow to start.
		if hello, again := c.discover(ctx, l); again == nil {
			return hello, nil
		}
	}
	return hello, err
}

func (c *Client) discover(ctx context.Context, l link) (greeting, error) {
	result, err := l.send(ctx, &request{id: c.lastID.Add(1), version: mcpwire.Modern, method: mcpwire.Discover, opening: true})
	if err != nil {
		return greeting{}, err
	}
	var versions []mcpwire.Version
	if json.Unmarshal(mcpwire.Member(result, "supportedVersions"), &versions) != nil || !slices.Contains(versions, mcpwire.Modern) {
		return greeting{}, fmt.Errorf("the server does not speak %s", mcpwire.Modern)
	}
	return greeting{mcpwire.Modern, mcpwire.Member(result, "capabilities")}, nil
}

func (c *Client) initialize(ctx context.Context, l link) (greeting, error) {
	result, err := l.send(ctx, &request{
		id:      c.lastID.Add(1),
		method:  mcpwire.Initialize,
		opening: true,
		members: fmt.Sprintf(`"protocolVersion":%q,"capabilities":{},"clientInfo":%s`, mcpwire.LastHandshake, clientInfo),
	})
	if err != nil {
		return greeting{}, err
	}
	chosen, _ := mcpwire.Text(mcpwire.Member(result, "protocolVersion"))
	hello := greeting{mcpwire.Version(chosen), mcpwire.Member(result, "capabilities")}
	if !hello.version.HasHandshake() {
		return greeting{}, fmt.Errorf("the server chose the unknown protocol version %.32q", c.secrets.scrub(chosen))
	}
	_, err = l.send(ctx, &request{version: hello.version, method: mcpwire.Initialized, opening: true})
	return hello, err
}

// subscribe waits until the server listens, so that no change can fall between
// the first list and the first notification.
func (c *Client) subscribe(s *session) {
	q := &request{id: c.lastID.Add(1), version: s.version, method: mcpwire.Listen, members: `"notifications":{"toolsListChanged":true}`}
	waiting, stop := context.WithCancel(c.life)
	defer stop()
	c.work.Go(func() {
		defer stop()
		s.link.listen(q, stop)
	})
	sleep(waiting, listenTimeout)
}
