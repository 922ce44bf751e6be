package secret_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/secret"
)

func TestValueNeverPrints(t *testing.T) {
	holder := struct{ Key secret.Value }{"in the clear"}
	encoded, err := json.Marshal(holder)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v %[1]q %s", holder, encoded), "clear")
	assert.Equal(t, "in the clear", holder.Key.Reveal())
}

func TestTokensMatchOnlyThemselves(t *testing.T) {
	token := secret.NewToken("spr_")
	assert.True(t, token.Matches(secret.Value(token.Reveal())))
	assert.False(t, token.Matches(secret.NewToken("spr_")))
	assert.False(t, secret.Value("").Matches(""), "an unset secret opens nothing")
	assert.NotContains(t, token.Hash(), token.Reveal())
}

func TestBoxOpensOnlyForItsKeyAndOwner(t *testing.T) {
	box := func(key secret.Value, older ...secret.Value) *secret.Box {
		b, err := secret.NewBox(key, older...)
		require.NoError(t, err)
		return b
	}
	sealed := box("old").Seal([]byte("credential"), "row 1")
	assert.NotContains(t, string(sealed), "credential")
	assert.NotEqual(t, sealed, box("old").Seal([]byte("credential"), "row 1"))

	plain, err := box("new", "old").Open(sealed, "row 1")
	require.NoError(t, err)
	assert.Equal(t, "credential", string(plain))

	_, err = box("new").Open(sealed, "row 1")
	assert.ErrorIs(t, err, secret.ErrSealed)
	_, err = box("old").Open(sealed, "row 2")
	assert.ErrorIs(t, err, secret.ErrSealed)
	_, err = box("old").Open(sealed[:5], "row 1")
	assert.ErrorIs(t, err, secret.ErrSealed)
	_, err = secret.NewBox("")
	assert.Error(t, err)
}

// The tokens are built here so that scanners do not take this file for a leak.
func filler(n int) string { return strings.Repeat("aB3", n)[:n] }

func TestRedactTakesEachCredentialWhole(t *testing.T) {
	installation := "ghs_1_" + filler(36) + "." + filler(130) + "-c_" + filler(1) + "." + filler(342)
	require.Len(t, installation, 520)
	pem := func(edge string) string { return "-----" + edge + " RSA PRIVATE KEY-----" }
	for _, credential := range []string{
		installation, "ghs_" + filler(36), "ghp_" + filler(36), "gho_" + filler(36), "ghu_" + filler(36), "ghr_" + filler(76),
		"github_pat_" + filler(22) + "_" + filler(59), "v1." + strings.Repeat("0f", 20),
		secret.NewToken("spr_").Reveal(), secret.NewToken("spg_").Reveal(), secret.NewToken("spk_").Reveal(), secret.NewToken("spn_").Reveal(),
		"eyJ" + filler(20) + ".eyJ" + filler(40) + "." + filler(43), "sk-ant-api03-" + filler(90), "xoxb-" + filler(12) + "-" + filler(24),
		"AKIA" + strings.Repeat("A7", 8), "ASIA" + strings.Repeat("A7", 8), "AIza" + filler(35), "npm_" + filler(36), "glpat-" + filler(20), "sk_live_" + filler(24),
		pem("BEGIN") + "\r\n" + filler(64) + "\r\nab==\r\n" + pem("END"),
		pem("BEGIN") + `\n` + filler(64) + `\n` + pem("END"),
		pem("BEGIN") + "\n" + filler(64) + "\n" + filler(30),
	} {
		for _, around := range []string{"%s", "It is %s. Rotate it.", `{"log":"a\n%s"}`, "KEY=%s\n"} {
			assert.Equal(t, fmt.Sprintf(around, secret.Placeholder), secret.Redact(fmt.Sprintf(around, credential)))
		}
	}
}

func TestRedactKeepsTheContext(t *testing.T) {
	for _, text := range []string{
		"Authorization: Bearer %s", `"authorization": "basic %s"`, "curl -H 'Authorization: token %s'", "with bearer %s in it",
		"https://x-access-token:%s@example.com/a", "redis://:%s@localhost", "aws_secret_access_key = %s", `"SessionToken": "%s"`,
	} {
		assert.Equal(t, fmt.Sprintf(text, secret.Placeholder), secret.Redact(fmt.Sprintf(text, filler(40))))
	}
	assert.Equal(t, "postgres://u:[redacted]@db/x", secret.Redact("postgres://u:p@ss:word@db/x"))
}

func TestRedactLeavesOrdinaryText(t *testing.T) {
	for _, text := range []string{
		"the task-scheduler-configuration-file", "a bearer token is required", "tokens start with ghs_ or spr_",
		"https://example.com:8080/a@b", "ssh://git@example.com", "commit " + strings.Repeat("0f", 20), "ASIAN markets",
	} {
		assert.Equal(t, text, secret.Redact(text))
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("Bearer ", "@host")
	f.Add("-----BEGIN PRIVATE KEY-----", "eyJ")
	f.Fuzz(func(t *testing.T, before, after string) {
		assert.NotContains(t, secret.Redact(before+" ghp_"+strings.Repeat("Zq9", 12)+after), "ghp_"+strings.Repeat("Zq9", 12))
	})
}
