package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/joho/godotenv"

	"sallyport/config"
	"sallyport/internal/gh"
)

// settingsFile is a path. Setup only ever adds to the file there.
type settingsFile string

type setting struct{ name, value string }

// read returns the settings that the service would see, the environment's included.
func (f settingsFile) read() (getenv func(string) string, err error) {
	getenv, err = config.Environment(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return os.Getenv, nil
	}
	return getenv, err
}

// add appends settings under a comment, all or none, and returns once they are
// on disk. It refuses one that is set already, since the later line would win.
func (f settingsFile) add(comment string, settings []setting) error {
	getenv, err := f.read()
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, s := range settings {
		switch held := strings.TrimSpace(getenv(s.name)); held {
		case "":
			text.WriteString(s.line() + "\n")
		case strings.TrimSpace(s.value):
		default:
			return fmt.Errorf("%s is already set to something else, in %s or in the environment", s.name, f)
		}
	}
	if text.Len() == 0 {
		return f.append("") // to learn now, and not with a key in hand, that it can be written
	}
	return f.append("# " + comment + "\n" + text.String())
}

func (f settingsFile) append(text string) (err error) {
	file, err := os.OpenFile(string(f), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if !before.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", f)
	}
	if err := file.Chmod(0o600); err != nil {
		return err
	}
	if before.Size() > 0 && text != "" {
		text = "\n" + text // the last line may have no end
	}
	if _, err = file.WriteString(text); err == nil {
		err = file.Sync()
	}
	if err != nil { // half a key would make the whole file unreadable
		return errors.Join(err, os.Truncate(string(f), before.Size()))
	}
	return nil
}

var plainValue = regexp.MustCompile(`^[\w.:/%\[\]-]+$`)

// line leaves out quotes where it can: `docker run --env-file` and kubectl take
// them for part of the value.
func (s setting) line() string {
	if plainValue.MatchString(s.value) {
		return s.name + "=" + s.value
	}
	quoted, _ := godotenv.Marshal(map[string]string{s.name: s.value}) // it returns no error
	return quoted
}

// credentials returns the settings of a new App.
func (a App) credentials(app gh.Conversion) []setting {
	settings := []setting{
		{a.Prefix() + "INTEGRATION_ID", strconv.FormatInt(app.ID, 10)},
		// With a line end on each side, the key still reads where the quotes are kept.
		{a.Prefix() + "PRIVATE_KEY", "\n" + strings.TrimSpace(app.PrivateKey.Reveal()) + "\n"},
	}
	if a == Gatekeeper {
		settings = append(settings,
			setting{"GITHUB_APP_WEBHOOK_SECRET", app.WebhookSecret.Reveal()},
			setting{"GITHUB_OAUTH_CLIENT_ID", app.ClientID},
			setting{"GITHUB_OAUTH_CLIENT_SECRET", app.ClientSecret.Reveal()})
	}
	return settings
}
