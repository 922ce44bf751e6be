package trust_test

import (
	"path"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/trust"
)

// eachReport counts every report of an archive, as it stands and as Windows saves it.
func eachReport(t *testing.T, name string, check func(*testing.T, trust.Tally)) {
	archive, err := txtar.ParseFile("testdata/" + name + ".txtar")
	require.NoError(t, err)
	require.NotEmpty(t, archive.Files)
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			mediaType, text := map[string]string{".md": asMarkdown, ".json": asJSON}[path.Ext(file.Name)], string(file.Data)
			got := count(t, mediaType, text, trust.Rules{})
			check(t, got)
			assert.Equal(t, got, count(t, mediaType, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"), trust.Rules{}))
		})
	}
}

func TestNoReportWithABlockingFindingConverges(t *testing.T) {
	eachReport(t, "blocking", func(t *testing.T, got trust.Tally) {
		if got.Result == trust.Converged {
			t.Errorf("converged: %s", got.Reason)
		}
	})
}

func TestCleanReportsConverge(t *testing.T) {
	eachReport(t, "clean", func(t *testing.T, got trust.Tally) {
		if got.Result != trust.Converged {
			t.Errorf("%s: %s", got.Result, got.Reason)
		}
	})
}
