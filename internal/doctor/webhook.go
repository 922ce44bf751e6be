package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"sallyport/internal/gh"
	"sallyport/internal/setup"
)

// How far back deliveries are read.
const (
	deliveryWindow = 24 * time.Hour
	maxDeliveries  = 1000
)

func (e *examination) checkWebhook(ctx context.Context, a *app) []Finding {
	hook, err := a.client.Webhook(ctx)
	if err != nil && !errors.Is(err, gh.ErrNotFound) {
		return []Finding{unanswered("where GitHub sends it", err)}
	}
	return judgeWebhook(hook, e.settings.PublicURL, a.page)
}

// judgeWebhook does not show GitHub's URL, which may hold a password.
func judgeWebhook(hook gh.Webhook, publicURL, page string) []Finding {
	if publicURL == "" {
		return []Finding{unknown("whether it leads to the service", "Set SALLYPORT_PUBLIC_URL.")}
	}
	want := publicURL + setup.WebhookPath
	var problems []Finding
	if !strings.EqualFold(hook.URL, want) {
		problems = append(problems, failed("GitHub does not send it to "+want, "Make the webhook active, with that URL, at "+page))
	}
	if !hook.Signed {
		problems = append(problems, failed("it has no secret, so the service refuses every event", "Enter GITHUB_APP_WEBHOOK_SECRET at "+page))
	}
	if hook.URL != "" && !hook.VerifiesTLS {
		problems = append(problems, failed("GitHub does not verify the service's certificate", "Enable SSL verification at "+page))
	}
	return orFine(problems, "GitHub signs it and sends it to "+want)
}

func checkDeliveries(ctx context.Context, a *app) Finding {
	var recent []gh.Delivery
	for delivery, err := range a.client.Deliveries(ctx) {
		if err != nil {
			return unanswered("whether GitHub's webhooks arrive", err)
		}
		if len(recent) == maxDeliveries || time.Since(delivery.DeliveredAt) > deliveryWindow {
			break
		}
		recent = append(recent, delivery)
	}
	return judgeDeliveries(recent, a.page+"/advanced")
}

// judgeDeliveries takes attempts, newest first. An event counts as missed if
// the service has a use for it and no attempt at it succeeded. That leaves out
// the ping that GitHub sends during setup, before there is a service.
func judgeDeliveries(attempts []gh.Delivery, page string) Finding {
	if len(attempts) == 0 {
		return warning("GitHub has sent nothing for a day, so nothing shows that it can reach the service", "Comment on any issue, and run doctor again.")
	}
	accepted := func(d gh.Delivery) bool { return d.StatusCode/100 == 2 }
	settled := map[string]bool{}
	for _, attempt := range attempts {
		settled[attempt.GUID] = settled[attempt.GUID] || accepted(attempt)
	}
	var missed []gh.Delivery
	for _, attempt := range attempts {
		if !settled[attempt.GUID] && slices.Contains(setup.Gatekeeper.Events(), attempt.Event) {
			missed, settled[attempt.GUID] = append(missed, attempt), true
		}
	}

	latest := attempts[0]
	switch {
	case accepted(latest) && missed == nil:
		return fine(fmt.Sprintf("no event was missed in the last %d deliveries", len(attempts)))
	case missed == nil:
		return warning(fmt.Sprintf("no event was missed, but the latest delivery (%s) got %s", latest.Event, answerTo(latest)),
			remedy(latest)+" Then redeliver it at "+page)
	}
	detail := fmt.Sprintf("%d of %d recent events did not arrive; the last, at %s, got %s",
		len(missed), len(settled), missed[0].DeliveredAt.UTC().Format(time.RFC3339), answerTo(missed[0]))
	recovery := "A running service asks for them again by itself; you can also redeliver them at " + page
	if accepted(latest) {
		return warning(detail+". The latest delivery did arrive", recovery)
	}
	return failed(detail, remedy(missed[0])+" "+recovery)
}

func answerTo(d gh.Delivery) string {
	if d.StatusCode == 0 {
		return "no answer"
	}
	return fmt.Sprintf("HTTP %d", d.StatusCode)
}

func remedy(d gh.Delivery) string {
	switch d.StatusCode {
	case http.StatusUnauthorized:
		return "Make the App's webhook secret the same as GITHUB_APP_WEBHOOK_SECRET."
	case http.StatusBadRequest, http.StatusInternalServerError, http.StatusServiceUnavailable:
		return "Read the service's log."
	}
	return "See that the service is running, and that GitHub can reach the public URL."
}
