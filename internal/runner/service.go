package runner

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sallyport/internal/runwire"
	"sallyport/internal/secret"
)

const (
	maxAnswerBytes = 256 << 20       // a digest is the largest
	lastWords      = 4 * time.Second // Actions kills a step ten seconds after it asks it to stop
	jsonType       = "application/json"
)

// A redirect would carry a token to an address that nobody configured.
var client = &http.Client{
	Timeout:       2 * time.Minute,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// refusal is an answer other than 2xx.
type refusal struct {
	status  int
	problem string
}

func (r refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", r.status, r.problem), ": ")
}

// runIsOver reports whether the service said that the run takes nothing more.
func runIsOver(err error) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && (r.status == http.StatusUnauthorized || r.status == http.StatusConflict)
}

type request struct {
	method, url string
	token       secret.Value
	mediaType   string
	body        []byte
}

// send makes one try.
func (r request) send(ctx context.Context) ([]byte, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	out.Header.Set("Authorization", "Bearer "+r.token.Reveal())
	if r.mediaType != "" {
		out.Header.Set("Content-Type", r.mediaType)
	}
	answer, err := client.Do(out)
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, http.ErrSchemeMismatch) {
		return nil, err
	}
	if err != nil {
		return nil, transient{err}
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return nil, transient{err}
	case len(body) > maxAnswerBytes:
		return nil, fmt.Errorf("the answer is over %d bytes", maxAnswerBytes)
	case answer.StatusCode/100 == 2:
		return body, nil
	}
	var problem runwire.Problem
	_ = json.Unmarshal(body, &problem) // a proxy's page leaves only the status to tell
	refused := refusal{answer.StatusCode, problem.Error}
	if refused.status >= 500 || refused.status == http.StatusTooManyRequests || refused.status == http.StatusRequestTimeout {
		return nil, transient{refused}
	}
	return nil, refused
}

// decode makes one try, and reads a JSON answer.
func decode[T any](ctx context.Context, r request) (answer T, err error) {
	body, err := r.send(ctx)
	if err == nil && json.Unmarshal(body, &answer) != nil {
		err = errors.New("the answer is not the JSON that was expected")
	}
	return answer, err
}

// service is the API of one run.
type service struct {
	audience, base string
	token          secret.Value
	log            *console
}

func newService(address, run string, log *console) *service {
	return &service{audience: address, base: address + "/api/runs/" + run, log: log}
}

func (s *service) claim(ctx context.Context, env environment) (claimed runwire.Claim, err error) {
	err = retry(ctx, s.log, func() error {
		proof, err := s.proof(ctx, env) // afresh, since a replayed one is refused
		if err != nil {
			return err
		}
		claimed, err = decode[runwire.Claim](ctx, request{method: http.MethodPost, url: s.base + "/claim", token: proof})
		return err
	})
	if err == nil && claimed.Token == "" {
		err = errors.New("the answer holds no token")
	}
	return claimed, err
}

// proof returns a notice's claim token, or else asks Actions for an OIDC token.
func (s *service) proof(ctx context.Context, env environment) (secret.Value, error) {
	if token := strings.TrimSpace(env.get("SALLYPORT_CLAIM_TOKEN")); token != "" {
		return secret.Value(token), nil
	}
	issuer, err := url.Parse(env.get("ACTIONS_ID_TOKEN_REQUEST_URL"))
	if err != nil || issuer.Host == "" {
		return "", errors.New(`nothing to claim it with: give the job the permission "id-token: write", or outside Actions set SALLYPORT_CLAIM_TOKEN`)
	}
	query := issuer.Query()
	query.Set("audience", s.audience)
	issuer.RawQuery = query.Encode()
	issued, err := decode[struct{ Value secret.Value }](ctx, request{
		method: http.MethodGet, url: issuer.String(), token: secret.Value(env.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")),
	})
	if err != nil {
		return "", fmt.Errorf("asking Actions for an OIDC token: %w", err)
	}
	s.log.mask(issued.Value.Reveal())
	return issued.Value, nil
}

func (s *service) call(ctx context.Context, method, path, mediaType string, body []byte) (answer []byte, err error) {
	err = retry(ctx, s.log, func() error {
		answer, err = request{method, s.base + path, s.token, mediaType, body}.send(ctx)
		return err
	})
	return answer, err
}

func (s *service) digest(ctx context.Context, query string) ([]byte, error) {
	return s.call(ctx, http.MethodGet, "/digest"+query, "", nil)
}

func (s *service) report(ctx context.Context, mediaType string, body []byte) error {
	_, err := s.call(ctx, http.MethodPost, "/report", mediaType, body)
	return err
}

func (s *service) renew(ctx context.Context) (token runwire.GitHubToken, err error) {
	err = retry(ctx, s.log, func() error {
		token, err = decode[runwire.GitHubToken](ctx, request{method: http.MethodPost, url: s.base + "/token", token: s.token})
		return err
	})
	return token, err
}

// fail outlives ctx by a moment, so that being stopped can be reported too.
func (s *service) fail(ctx context.Context, reason string) error {
	body, err := json.Marshal(runwire.Failure{Reason: reason})
	if err != nil {
		return err
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, cancel) })()
	_, err = s.call(lingering, http.MethodPost, "/failure", jsonType, body)
	return err
}
