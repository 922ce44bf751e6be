package setup

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/internal/gh"
)

func manual(t *testing.T) string {
	text, err := os.ReadFile("../../docs/setup.md")
	require.NoError(t, err)
	return string(text)
}

func TestTheManualDescribesTheApps(t *testing.T) {
	text := manual(t)
	listed := map[App]gh.Permissions{Gatekeeper: {}, Agent: {}}
	for _, row := range regexp.MustCompile("\\(`(\\w+)`\\) \\| (\\w*) ?\\| (\\w*) ?\\|").FindAllStringSubmatch(text, -1) {
		for app, level := range map[App]string{Gatekeeper: row[2], Agent: row[3]} {
			if level != "" {
				listed[app][row[1]] = level
			}
		}
	}
	assert.Equal(t, map[App]gh.Permissions{Gatekeeper: Gatekeeper.Permissions(), Agent: Agent.Permissions()}, listed)
	for _, want := range []string{"| Events | `" + strings.Join(Gatekeeper.Events(), "`, `") + "` |", "`" + WebhookPath + "`", "`" + callbackPath + "`"} {
		assert.True(t, strings.Contains(text, want), "the manual lacks %s", want)
	}
}

func TestTheManualNamesEverySetting(t *testing.T) {
	text := manual(t)
	// With a value for each, no setting is passed over for want of another.
	_, err := config.ParseSettings(func(name string) string {
		assert.True(t, strings.Contains(text, "`"+name+"`"), "the manual lacks %s", name)
		return "x"
	})
	assert.Error(t, err)
}
