package gh

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/oauth2"

	"sallyport/internal/secret"
	"sallyport/trust"
)

// SignIn is an App's web flow for signing people in, with PKCE.
type SignIn struct {
	WebURL, CallbackURL string
	ClientID            string
	ClientSecret        secret.Value
}

func (s SignIn) config() *oauth2.Config {
	return &oauth2.Config{
		ClientID: s.ClientID, ClientSecret: s.ClientSecret.Reveal(), RedirectURL: s.CallbackURL,
		Endpoint: oauth2.Endpoint{
			AuthURL: s.WebURL + "/login/oauth/authorize", TokenURL: s.WebURL + "/login/oauth/access_token", AuthStyle: oauth2.AuthStyleInParams,
		},
	}
}

// URL returns where to send the browser.
func (s SignIn) URL(state string, verifier secret.Value) string {
	return s.config().AuthCodeURL(state, oauth2.S256ChallengeOption(verifier.Reveal()))
}

// Exchange trades the code that the browser came back with for the person's token.
func (s SignIn) Exchange(ctx context.Context, code string, verifier secret.Value) (secret.Value, error) {
	client := &http.Client{
		Transport: pool(), Timeout: defaultTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return errMoved }, // the body holds the App's secret
	}
	token, err := s.config().Exchange(context.WithValue(ctx, oauth2.HTTPClient, client), code, oauth2.VerifierOption(verifier.Reveal()))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if reason, known := exchangeRefusals[refused.ErrorCode]; known {
			return "", &fault{reason, true}
		}
		return "", &statusError{status: refused.Response.StatusCode}
	}
	if err != nil {
		return "", err
	}
	return secret.Value(token.AccessToken), nil
}

var exchangeRefusals = map[string]string{
	"bad_verification_code":        "the code has expired, or was used already",
	"incorrect_client_credentials": "GITHUB_OAUTH_CLIENT_ID or GITHUB_OAUTH_CLIENT_SECRET is wrong",
	"redirect_uri_mismatch":        "the App does not have this callback URL",
	"unverified_user_email":        "your primary e-mail address is not verified",
}

// Self returns the person whose token the client has, under their present login.
func (c *Client) Self(ctx context.Context) (trust.Account, error) {
	account, err := get[trust.Account](ctx, c, "user")
	if err == nil && (account.ID == 0 || account.Login == "") {
		err = malformed("user")
	}
	return account, err
}

// OwnInstallations returns the App's installations in which the person whose
// token the client has can reach a repository.
func (c *Client) OwnInstallations(ctx context.Context) ([]int64, error) {
	type installation struct {
		ID int64 `json:"id"`
	}
	id := func(i installation) int64 { return i.ID }
	all, err := listing[installation, int64]{client: c, path: "user/installations", key: id, rows: func(path string, data []byte) ([]installation, error) {
		page, err := decode[struct {
			Rows []installation `json:"installations"`
		}](path, data)
		if err == nil && page.Rows == nil {
			err = malformed(path)
		}
		return page.Rows, err
	}}.all(ctx)
	return convert(all, id), err
}

// OwnRepositories returns, under their present names, an installation's
// repositories that GitHub does not say the person is unable to push to. It
// tells where a probe is worth its cost, and never stands in for one.
func (c *Client) OwnRepositories(ctx context.Context, installation int64) ([]Repo, error) {
	type repository struct {
		repositoryJSON
		Permissions *struct {
			Push bool `json:"push"`
		} `json:"permissions"`
	}
	all, err := listing[repository, int64]{
		client: c, path: fmt.Sprintf("user/installations/%d/repositories", installation), key: func(r repository) int64 { return r.ID },
		rows: func(path string, data []byte) ([]repository, error) {
			page, err := decode[struct {
				Rows []repository `json:"repositories"`
			}](path, data)
			if err == nil && page.Rows == nil {
				err = malformed(path)
			}
			return page.Rows, err
		},
	}.all(ctx)
	all = slices.DeleteFunc(all, func(r repository) bool { return r.Permissions != nil && !r.Permissions.Push })
	return convert(all, repository.repo), err
}
