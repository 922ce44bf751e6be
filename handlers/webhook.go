package handlers

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-github/v66/github"
	"github.com/palantir/go-githubapp/githubapp"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"sallyport/internal/delivery"
	"sallyport/internal/events"
	"sallyport/internal/secret"
)

const (
	maxPayload   = 25 << 20 // GitHub sends nothing larger
	smallPayload = 1 << 20
	// Nobody is known until the whole body is read, so only this many large ones
	// are held at a time.
	largePayloads = 4
	storeTimeout  = 8 * time.Second // GitHub hangs up after ten
)

// Webhook returns the endpoint that GitHub posts to.
//
// It checks the signature itself, because the dispatcher would read a body of
// any size first, accept SHA-1, and know only one secret.
func (h *Handlers) Webhook() http.Handler {
	dispatcher := githubapp.NewEventDispatcher([]githubapp.EventHandler{receiver{h}}, "", githubapp.WithErrorCallback(webhookFailed))
	large := semaphore.NewWeighted(largePayloads)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > maxPayload {
			http.Error(w, "the payload is over 25 MB", http.StatusRequestEntityTooLarge)
			return
		}
		signature, err := hex.DecodeString(strings.TrimPrefix(r.Header.Get(github.SHA256SignatureHeader), "sha256="))
		if err != nil || len(signature) != sha256.Size {
			http.Error(w, "the "+github.SHA256SignatureHeader+" header is missing or malformed", http.StatusUnauthorized)
			return
		}
		var buffer *bytes.Buffer
		if r.ContentLength < 0 || r.ContentLength > smallPayload {
			if large.Acquire(r.Context(), 1) != nil {
				http.Error(w, "too many large payloads at once", http.StatusServiceUnavailable)
				return
			}
			defer large.Release(1)
			buffer = new(bytes.Buffer)
		} else {
			buffer = smallBuffers.Get().(*bytes.Buffer)
			defer smallBuffers.Put(buffer)
		}
		body, ok := h.readSigned(w, r, buffer, signature)
		if !ok {
			return
		}
		// The dispatcher is handed the verified bytes beside an empty body, which
		// spares it a second copy and a second signature check of every payload.
		log := zerolog.Ctx(r.Context()).Level(max(zerolog.Ctx(r.Context()).GetLevel(), zerolog.WarnLevel))
		verified := r.WithContext(context.WithValue(log.WithContext(r.Context()), verifiedBody{}, body))
		verified.Body, verified.Header = http.NoBody, http.Header{
			"Content-Type":      {"application/json"},
			"X-Github-Event":    r.Header["X-Github-Event"],
			"X-Github-Delivery": r.Header["X-Github-Delivery"],
		}
		dispatcher.ServeHTTP(w, verified)
	})
}

// verifiedBody is the context key of a payload whose signature is good.
type verifiedBody struct{}

// Nothing keeps a payload's bytes past its request.
var smallBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (h *Handlers) readSigned(w http.ResponseWriter, r *http.Request, body *bytes.Buffer, signature []byte) (payload []byte, ok bool) {
	body.Reset()
	body.Grow(int(min(max(r.ContentLength, 0), smallPayload)) + bytes.MinRead)
	if _, err := io.Copy(body, http.MaxBytesReader(w, r.Body, maxPayload)); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			http.Error(w, "the payload is over 25 MB", http.StatusRequestEntityTooLarge)
		} else {
			http.Error(w, "the payload could not be read", http.StatusBadRequest)
		}
		return nil, false
	}
	if !slices.ContainsFunc(h.Settings.WebhookSecrets, func(key secret.Value) bool { return hmac.Equal(sign(key, body.Bytes()), signature) }) {
		http.Error(w, "the signature is wrong: check the App's webhook secret", http.StatusUnauthorized)
		return nil, false
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "application/x-www-form-urlencoded" {
		form, _ := url.ParseQuery(body.String()) // without a payload it fails as malformed JSON
		return []byte(form.Get("payload")), true
	}
	return body.Bytes(), true
}

func sign(key secret.Value, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(key.Reveal()))
	mac.Write(body)
	return mac.Sum(nil)
}

func webhookFailed(w http.ResponseWriter, r *http.Request, err error) {
	if invalid, ok := errors.AsType[githubapp.ValidationError](err); ok {
		zerolog.Ctx(r.Context()).Warn().Err(invalid.Cause).Msg("refused a signed webhook")
		http.Error(w, invalid.Cause.Error(), http.StatusBadRequest)
		return
	}
	zerolog.Ctx(r.Context()).Error().Err(err).Msg("could not store a webhook")
	http.Error(w, "the event could not be stored; send it again", http.StatusServiceUnavailable)
}

// receiver stores the events that need work. It makes no request to GitHub.
type receiver struct{ *Handlers }

func (receiver) Handles() []string { return events.Types() }

func (r receiver) Handle(ctx context.Context, eventType, guid string, _ []byte) error {
	body, _ := ctx.Value(verifiedBody{}).([]byte)
	event, needsWork, err := events.Parse(eventType, body)
	if err != nil {
		return githubapp.ValidationError{EventType: eventType, DeliveryID: guid, Cause: err}
	}
	if !needsWork || r.isEcho(&event) || event.Kind == events.Labeled && !delivery.OwnsLabel(event.Name) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if event.ConcernsOnlyDeliveries() {
		// A delivery stores its head before it reads the evidence on it, so it
		// finds for itself whatever is dropped here.
		open, err := delivery.Open(ctx, r.DB, event.Repository.ID, event.Number, event.SHA)
		if err != nil || len(open) == 0 {
			return err
		}
	}
	return r.inbox.Put(ctx, &event, guid, body)
}

// isEcho reports whether GitHub is known to be telling us of our own doing.
func (r receiver) isEcho(e *events.Event) bool {
	self := r.self.Load()
	return (e.Kind == events.StatusPosted || e.Kind == events.Labeled) && self != nil && self.Has(e.Sender)
}
