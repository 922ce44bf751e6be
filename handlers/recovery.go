package handlers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/events"
	"sallyport/internal/gh"
	"sallyport/internal/store"
)

const (
	recoveryInterval = 2 * time.Minute
	recoveryWindow   = 72 * time.Hour // GitHub keeps deliveries no longer
	// A delivery is listed only once it is over, and clocks differ.
	recoveryOverlap = 5 * time.Minute
	// These requests share the App's own rate limit with the minting of tokens.
	redeliveriesPerTurn = 100
	redeliveryAsks      = 5

	recovered store.Mark = "deliveries recovered" // nothing before it needs another look
)

// recoveryJob has GitHub send again what it failed to deliver, since it never
// retries by itself. An old command then gets a reason instead of a run.
type recoveryJob struct{}

func (recoveryJob) Kind() string { return "recover_deliveries" }

func (h *Handlers) recoverDeliveries(ctx context.Context, _ recoveryJob, _ int) error {
	mark, err := h.DB.Mark(ctx, recovered)
	if err != nil {
		return err
	}
	now := time.Now()
	var attempts []gh.Delivery
	for attempt, err := range h.Gatekeeper.Deliveries(ctx) {
		if err != nil {
			return fmt.Errorf("listing deliveries: %w", err)
		}
		if attempt.DeliveredAt.Before(mark.Add(-recoveryOverlap)) || now.Sub(attempt.DeliveredAt) > recoveryWindow {
			break
		}
		attempts = append(attempts, attempt)
	}
	settled, budget := now, redeliveriesPerTurn
	for _, first := range missed(attempts) {
		known, err := events.GetMissed(ctx, h.DB, first.GUID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if known.Asks >= redeliveryAsks {
			continue
		}
		if first.DeliveredAt.Before(settled) {
			settled = first.DeliveredAt
		}
		if budget == 0 || now.Sub(known.AskedAt.Time) < time.Minute<<known.Asks/2 {
			continue
		}
		budget--
		if err := h.redeliver(ctx, first); err != nil {
			return err
		}
	}
	return h.DB.SetMark(ctx, recovered, store.At(settled))
}

// missed takes attempts, newest first, and returns the first attempt at each
// event that we never took in. What people said comes before the noise of
// checks, and otherwise the oldest is first.
func missed(attempts []gh.Delivery) []gh.Delivery {
	seen := map[string]bool{}
	for _, a := range attempts {
		final := a.StatusCode/100 == 2 || a.StatusCode == http.StatusBadRequest || a.StatusCode == http.StatusRequestEntityTooLarge
		seen[a.GUID] = seen[a.GUID] || final
	}
	var said, noise []gh.Delivery
	for _, a := range slices.Backward(attempts) {
		switch {
		case seen[a.GUID] || !slices.Contains(events.Types(), a.Event):
		case a.Event == "check_run" || a.Event == "check_suite" || a.Event == "status":
			noise = append(noise, a)
		default:
			said = append(said, a)
		}
		seen[a.GUID] = true
	}
	return append(said, noise...)
}

func (h *Handlers) redeliver(ctx context.Context, first gh.Delivery) error {
	if err := events.NoteMissed(ctx, h.DB, first.GUID, store.At(first.DeliveredAt)); err != nil {
		return err
	}
	entry := audit.Entry{
		CompanyID: fmt.Sprint(first.InstallationID), RepositoryID: first.RepositoryID,
		Action: actionRedeliver, Outcome: audit.Noted, Actor: ourselves, Subject: first.GUID,
		Reason: fmt.Sprintf("asked again for the %s event of %s", first.Event, first.DeliveredAt.UTC().Format(time.RFC3339)),
	}
	if err := h.Gatekeeper.Redeliver(ctx, first.ID); gh.Permanent(err) {
		entry.Outcome, entry.Reason = audit.Failed, entry.Reason+", and GitHub refused ("+gh.Reason(err)+")"
	} else if err != nil {
		return fmt.Errorf("asking for a redelivery: %w", err)
	}
	return h.DB.Write(ctx, func(ctx context.Context, tx *store.Tx) error { return audit.Append(ctx, tx, entry) })
}
