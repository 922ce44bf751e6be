package runner

import (
	"context"
	"errors"
	"time"
)

const (
	patience  = 5 * time.Minute // long enough for the service to be redeployed
	firstWait = 100 * time.Millisecond
	longWait  = 10 * time.Second
)

// transient marks an error that may be gone at the next try.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// retry repeats try while it fails in a transient way, and returns its last error.
func retry(ctx context.Context, log *console, try func() error) error {
	giveUp := time.Now().Add(patience)
	for wait := firstWait; ; wait = min(2*wait, longWait) {
		err := try()
		if !errors.As(err, &transient{}) || ctx.Err() != nil || time.Now().After(giveUp) {
			return err
		}
		log.printf("trying again in %s: %v", wait, err)
		if !sleep(ctx, wait) {
			return err
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
