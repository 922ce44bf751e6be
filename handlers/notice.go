package handlers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sallyport/internal/runs"
	"sallyport/trust"
)

// notice tells the operator's bot of a run. It holds no user's text.
type notice struct {
	Run          string     `json:"run"`
	Role         trust.Role `json:"role"`
	Repository   string     `json:"repository"`
	RepositoryID int64      `json:"repositoryId"`
	Number       int        `json:"number"`
	URL          string     `json:"url"`
	ClaimToken   string     `json:"claimToken"`
	ExpiresAt    time.Time  `json:"expiresAt"`
}

var noticeClient = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (h *Handlers) notify(ctx context.Context, run *runs.Run) error {
	bot := h.Settings.Bot
	body, err := json.Marshal(notice{
		Run: run.ID, Role: run.Role, Repository: run.Repository.String(), RepositoryID: run.Repository.ID, Number: run.Number,
		URL: h.PublicURL, ClaimToken: runs.ClaimToken(bot.Secret, run.ID).Reveal(), ExpiresAt: run.Deadline,
	})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, bot.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Sallyport-Signature-256", fmt.Sprintf("sha256=%x", sign(bot.Secret, body)))
	response, err := noticeClient.Do(request)
	if err != nil {
		return fmt.Errorf("sending the notice: %w", errors.Unwrap(err)) // without the URL, which may hold a key
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return noticeRefused(response.StatusCode)
	}
	return nil
}

// noticeRefused is the HTTP status with which the bot answered.
type noticeRefused int

func (n noticeRefused) Error() string { return fmt.Sprintf("HTTP %d", int(n)) }
