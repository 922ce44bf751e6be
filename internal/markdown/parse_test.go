package markdown

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer/html"

	"sallyport/internal/markdown/markdowntest"
)

var (
	stock    = parser.New(parser.WithExtensions(extension.NewTableParser(), extension.NewStrikethroughParser(), extension.NewTaskListItemParser()))
	renderer = html.New(html.WithExtensions(extension.NewGFMHTMLRenderer()))
)

func rendered(t *testing.T, text string) string {
	t.Helper()
	doc, err := Parse(text)
	require.NoError(t, err)
	var b strings.Builder
	require.NoError(t, renderer.Render(&b, doc.Source, doc.Root))
	return b.String()
}

func TestOrdinaryMarkdownIsReadAsGoldmarkReadsIt(t *testing.T) {
	pieces := []string{
		"word", " ", " ", "\n", "\n\n", "\n> ", "\n- ", "\n1. ", "\n# ", "\n\n    ", "\n```\n", "*", "**", "_", "~~", "`", "``", "\\*",
		"[a](b)", "[*a*](<b c> 't')", "![a [b](c)](d \"t\")", "[a [b](c)](d)", "[a](b(c))", "[ ", " ] ", "[r] ", "[x][R]", "[r][] ",
		"\n\n[r]: /u\n\n", "\n\n[R]:\n/v\n't'\n\n", "<b>", "<!-- c -->", "<https://a.b>", "\n\na|b\n-|-\nc|d\n\n",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text, want strings.Builder
		for range random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		require.NoError(t, renderer.RenderStringSource(&want, text.String(), stock.ParseStringSource(text.String())))
		require.Equal(t, want.String(), rendered(t, text.String()), "%q", text.String())
	}
}

func TestLinksFollowCommonMark(t *testing.T) {
	for text, want := range map[string]string{
		"[a]()":                    `<p><a href="">a</a></p>`,
		"[a](b(c)":                 `<p>[a](b(c)</p>`,
		"[a](b 'c' d)":             `<p>[a](b 'c' d)</p>`,
		"*[a*](b)":                 `<p>*<a href="b">a*</a></p>`,
		"[a][none]\n\n[a]: b":      `<p>[a][none]</p>`,
		"[a]: b\n'c' d\n\n[a]":     "<p>'c' d</p>\n<p><a href=\"b\">a</a></p>",
		"[a]: b c":                 `<p>[a]: b c</p>`,
		"[a]:":                     `<p>[a]:</p>`,
		"> [a\n> b]\n\n[A B]: <c>": "<blockquote>\n<p><a href=\"c\">a\nb</a></p>\n</blockquote>",
		"\uFEFF# a\rb":             "<h1>a</h1>\n<p>b</p>",
	} {
		assert.Equal(t, want+"\n", rendered(t, text), "%q", text)
	}
}

func TestTextAboveATableStaysThere(t *testing.T) {
	for _, under := range []string{"", "---", "===", "- "} {
		assert.Regexp(t, `^<p>Critical:</p>\n<table>`, rendered(t, "Critical: \r\na|b\n-|-\nc|d\n"+under))
	}
}

func TestCostlyShapesMakeSmallShallowTrees(t *testing.T) {
	for _, shape := range markdowntest.Shapes(markdowntest.LargestComment / 8) {
		doc, err := Parse(shape.Text)
		require.NoError(t, err)
		nodes, depth, deepest := 0, 0, 0
		require.NoError(t, ast.Walk(doc.Root, func(_ ast.Node, entering bool) (ast.WalkStatus, error) {
			if entering {
				nodes, depth = nodes+1, depth+1
			} else {
				depth--
			}
			deepest = max(deepest, depth)
			return ast.WalkContinue, nil
		}))
		assert.Less(t, deepest, 600, shape.Name)
		assert.Less(t, nodes, 3*len(shape.Text), shape.Name)
	}
}

func TestParseRefusesAHugeText(t *testing.T) {
	_, err := Parse(strings.Repeat("a", maxBytes+1))
	assert.ErrorContains(t, err, "over the limit")
}

func TestVisible(t *testing.T) {
	for text, want := range map[string]string{
		"a **b**c `d`":                        "a bc d",
		"> 1. a\n> 2. b":                      "a b",
		"[a](b 'c') ![d](e)":                  "a d",
		"a<b title='>'>b</b><!-- c -->d<br>e": "abd e",
		"<!doctype a> <!b c> <!D e>":          "<!doctype a> <!b c>",
		"a|b\n-|-\n`c\\|d`|e":                 "a b c\\|d e",
		"&#105;t":                             "it",
		"<div>\na<!-- b\n\nc\n\n<p> --> d":    "a d",
		"```go b\nc\n```":                     "c",
		"a|b\n-|-\nc|d|e":                     "a b c d",
	} {
		assert.Equal(t, want, strings.Join(strings.Fields(Lay(text).Visible(0, len(text))), " "), "%q", text)
	}
}

func TestMailLocatesTheTail(t *testing.T) {
	const header = "On Tue, Jan 5, 2027 at 8:00 AM Stranger ***@***.***> wrote:"
	for _, c := range []struct{ own, header, message, footer string }{
		{"By 10:30, please.\n", header, "\ntheirs\n— ", "Reply to this email directly."},
		{"On second thought, no. ", header, " theirs ", "You are receiving this because you were mentioned."},
		{"Mine.\r\n\r\n", "On Tue, Jan 5, 2027 at 8:00 AM Stranger <\r\nnotifications@github.com> wrote:", "\r\ntheirs", ""},
		{"Mine.\n", "-----Original Message-----\nFrom: Stranger\nSubject: Re: x", "\n\ntheirs", ""},
		{"Mine.\n\n", "", "Stranger ritaði\ntheirs\n\n", "Reply to this email directly."},
	} {
		text := c.own + c.header + c.message + c.footer
		m, found := Lay(text).Mail()
		require.True(t, found, text)
		assert.True(t, MayQuote(text))
		assert.Equal(t, fmt.Sprint(c), fmt.Sprint(struct{ a, b, c, d string }{text[:m.Header], text[m.Header:m.Body], text[m.Body:m.Footer], text[m.Footer:]}))
	}
}

func BenchmarkLay(b *testing.B) { markdowntest.Benchmark(b, func(text string) { Lay(text) }) }
