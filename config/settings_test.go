package config_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/joho/godotenv"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/internal/secret"
)

type variables map[string]string

var appKey = sync.OnceValue(func() string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
})

// withApp parses a valid gatekeeper's settings, with changes.
func withApp(changes variables) (config.Settings, error) {
	all := variables{"GITHUB_APP_INTEGRATION_ID": "12", "GITHUB_APP_PRIVATE_KEY": appKey(), "GITHUB_APP_WEBHOOK_SECRET": "hunter2-hook"}
	maps.Copy(all, changes)
	return config.ParseSettings(func(name string) string { return all[name] })
}

func TestWithNoSettingsTheGatewayRunsAloneOnLoopback(t *testing.T) {
	got, err := config.ParseSettings(func(string) string { return "" })
	require.NoError(t, err)
	assert.Equal(t, config.Settings{Listen: "127.0.0.1:8080", Database: "sallyport.db", LogLevel: zerolog.InfoLevel, Retention: 90 * 24 * time.Hour}, got)
}

func TestAShortAdminKeyServesForALocalTrial(t *testing.T) {
	for _, public := range []string{"", "http://localhost:8080", "http://[::1]:8080"} {
		_, err := withApp(variables{"SALLYPORT_ADMIN_KEY": "dev", "SALLYPORT_PUBLIC_URL": public})
		assert.NoError(t, err, public)
	}
}

func TestEverySettingIsRead(t *testing.T) {
	got, err := withApp(variables{
		"SALLYPORT_LISTEN": " :9000\r", "SALLYPORT_PUBLIC_URL": "https://gate.test/", "SALLYPORT_DATABASE": "data/a.db\n", "SALLYPORT_LOG_LEVEL": "DEBUG",
		"SALLYPORT_RETENTION_DAYS": "7", "SALLYPORT_ADMIN_KEY": "hunter2-for-the-admin", "SALLYPORT_SECRET_KEY": "hunter2-of-this-year", "SALLYPORT_SECRET_KEY_PREVIOUS": "hunter2-of-last-year",
		"GITHUB_APP_WEBHOOK_SECRET_PREVIOUS": "hunter2-old", "GITHUB_V3_API_URL": "https://api.h.test/", "GITHUB_WEB_URL": "https://web.test", "SALLYPORT_OIDC_ISSUER": "https://issuer.test",
		"GITHUB_OAUTH_CLIENT_ID": "client", "GITHUB_OAUTH_CLIENT_SECRET": "hunter2-oauth",
		"AGENT_GITHUB_APP_INTEGRATION_ID": "13", "AGENT_GITHUB_APP_PRIVATE_KEY": strings.ReplaceAll(appKey(), "\n", `\n`),
		"SALLYPORT_BOT_URL": "https://bot.test/in/", "SALLYPORT_BOT_SECRET": "hunter2-for-the-bot", "SALLYPORT_BOT_REPOSITORIES": "1, 2 3,",
	})
	require.NoError(t, err)
	assert.Equal(t, config.Settings{
		Listen: ":9000", PublicURL: "https://gate.test", Database: "data/a.db", LogLevel: zerolog.DebugLevel, Retention: 7 * 24 * time.Hour,
		AdminKey: "hunter2-for-the-admin", SecretKey: "hunter2-of-this-year", PreviousSecretKey: "hunter2-of-last-year",
		GitHub: &config.GitHub{
			APIURL: "https://api.h.test", WebURL: "https://web.test", OIDCIssuer: "https://issuer.test",
			Gatekeeper: config.App{ID: 12, PrivateKey: secret.Value(appKey())}, Agent: &config.App{ID: 13, PrivateKey: secret.Value(appKey())},
			WebhookSecrets: []secret.Value{"hunter2-hook", "hunter2-old"}, OAuthID: "client", OAuthSecret: "hunter2-oauth",
			Bot: &config.Bot{URL: "https://bot.test/in/", Secret: "hunter2-for-the-bot", Repositories: []int64{1, 2, 3}},
		},
	}, got)

	encoded, err := json.Marshal(got)
	require.NoError(t, err)
	assert.NotRegexp(t, "hunter2|PRIVATE KEY", fmt.Sprintf("%s %+v %#v", encoded, got, got.GitHub))
}

func TestTheSiteAndTheIssuerFollowTheAPI(t *testing.T) {
	for api, want := range map[string][2]string{
		"":                         {"https://github.com", "https://token.actions.githubusercontent.com"},
		"https://api.github.com/":  {"https://github.com", "https://token.actions.githubusercontent.com"},
		"https://git.test/api/v3/": {"https://git.test", "https://git.test/_services/token"},
		"https://api.acme.ghe.com": {"https://acme.ghe.com", "https://token.actions.acme.ghe.com"},
	} {
		got, err := withApp(variables{"GITHUB_V3_API_URL": api})
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{got.GitHub.WebURL, got.GitHub.OIDCIssuer})
	}
}

