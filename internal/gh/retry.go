package gh

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
)

const (
	maxAttempts  = 3
	maxThrottles = 5
	firstBackoff = 100 * time.Millisecond
)

type repeatableKey struct{}

// repeatable marks a POST that does no more when it takes effect twice.
func repeatable(ctx context.Context) context.Context {
	return context.WithValue(ctx, repeatableKey{}, true)
}

// outcome is the end of one attempt.
type outcome struct {
	answer
	err      error // nil for a 2xx or a 3xx
	unsent   bool  // the request certainly took no effect
	rejected bool  // GitHub did not accept the token
}

// send makes attempts until one settles the request. A POST is sent again only
// if it certainly took no effect, or is marked as repeatable.
func (t *transport) send(req *http.Request, route string) (answer, error) {
	ctx := req.Context()
	patience, points := t.patience, writePoints
	if ctx.Value(patientKey{}) != nil {
		patience = max(patience, longWait)
	}
	if req.Method == http.MethodGet {
		points = 1
	}
	idempotent := req.Method != http.MethodPost || ctx.Value(repeatableKey{}) != nil
	mayRenew := t.credential.renewable

	for failures, throttles := 0, 0; ; {
		if err := t.limits.enter(ctx, route, points, &patience); err != nil {
			return answer{}, err
		}
		o := t.attempt(req)
		until, isThrottled := t.limits.obey(o.answer) // before the slot passes to another request
		t.limits.leave()

		switch {
		case o.err == nil:
			return o.answer, nil
		case isThrottled:
			if throttles++; throttles == maxThrottles {
				return o.answer, &ThrottledError{until}
			}
		case o.rejected && mayRenew:
			mayRenew = false
		default:
			if failures++; failures == maxAttempts || !o.transient() || !idempotent && !o.unsent {
				return o.answer, o.err
			}
			backoff := firstBackoff << (failures - 1)
			if err := sleep(ctx, backoff+rand.N(backoff/2)); err != nil {
				return answer{}, err
			}
		}
	}
}

func (o outcome) transient() bool {
	return !Permanent(o.err) && o.status != http.StatusUnauthorized
}

// attempt sends the request once. Its time limit includes getting a token.
func (t *transport) attempt(req *http.Request) outcome {
	signer, generation, err := t.credential.current()
	if err != nil {
		return outcome{err: err, unsent: true}
	}
	ctx, cancel := context.WithTimeout(req.Context(), t.timeout)
	defer cancel()
	req = req.Clone(ctx)
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return outcome{err: err, unsent: true}
		}
	}
	resp, err := signer.RoundTrip(req)
	if err != nil {
		return failed(err)
	}
	defer resp.Body.Close()

	o := outcome{answer: answerOf(resp)}
	t.limits.note(o.header)
	switch {
	case o.status >= http.StatusBadRequest:
		o.err = &statusError{status: o.status, message: messageOf(o.answer)}
		if o.rejected = o.status == http.StatusUnauthorized; o.rejected {
			t.credential.discard(generation)
		}
	case o.status == http.StatusOK && req.Method == http.MethodGet && !json.Valid(o.body):
		o.err = errMalformed // cached under its ETag, it would be confirmed for ever
	}
	return o
}

// failed describes an attempt that got no answer of its own.
func failed(err error) outcome {
	mint, minting := errors.AsType[*ghinstallation.HTTPError](err)
	if minting && mint.Response != nil {
		a := answerOf(mint.Response)
		return outcome{answer: a, err: &statusError{status: a.status, message: messageOf(a), minting: true}, unsent: true}
	}
	network, ok := errors.AsType[*net.OpError](err)
	return outcome{err: err, unsent: minting || ok && network.Op == "dial"}
}
