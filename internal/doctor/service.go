package doctor

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v66/github"

	"sallyport/config"
	"sallyport/internal/secret"
	"sallyport/internal/setup"
)

// Like GitHub, it follows no redirect and waits ten seconds.
var serviceClient = &http.Client{
	Timeout:       patience,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// reply is what came back from the public URL.
type reply struct {
	status int
	html   bool
	err    error
}

// checkService asks the public URL whether it is ready, and then whether it
// takes a webhook that is signed as GitHub would sign it.
func checkService(ctx context.Context, s config.Settings) Finding {
	switch {
	case s.PublicURL == "" && s.GitHub == nil:
		return warning("not set, so the service was not contacted", "Set SALLYPORT_PUBLIC_URL to the address that agents use.")
	case s.PublicURL == "":
		return failed("not set, so workflows cannot claim their runs", "Set SALLYPORT_PUBLIC_URL to the https:// address at which GitHub reaches the service.")
	case s.GitHub != nil:
		if err := setup.CheckPublicURL(s.PublicURL, s.GitHub.WebURL); err != nil {
			return failed(err.Error(), "Change SALLYPORT_PUBLIC_URL, the App's webhook and callback URLs, and the workflows.")
		}
	}
	ready := judgeReply(s.PublicURL+"/readyz", ask(ctx, http.MethodGet, s.PublicURL+"/readyz", "", http.Header{}))
	if ready.State != Fine || s.GitHub == nil {
		return ready
	}
	answer := ping(ctx, s.PublicURL+setup.WebhookPath, s.GitHub.WebhookSecrets[0])
	if answer.status == http.StatusUnauthorized {
		return failed("the service refuses a webhook signed with GITHUB_APP_WEBHOOK_SECRET",
			"Restart it with these settings. A proxy must pass "+setup.WebhookPath+" on unchanged, with no sign-in.")
	}
	if hook := judgeReply(s.PublicURL+setup.WebhookPath, answer); hook.State != Fine {
		return hook
	}
	return fine(s.PublicURL + " is ready, and takes a signed webhook")
}

func ping(ctx context.Context, url string, key secret.Value) reply {
	const body = `{"zen":"sallyport doctor"}`
	mac := hmac.New(sha256.New, []byte(key.Reveal()))
	mac.Write([]byte(body))
	header := http.Header{}
	header.Set("Content-Type", "application/json")
	header.Set(github.EventTypeHeader, "ping")
	header.Set(github.DeliveryIDHeader, "doctor")
	header.Set(github.SHA256SignatureHeader, fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	return ask(ctx, http.MethodPost, url, body, header)
}

func ask(ctx context.Context, method, url, body string, header http.Header) reply {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return reply{err: err}
	}
	request.Header = header
	response, err := serviceClient.Do(request)
	if err != nil {
		return reply{err: errors.Unwrap(err)} // without the URL
	}
	defer response.Body.Close()
	return reply{status: response.StatusCode, html: strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")}
}

func judgeReply(url string, r reply) Finding {
	const route = "Start `sallyport serve`, and have the proxy or tunnel pass the public URL on to SALLYPORT_LISTEN."
	switch {
	case timedOut(r.err):
		return unknown("whether "+url+" answers (timeout)", "A firewall may admit GitHub and not this machine: see the deliveries below.")
	case r.err != nil:
		return failed(fmt.Sprintf("%s does not answer: %v", url, r.err), route)
	case r.status/100 == 3:
		return failed(url+" redirects, and GitHub follows no redirect", "Set SALLYPORT_PUBLIC_URL to the final address, with no sign-in before it.")
	case r.status/100 != 2:
		return failed(fmt.Sprintf("%s answers HTTP %d", url, r.status), route+" If it is running, read its log.")
	case r.html:
		return failed(url+" answers with a web page, so it is not Sallyport", route)
	}
	return fine(url + " answers")
}
