package gh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

// ErrNotFound matches GitHub's 404 and 410 for the thing that was asked for.
// It never matches a failure to get a token.
var ErrNotFound = errors.New("not found")

// ThrottledError means that a rate limit holds requests back for longer than
// the caller may wait. The request took no effect.
type ThrottledError struct{ Until time.Time }

func (e *ThrottledError) Error() string {
	return "rate limited until " + e.Until.UTC().Format(time.RFC3339)
}

// statusError is an answer from GitHub that is neither a success nor throttling.
type statusError struct {
	status  int
	message string
	minting bool // it answered the request for a token; the request itself was never sent
}

func (e *statusError) reason() string {
	if e.minting {
		return fmt.Sprintf("no installation token: HTTP %d", e.status)
	}
	return fmt.Sprintf("HTTP %d", e.status)
}

func (e *statusError) Error() string {
	if e.message == "" {
		return e.reason()
	}
	return e.reason() + ": " + e.message
}

func (e *statusError) Is(target error) bool {
	return target == ErrNotFound && !e.minting && (e.status == http.StatusNotFound || e.status == http.StatusGone)
}

// fault is a failure that this package found itself. Its text is fixed, so it
// can serve as a public reason.
type fault struct {
	reason    string
	permanent bool
}

func (f *fault) Error() string { return f.reason }

var (
	errMalformed = &fault{"malformed answer", false}
	errUnsettled = &fault{"the list kept changing while it was read", false}
	errTooLarge  = &fault{"answer too large", true}
	errMoved     = &fault{"moved elsewhere", true}
	errBadName   = &fault{"invalid name", true}
	errNotAFile  = &fault{"not a regular file of at most 1 MB", true}
	errScope     = &fault{"the token's scope is not the one asked for", true}
)

// StatusOf returns the HTTP status with which GitHub refused the request, or 0
// if err is anything else.
func StatusOf(err error) int {
	if refused, ok := errors.AsType[*statusError](err); ok && !refused.minting {
		return refused.status
	}
	return 0
}

// Permanent reports whether sending the same request later cannot help. A 401
// is not permanent: an operator can mend the key or the clock.
func Permanent(err error) bool {
	if refused, ok := errors.AsType[*statusError](err); ok {
		return refused.status/100 == 4 && refused.status != http.StatusUnauthorized && refused.status != http.StatusRequestTimeout
	}
	own, ok := errors.AsType[*fault](err)
	return ok && own.permanent
}

// Reason names the kind of failure in a few fixed words that may be shown in
// public. It never holds the text of an error or of an answer.
func Reason(err error) string {
	if _, ok := errors.AsType[*ThrottledError](err); ok {
		return "rate limited"
	}
	if refused, ok := errors.AsType[*statusError](err); ok {
		return refused.reason()
	}
	if own, ok := errors.AsType[*fault](err); ok {
		return own.reason
	}
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), isNetwork && network.Timeout():
		return "timeout"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case isNetwork:
		return "network error"
	}
	return "internal error"
}

// refusedWith reports whether GitHub found the request invalid, in words that
// include phrase.
func refusedWith(err error, phrase string) bool {
	refused, ok := errors.AsType[*statusError](err)
	return ok && Permanent(err) && strings.Contains(refused.message, phrase)
}
