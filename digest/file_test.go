package digest

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the golden digests")

const threads = "../testdata/threads/"

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), got, path)
}

func TestGoldenDigests(t *testing.T) {
	paths, err := filepath.Glob(threads + "*.thread.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		d, err := ParseFile(data)
		require.NoError(t, err)
		name := strings.TrimSuffix(path, ".thread.json")
		golden(t, name+".digest.md", d.Markdown())
		golden(t, name+".digest.json", string(d.JSON()))
	}
}

func TestGoldenRefinements(t *testing.T) {
	data, err := os.ReadFile(threads + "design.issue.json")
	require.NoError(t, err)
	d, err := ParseRefinementsFile(data)
	require.NoError(t, err)
	golden(t, threads+"design.refinements.md", d.Refinements())
	assert.Regexp(t, `^No design refinements.*\n.*\n$`, filter(t, thread(by(automation, "a"), by(stranger, "b"), by(maintainer, "/retry now"))).Refinements())
}

func TestGoldenOpenings(t *testing.T) {
	for name, o := range map[string]Opening{
		"trusted": {Author: maintainer, Standing: Trusted},
		"vouched": {Author: stranger, Standing: Vouched, VouchedBy: "maintainer"},
		"adopted": {Author: stranger},
	} {
		o.Title, o.Body = "Retry throttled requests", "Waits as long as the server asks.<!-- template -->"
		th := thread(Comment{Source: Inline, Author: maintainer, Body: "Bound this wait.", Location: "retry.go:7", InReplyTo: 9, URL: "https://github.com/example/project/pull/7#discussion_r1"})
		th.Opening = &o
		d := filter(t, th)
		golden(t, threads+name+".digest.md", d.Markdown())
		golden(t, threads+name+".digest.json", string(d.JSON()))
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for data, want := range map[string]string{
		"":                                       "not JSON",
		"{\n\"comments\": [,]}":                  "line 2: not JSON",
		`{"comments": []} {}`:                    "not JSON",
		`{}`:                                     `no "comments" list`,
		`{"comments": null}`:                     `no "comments" list`,
		`[]`:                                     "the file cannot be a JSON array",
		`{"comments": [{"writeAccess": "yes"}]}`: `"writeAccess" cannot be a JSON string`,
		`{"comments": [{"id": [1]}]}`:            "an id must be a number or a string",
		"\xff\xfe{\x00}\x00":                     "not UTF-8",
	} {
		for _, parse := range []func([]byte) (Digest, error){ParseFile, ParseRefinementsFile} {
			_, err := parse([]byte(data))
			assert.ErrorContains(t, err, want, data)
		}
	}
	_, err := ParseFile([]byte("\uFEFF{\"comments\": []}\r\n"))
	assert.NoError(t, err)
}

func TestAFileIsSortedByInstantWhereItsTimesCanBeRead(t *testing.T) {
	for _, times := range [][2]string{
		{"2027-01-05T09:00:00+05:30", "2027-01-05T08:00:00Z"},
		{"2027-01-05T08:00:00Z", "2027-01-05T08:00:00.5Z"},
		{"2027-01-05 08:00", "2027-01-05 09:00"},
		{"2027-01-04T08:00:00Z", "2027-01-05"},
	} {
		d, err := ParseFile(fmt.Appendf(nil, `{"comments": [
			{"id": 1, "login": "a", "writeAccess": true, "body": "second", "createdAt": %q},
			{"id": 2, "login": "a", "writeAccess": true, "body": "first", "createdAt": %q}]}`, times[1], times[0]))
		require.NoError(t, err)
		assert.Equal(t, []string{"first", "second"}, bodies(t, d), times)
	}
}

func FuzzParseFile(f *testing.F) {
	f.Add([]byte(`{"comments":[{"id":1,"login":"a","author":{"login":"a"},"writeAccess":true,"body":"> b\rc","location":"d"},{"id":"e","body":"b"},null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, parse := range []func([]byte) (Digest, error){ParseFile, ParseRefinementsFile} {
			d, err := parse(data)
			if err != nil {
				continue
			}
			require.True(t, json.Valid(d.JSON()))
			require.Equal(t, d.Kept(), strings.Count(d.Markdown(), "\n### "))
			if !strings.Contains(string(data), "true") {
				require.Zero(t, d.Kept())
			}
		}
	})
}

// Whatever a stranger writes, a maintainer's "Quote reply" neither passes it on
// nor loses the reply.
func FuzzQuoteReply(f *testing.F) {
	f.Add("Hello\n\n```\n", "\n```\n<!--")
	f.Add("<!--\n-->\n<div><!--\n\n```", "\n```")
	f.Add("```Reply to this email directly", "")
	f.Add("On 5 Jan 2027, a wrote:\n> [b](", ")\n\nReply to this email directly")
	f.Fuzz(func(t *testing.T, before, after string) {
		theirs := strings.ReplaceAll(before+" secret "+after, "\r", "\n")
		comments, err := json.Marshal([]map[string]any{
			{"id": 1, "login": "stranger", "body": theirs},
			{"id": 2, "login": "maintainer", "writeAccess": true, "body": quoted(theirs) + "\n\nՈչ"},
		})
		require.NoError(t, err)
		d, err := ParseFile([]byte(`{"comments":` + string(comments) + `}`))
		require.NoError(t, err)
		require.NotContains(t, d.Markdown()+string(d.JSON()), "secret")
		require.Contains(t, d.Markdown(), "Ոչ")
	})
}
