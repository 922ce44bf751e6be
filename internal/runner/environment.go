package runner

import (
	"encoding/base64"
	"slices"
	"strings"
)

// environment is a list of NAME=value, in which the last of a name counts.
type environment []string

type variable struct{ name, value string }

func (e environment) get(name string) string {
	for _, pair := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// credentialNames hold the workflow's credentials, or the service's own where a
// bot runs beside it. Their values are withheld under any name.
var credentialNames = []string{
	"GITHUB_TOKEN", "GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN", "INPUT_GITHUB_TOKEN",
	"ACTIONS_ID_TOKEN_REQUEST_TOKEN", "ACTIONS_RUNTIME_TOKEN", "SALLYPORT_CLAIM_TOKEN",
	"SALLYPORT_ADMIN_KEY", "SALLYPORT_SECRET_KEY", "SALLYPORT_SECRET_KEY_PREVIOUS", "SALLYPORT_BOT_SECRET", "GITHUB_OAUTH_CLIENT_SECRET",
	"GITHUB_APP_PRIVATE_KEY", "GITHUB_APP_WEBHOOK_SECRET", "GITHUB_APP_WEBHOOK_SECRET_PREVIOUS", "AGENT_GITHUB_APP_PRIVATE_KEY",
}

// The files among these would let the agent set up the job's later steps.
var (
	withheldNames = []string{
		"GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY",
		"ACTIONS_CACHE_URL", "ACTIONS_RESULTS_URL", "SALLYPORT_DATABASE",
	}
	withheldPrefixes = []string{"ACTIONS_ID_TOKEN_REQUEST_", "ACTIONS_RUNTIME_", "INPUT_"}
)

// A value shorter than this is no credential, and would match by chance.
const minCredentialLength = 8

// credentials returns the values that the agent must not see, plain and as git sends them.
func (e environment) credentials() []string {
	var values []string
	for _, name := range credentialNames {
		if value := strings.TrimSpace(e.get(name)); len(value) >= minCredentialLength {
			values = append(values, value, basicCredential(value))
		}
	}
	return values
}

func basicCredential(token string) string {
	return base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
}

// scrubbed returns what may be passed to the agent, or to anything that the
// agent could have altered.
func (e environment) scrubbed() environment {
	credentials := e.credentials()
	return e.without(func(name, value string) bool {
		return slices.Contains(credentialNames, name) || slices.Contains(withheldNames, name) ||
			slices.ContainsFunc(withheldPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
			slices.ContainsFunc(credentials, func(credential string) bool { return strings.Contains(value, credential) })
	})
}

// without never returns nil, which package exec would take for "inherit everything".
func (e environment) without(drop func(name, value string) bool) environment {
	return slices.DeleteFunc(append(environment{}, e...), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return drop(strings.ToUpper(name), value)
	})
}