func TestABadSettingIsNamedAndNeverQuoted(t *testing.T) {
	for _, c := range []struct {
		named   string
		changes variables
	}{
		{"SALLYPORT_LISTEN", variables{"SALLYPORT_LISTEN": "8080"}},
		{"SALLYPORT_LISTEN", variables{"SALLYPORT_LISTEN": "localhost:80800"}},
		{"SALLYPORT_PUBLIC_URL", variables{"SALLYPORT_PUBLIC_URL": "gate.test"}},
		{"SALLYPORT_LOG_LEVEL", variables{"SALLYPORT_LOG_LEVEL": "loud"}},
		{"SALLYPORT_LOG_LEVEL", variables{"SALLYPORT_LOG_LEVEL": "9"}},
		{"SALLYPORT_RETENTION_DAYS", variables{"SALLYPORT_RETENTION_DAYS": "0"}},
		{"SALLYPORT_ADMIN_KEY", variables{"SALLYPORT_ADMIN_KEY": "hunter2", "SALLYPORT_LISTEN": ":8080"}},
		{"SALLYPORT_ADMIN_KEY", variables{"SALLYPORT_ADMIN_KEY": "hunter2", "SALLYPORT_PUBLIC_URL": "https://gate.test"}},
		{"SALLYPORT_SECRET_KEY", variables{"SALLYPORT_SECRET_KEY": "hunter2"}},
		{"GITHUB_V3_API_URL", variables{"GITHUB_V3_API_URL": "https://me:hunter2@git.test"}},
		{"GITHUB_APP_WEBHOOK_SECRET", variables{"GITHUB_APP_WEBHOOK_SECRET": " "}},
		{"GITHUB_APP_INTEGRATION_ID", variables{"GITHUB_APP_INTEGRATION_ID": ""}},
		{"GITHUB_APP_INTEGRATION_ID", variables{"GITHUB_APP_INTEGRATION_ID": "Iv1.hunter2"}},
		{"GITHUB_APP_INTEGRATION_ID", variables{"GITHUB_APP_INTEGRATION_ID": "", "GITHUB_APP_PRIVATE_KEY": ""}},
		{"GITHUB_APP_PRIVATE_KEY", variables{"GITHUB_APP_PRIVATE_KEY": "/keys/hunter2.pem"}},
		{"GITHUB_OAUTH_CLIENT_ID", variables{"GITHUB_OAUTH_CLIENT_SECRET": "hunter2"}},
		{"AGENT_GITHUB_APP_INTEGRATION_ID", variables{"AGENT_GITHUB_APP_INTEGRATION_ID": "012", "AGENT_GITHUB_APP_PRIVATE_KEY": appKey()}},
		{"AGENT_GITHUB_APP_PRIVATE_KEY", variables{"AGENT_GITHUB_APP_INTEGRATION_ID": "13"}},
		{"SALLYPORT_BOT_SECRET", variables{"SALLYPORT_BOT_URL": "https://bot.test"}},
		{"SALLYPORT_BOT_URL", variables{"SALLYPORT_BOT_SECRET": "hunter2-for-the-bot"}},
		{"SALLYPORT_BOT_REPOSITORIES", variables{"SALLYPORT_BOT_URL": "https://bot.test", "SALLYPORT_BOT_SECRET": "hunter2-for-the-bot", "SALLYPORT_BOT_REPOSITORIES": "acme/widgets"}},
	} {
		_, err := withApp(c.changes)
		if assert.Error(t, err, c.changes) {
			assert.Regexp(t, `\A`+c.named+` .*\z`, err.Error())
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	_, err := withApp(variables{"SALLYPORT_LISTEN": "x", "GITHUB_APP_WEBHOOK_SECRET": ""})
	assert.Len(t, strings.Split(err.Error(), "\n"), 2, "every mistake at once")
}

func TestASettingsFileLiesUnderTheEnvironment(t *testing.T) {
	const awkward = `a$B ${C} \$ #d "e" f`
	written, err := godotenv.Marshal(variables{"TEST_WRITTEN": awkward})
	require.NoError(t, err)
	text := "# comment\n\nexport TEST_PLAIN = a$B\nTEST_SINGLE='a$B'\nTEST_BOTH=file\n" + written + "\nTEST_KEY=\"" + appKey() + "\"\n"
	path := filepath.Join(t.TempDir(), "sallyport.env")
	t.Setenv("TEST_BOTH", "environment")
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")} {
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		getenv, err := config.Environment(path)
		require.NoError(t, err)
		for name, want := range (variables{"TEST_PLAIN": "a$B", "TEST_SINGLE": "a$B", "TEST_BOTH": "environment", "TEST_WRITTEN": awkward, "TEST_KEY": appKey()}) {
			assert.Equal(t, want, getenv(name), name)
		}
	}

	for _, broken := range []string{"TEST_KEY=\"hunter2", "TEST_KEY=" + appKey() + "\nA=hunter2", "A\x00=\x00h\x00"} {
		require.NoError(t, os.WriteFile(path, []byte(broken), 0o600))
		_, err := config.Environment(path)
		require.ErrorContains(t, err, "NAME=value")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err = config.Environment(path + ".absent")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
