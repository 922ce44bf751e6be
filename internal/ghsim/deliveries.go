package ghsim

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Delivery is a webhook: one still to be sent, or one attempt to send it.
type Delivery struct {
	App     *App
	GUID    string // shared by all attempts
	Event   string
	Action  string
	Payload []byte

	ID         int64 // of the attempt
	Status     int   // the receiver's answer; 0 if there was none
	Redelivery bool
	At         time.Time

	installation, repository int64
	took                     time.Duration
}

// Acknowledged reports whether the receiver answered 2xx.
func (d Delivery) Acknowledged() bool { return d.Status/100 == 2 }

// Header returns the headers of the webhook, signed with the App's present secret.
func (d Delivery) Header() http.Header {
	header := http.Header{}
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", "GitHub-Hookshot/simulated")
	header.Set("X-GitHub-Event", d.Event)
	header.Set("X-GitHub-Delivery", d.GUID)
	header.Set("X-GitHub-Hook-Installation-Target-Type", "integration")
	header.Set("X-GitHub-Hook-Installation-Target-ID", strconv.FormatInt(d.App.ID, 10))
	if secret := d.App.Config().WebhookSecret; secret != "" {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(d.Payload)
		header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	return header
}

// Send posts the webhook to the App, and records and returns that attempt. As
// on GitHub, the receiver has ten seconds, and a failure is not retried. Nothing
// leaves the machine: a URL that is not on loopback fails as if it were down.
func (d Delivery) Send() Delivery {
	s := d.App.s
	start := time.Now()
	d.Redelivery, d.Status, d.At = d.ID != 0, d.post(), s.stamp()
	d.took = time.Since(start)
	s.update(func() {
		d.ID = s.id(0)
		attempt := d
		d.App.deliveries = append(d.App.deliveries, &attempt)
	})
	return d
}

func (d Delivery) post() (status int) {
	ctx, cancel := context.WithTimeout(d.App.s.life, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.App.Config().WebhookURL, bytes.NewReader(d.Payload))
	if err != nil || !loopback(request.URL.Hostname()) {
		return 0
	}
	request.Header = d.Header()
	response, err := d.App.s.transport.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func send(deliveries []Delivery) {
	for _, d := range deliveries {
		d.Send()
	}
}

// Deliver signs and sends any payload, such as one that GitHub really sent.
func (a *App) Deliver(event string, payload []byte) Delivery {
	return Delivery{App: a, GUID: newGUID(), Event: event, Payload: payload}.Send()
}

// Deliveries returns every finished attempt to reach the App, oldest first.
func (a *App) Deliveries() []Delivery {
	return view(a.s, func() []Delivery { return copies(a.deliveries) })
}

func newGUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

type deliveryJSON struct {
	ID           int64        `json:"id"`
	GUID         string       `json:"guid"`
	DeliveredAt  time.Time    `json:"delivered_at"`
	Redelivery   bool         `json:"redelivery"`
	Duration     float64      `json:"duration"`
	Status       string       `json:"status"`
	StatusCode   int          `json:"status_code"`
	Event        string       `json:"event"`
	Action       *string      `json:"action"`
	Installation *int64       `json:"installation_id"`
	Repository   *int64       `json:"repository_id"`
	Request      *requestJSON `json:"request,omitempty"`
}

type requestJSON struct {
	Payload json.RawMessage `json:"payload"`
}

func (d *Delivery) json() deliveryJSON {
	status := fmt.Sprintf("Invalid HTTP Response: %d", d.Status)
	if d.Acknowledged() {
		status = "OK"
	} else if d.Status == 0 {
		status = "failed to connect to host"
	}
	return deliveryJSON{
		d.ID, d.GUID, d.At, d.Redelivery, d.took.Seconds(), status, d.Status, d.Event,
		orNull(d.Action), orNull(d.installation), orNull(d.repository), nil,
	}
}

// kept reports whether GitHub still has the delivery, which it does for three days.
func (d *Delivery) kept() bool { return d.App.s.Now().Sub(d.At) < 72*time.Hour }

func (a *App) deliveryIndex(id int64) (int, bool) {
	return slices.BinarySearchFunc(a.deliveries, id, func(d *Delivery, id int64) int { return cmp.Compare(d.ID, id) })
}

func listDeliveries(c *call) reply {
	end := len(c.app.deliveries)
	if cursor, err := strconv.ParseInt(c.query.Get("cursor"), 10, 64); err == nil {
		end, _ = c.app.deliveryIndex(cursor)
	}
	status, size := c.query.Get("status"), c.pageSize()
	shown := []deliveryJSON{}
	for _, d := range slices.Backward(c.app.deliveries[:end]) {
		if !d.kept() || status != "" && d.Acknowledged() != (status == "success") {
			continue
		}
		if len(shown) == size {
			return ok(shown).with("Link", c.link("next", "cursor", strconv.FormatInt(shown[size-1].ID, 10)))
		}
		shown = append(shown, d.json())
	}
	return ok(shown)
}

func (c *call) delivery() *Delivery {
	if i, found := c.app.deliveryIndex(c.number("id")); found && c.app.deliveries[i].kept() {
		return c.app.deliveries[i]
	}
	return nil
}

func getDelivery(c *call) reply {
	d := c.delivery()
	if d == nil {
		return notFound()
	}
	shown := d.json()
	if json.Valid(d.Payload) {
		shown.Request = &requestJSON{d.Payload}
	}
	return ok(shown)
}

func redeliver(c *call) reply {
	d := c.delivery()
	if d == nil {
		return notFound()
	}
	c.s.outbox.deliveries = append(c.s.outbox.deliveries, *d)
	return reply{status: http.StatusAccepted, body: struct{}{}}
}
