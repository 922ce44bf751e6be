package ghsim

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// credential returns what a request presents, as a bearer token or as git's password.
func credential(r *http.Request) string {
	if user, password, basic := r.BasicAuth(); basic {
		if password == "" {
			return user
		}
		return password
	}
	_, value, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return value
}

// authenticate fills in who is calling, or says why the credential is refused.
// A request that presents none is anonymous.
func (c *call) authenticate() (refusal string) {
	switch {
	case c.Header.Get("Authorization") == "", c.s.live(c.token):
		return ""
	case strings.HasPrefix(c.credential, "eyJ"):
		return c.authenticateApp()
	}
	return "Bad credentials"
}

func (c *call) authenticateApp() (refusal string) {
	var app *App
	claims := jwt.MapClaims{}
	parser := jwt.NewParser(jwt.WithValidMethods([]string{"RS256"}), jwt.WithoutClaimsValidation(), jwt.WithJSONNumber())
	_, err := parser.ParseWithClaims(c.credential, claims, func(*jwt.Token) (any, error) {
		issuer := fmt.Sprint(claims["iss"])
		app = c.s.findApp(func(a *App) bool { return issuer == strconv.FormatInt(a.ID, 10) || issuer == a.ClientID })
		if app == nil {
			return nil, jwt.ErrTokenInvalidIssuer
		}
		return jwt.VerificationKeySet{Keys: each(app.keys, func(name string) jwt.VerificationKey { return &sharedKey(name).PublicKey })}, nil
	})
	if err != nil {
		return undecodableJWT
	}
	now := time.Now()
	issued, _ := claims.GetIssuedAt()
	expires, _ := claims.GetExpirationTime()
	switch {
	case issued == nil || issued.After(now):
		return "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued"
	case expires == nil || !expires.After(now):
		return "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires"
	case expires.After(now.Add(10 * time.Minute)):
		return "'Expiration time' claim ('exp') is too far in the future"
	}
	c.app = app
	return ""
}

const (
	undecodableJWT = "A JSON web token could not be decoded"
	notAccessible  = "Resource not accessible by integration"
)

// need is what a route asks of its caller. The zero value asks nothing.
type need struct {
	app          bool     // the App's JWT
	person       bool     // a person's token
	permissions  []string // any one of these, at level
	level        Level
	role         Level // what a person must have instead
	collaborator bool  // a read that is closed to the public
}

func reading(permissions ...string) need {
	return need{permissions: permissions, level: Read, role: Read}
}

func writing(permissions ...string) need {
	return need{permissions: permissions, level: Write, role: Write}
}

// openTo lowers the role that a person needs, as for commenting.
func (n need) openTo(role Level) need {
	n.role = role
	return n
}

// authorize returns a refusal, or the zero reply.
func (c *call) authorize(n need) reply {
	switch {
	case n.app && c.app == nil:
		return failure(401, undecodableJWT)
	case !n.app && c.app != nil:
		return failure(401, "Bad credentials")
	case n.person && c.token == nil:
		return failure(401, "Requires authentication")
	case n.person && !c.token.personal():
		return failure(403, notAccessible)
	case n.permissions == nil:
		return reply{}
	case c.repo.private && !c.token.reaches(c.repo):
		return notFound()
	case n.level == Read && !n.collaborator && !c.repo.private:
		return reply{}
	case c.token == nil:
		return failure(401, "Requires authentication")
	case c.token.personal():
		return c.authorizePerson(n)
	case c.token.reaches(c.repo) && slices.ContainsFunc(n.permissions, func(name string) bool { return c.token.Permissions[name].covers(n.level) }):
		return reply{}
	}
	accepted := each(n.permissions, func(name string) string { return name + "=" + string(n.level) })
	return failure(403, notAccessible).with("X-Accepted-GitHub-Permissions", strings.Join(accepted, "; "))
}

func (c *call) authorizePerson(n need) reply {
	switch {
	case n.role == Read || c.repo.role(c.token.Account).covers(n.role):
		return reply{}
	case n.collaborator:
		return failure(403, "Must have push access to view collaborator permission.")
	}
	return notFound()
}
