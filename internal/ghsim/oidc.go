package ghsim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math/big"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	issuerPath = "/_services/token"
	issuerKey  = "issuer"
)

// Claims replace those of an OIDC token. A nil value removes the claim.
type Claims map[string]any

// OIDCToken returns the token that the run's job would get for an audience.
func (w WorkflowRun) OIDCToken(audience string, override Claims) string {
	return signClaims(view(w.Repo.s, func() Claims { return w.claims(audience) }), override, issuerKey)
}

// ForgedOIDCToken is OIDCToken signed with a key that the issuer does not publish.
func (w WorkflowRun) ForgedOIDCToken(audience string) string {
	return signClaims(view(w.Repo.s, func() Claims { return w.claims(audience) }), nil, "unpublished")
}

func (w WorkflowRun) claims(audience string) Claims {
	r, now := w.Repo, time.Now()
	text := func(id int64) string { return strconv.FormatInt(id, 10) }
	return Claims{
		"iss": r.s.Issuer, "aud": cmp.Or(audience, r.s.WebURL+"/"+r.Owner.Login), "jti": newGUID(),
		"sub": fmt.Sprintf("repo:%s@%d/%s@%d:ref:refs/heads/%s", r.Owner.Login, r.Owner.ID, r.Name, r.ID, w.Branch),
		"iat": now.Unix(), "nbf": now.Add(-5 * time.Minute).Unix(), "exp": now.Add(5 * time.Minute).Unix(),
		"repository": r.fullName(), "repository_id": text(r.ID), "repository_visibility": r.visibility(),
		"repository_owner": r.Owner.Login, "repository_owner_id": text(r.Owner.ID),
		"ref": "refs/heads/" + w.Branch, "ref_type": "branch", "sha": w.SHA, "event_name": "workflow_dispatch",
		"workflow": describeWorkflow(w.Workflow).Name, "workflow_ref": w.workflowRef(), "workflow_sha": w.SHA,
		"job_workflow_ref": w.workflowRef(), "job_workflow_sha": w.SHA, "runner_environment": "github-hosted",
		"run_id": text(w.ID), "run_attempt": "1", "actor": w.Actor.Login, "actor_id": text(w.Actor.ID),
	}
}

func signClaims(claims, override Claims, key string) string {
	maps.Copy(claims, override)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims(claims))
	token.Header["kid"] = issuerKey
	return must(token.SignedString(sharedKey(key)))
}

func getDiscovery(c *call) reply {
	return ok(struct {
		Issuer     string   `json:"issuer"`
		Keys       string   `json:"jwks_uri"`
		Responses  []string `json:"response_types_supported"`
		Algorithms []string `json:"id_token_signing_alg_values_supported"`
	}{c.s.Issuer, c.s.Issuer + "/.well-known/jwks", []string{"id_token"}, []string{"RS256"}})
}

func getKeys(*call) reply {
	key, encode := sharedKey(issuerKey), base64.RawURLEncoding.EncodeToString
	return ok(map[string][]map[string]string{"keys": {{
		"kty": "RSA", "alg": "RS256", "use": "sig", "kid": issuerKey,
		"n": encode(key.N.Bytes()), "e": encode(big.NewInt(int64(key.E)).Bytes()),
	}}})
}

func requestOIDCToken(c *call) reply {
	run := c.s.runs[c.credential]
	if run == nil || run.Conclusion != "" {
		return failure(401, "Bad credentials")
	}
	return ok(map[string]string{"value": signClaims(run.claims(c.query.Get("audience")), nil, issuerKey)})
}
