package digest

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/markdown/markdowntest"
)

func TestCleanRemovesWhatAReaderCannotSee(t *testing.T) {
	for text, want := range map[string]string{
		"a <!-- x --> b":                       "a  b",
		"a\r\n<!--\r\nx\r\n\r\nx\r\n-->\r\nb":  "a\r\n\r\nb",
		"> a <!-- x\n> x --> b":                "> a  b",
		"a\n\n<!-- x\n\nx":                     "a\n\n",
		"<div><!-- x\n\nx\n\n<p> --> b":        "<div> b",
		"<pre>a<!-- x --></pre>":               "<pre>a</pre>",
		"<!-- x --> `<!-- x -->`":              " ``",
		"\\`<!-- x -->`":                       "\\``",
		"`a`<!-- ` x -->":                      "`a`",
		"\u200B```\n<!-- x -->\n```":           "```\n\n```",
		"a <!<!-- x -->-- x --> b":             "a  b",
		"a <? x ?><!X x><![CDATA[x]]> b":       "a  b",
		"[//]: # (x)\n[c]: <> 'x\nx'\na":       "\n\na",
		"[a]\n\n[a]: b\n[a]: x":                "[a]\n\n[a]: b\n",
		"a[^1]\n\n[^1]: b c\n[^2]: x\n\n    x": "a[^1]\n\n[^1]: b c\n",
		"a [](x 'x') b":                        "a  b",
		"a|b\n-|-\nc|d| x |":                   "a|b\n-|-\nc|d|",
		"```go x\na\n```":                      "```go\na\n```",
		`<img data-a="x" src=a CLASS='x'>`:     `<img src=a>`,
		"a&#x202E;&#917569;&ZeroWidthSpace;b":  "ab",
		"a\U000E0001\U000E0078\U000E007Fb":     "ab",
		"a\u202E\u2066\u200F\u061Cb":           "ab",
		"a\u200B\u200D\uFEFF\u3164\x1b\x00b":   "ab",
		"😀\uFE0F\uFE01\U000E0100\uFE0F":        "😀\uFE0F",
		"🏴\U000E0078\U000E007F":                "🏴",
		"`a\u202Eb`\n```\nc\U000E0078\n```":    "`ab`\n```\nc\n```",
	} {
		assert.Equal(t, want, Clean(text), "%q", text)
	}
}

func TestCleanKeepsWhatAReaderSees(t *testing.T) {
	for _, text := range []string{
		"", "a  \r\n\tb\n", "`<!-- a -->` `&#x202E;`", "```\n<a title=\"it's ok\">\n<!-- a -->\n```", "~~~c++\n[a]: b\n~~~", "    <!-- a -->",
		"- a\n  ```\n  <!-- a -->\n  ```", "a\r```\r<!-- a -->\r```", "&#60;!-- x --&#62;", "\\<!-- a -->", "a <!-- b\n\nc -->", "List<String> a<b",
		"[a][b] ![c]\n\n[b]: d 'e'\n[C]: f", "![a](b 'c') ![](d)", "- [ ] a", "| a | b |\n|-|-|\n| `c\\|d` | |\n| e |", `<details open><img width=9 alt="a" src="b">`,
		"👩\u200D💻 ❤\uFE0F\u200D🔥 👍🏽\u200D♀\uFE0F 1\uFE0F\u20E3", "می\u200Cخواهم", "क्\u200Dष", "葛\U000E0100", flags[1],
	} {
		assert.Equal(t, text, Clean(text), "%q", text)
	}
}

func TestATitleIsNotMarkdown(t *testing.T) {
	for title, want := range map[string]string{"[WIP]: fix": "[WIP]: fix", "Parse <!DOCTYPE html>\u202E": "Parse <!DOCTYPE html>", "[a]: b<!-- x -->": "[a]: b"} {
		assert.Equal(t, want, filter(t, Thread{Opening: &Opening{Title: title, Standing: Trusted}}).opening.Title)
	}
}

func TestCleanIsIdempotent(t *testing.T) {
	pieces := []string{"<!--", "-->", "<!", "--", "<", ">", "`", "```", "\n", "\n\n", "\r", "    ", "- ", "a", "[a]", ": b", "[]", "(", ")", "|", "-|-", "&", "#8203;", "\u200B", "\u200D", "\uFE0F", "1", "\u20E3", "❤", "<b c=d>", "\\"}
	random := rand.New(rand.NewPCG(7, 8))
	for range 20000 {
		var text strings.Builder
		for range random.IntN(20) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		once := Clean(text.String())
		require.Equal(t, once, Clean(once), "%q", text.String())
	}
	once := Clean("a " + strings.Repeat("<!", 99) + "-- x -->" + strings.Repeat("-- b -->", 98))
	assert.Equal(t, once, Clean(once))
	assert.NotContains(t, once, "x")
}

func FuzzClean(f *testing.F) {
	for _, seed := range []string{"a <!-- b --> `c`", "> [a]: b\n>\t'c'\n\n[^d]: e", "a|b\n-|-\nc|d|e", "<div a=b\n\n```c d\n&#8203;", "❤\uFE0F\u200D[](a)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		once := Clean(text)
		require.Equal(t, once, Clean(once))
		require.NotRegexp(t, `[\x{202A}-\x{202E}\x{2066}-\x{2069}]`, once)
		code := fenced(stripInvisible(text))
		require.Equal(t, code, Clean(code))
	})
}

func BenchmarkClean(b *testing.B) { markdowntest.Benchmark(b, func(text string) { Clean(text) }) }
