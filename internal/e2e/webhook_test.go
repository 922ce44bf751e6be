package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/internal/events"
	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
)

func signature(key, body string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func (s *scene) hook(event, mediaType, signature string, body io.Reader) int {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, s.URL+"/api/github/hook", body)
	require.NoError(s.t, err)
	request.Header = http.Header{"X-Github-Event": {event}, "X-Github-Delivery": {"1"}, "Content-Type": {mediaType}, "X-Hub-Signature-256": {signature}}
	response, err := stage.Client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestBadWebhooks(t *testing.T) {
	s := play(t, stage.Options{})
	pr, key := s.pull(), s.Gatekeeper.Config().WebhookSecret
	command := string(s.Hub.Capture(func() { pr.Comment(s.Maintainer, review) })[0].Payload)
	post := func(event, signature, body string) int {
		return s.hook(event, "application/json", signature, strings.NewReader(body))
	}
	for _, wrong := range []string{"", "sha256=", "sha256=zz", signature("", command), signature(key, command+" ")} {
		require.Equal(t, http.StatusUnauthorized, post("issue_comment", wrong, command))
	}
	require.Equal(t, http.StatusUnauthorized, post("issue_comment", signature("", "{"), "{"), "before any parsing")
	require.Equal(t, http.StatusBadRequest, post("issue_comment", signature(key, "{"), "{"))
	require.Equal(t, http.StatusBadRequest, post("issues", signature(key, command), command), "the unsigned header must agree with the body")

	huge := strings.Repeat(" ", 25<<20+1)
	require.Equal(t, http.StatusRequestEntityTooLarge, s.hook("issues", "application/json", signature(key, huge), io.MultiReader(strings.NewReader(huge))), "of unknown length")

	for _, event := range events.Types() {
		for _, body := range []string{`null`, `{}`, `{"action": "created", "sender": null, "issue": {"user": null, "body": null}, "comment": {"user": null, "body": null}}`} {
			require.Less(t, post(event, signature(key, body), body), 500, event+" "+body)
		}
	}
	s.noDispatch()

	form := url.Values{"payload": {command}}.Encode()
	require.Equal(t, http.StatusOK, s.hook("issue_comment", "application/x-www-form-urlencoded", signature(key, form), strings.NewReader(form)))
	s.next()
}

func TestDeletedAccountsAndHugeComments(t *testing.T) {
	s := play(t, stage.Options{})
	pr := s.pull()
	pr.AddComment(ghsim.Comment{Body: "GHOSTLY"})
	pr.Comment(s.Stranger, "@claude "+strings.Repeat("[", 262_000))
	pr.Comment(s.Maintainer, review+"\n\n"+strings.Repeat("> ", 131_000))
	digest := s.digest(s.next())
	require.NotContains(t, digest, "GHOSTLY")
	require.Contains(t, digest, "2 comment(s)")
}
