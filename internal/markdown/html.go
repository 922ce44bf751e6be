package markdown

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"golang.org/x/net/html"
)

// elements mark their content, to the end of the text if they are left open.
var elements = map[string]Mark{
	"code": Code, "pre": Code, "tt": Code, "kbd": Code, "samp": Code,
	"blockquote": Cited, "q": Cited, "a": Aside,
}

// foreign elements hold no prose. GitHub allows none of them, and a lone one
// is someone naming it, so they count only when closed.
var foreign = []string{"script", "style", "textarea", "template", "noscript", "iframe", "svg", "math", "rp"}

// breaking tags part the words on either side.
var breaking = []string{
	"br", "hr", "p", "div", "li", "dt", "dd", "td", "th", "img", "pre", "blockquote",
	"details", "summary", "h1", "h2", "h3", "h4", "h5", "h6",
}

// shownAttributes have an effect that a reader can see or hover over.
var shownAttributes = []string{
	"href", "src", "srcset", "media", "alt", "title", "width", "height", "align", "valign",
	"colspan", "rowspan", "start", "type", "open", "dir", "lang",
}

var attribute = regexp.MustCompile(`\s+([^\s=>/]+)\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*)`)

func (p *painter) keepRaw(start, stop int) {
	if p.raw == nil {
		p.raw = bytes.Repeat([]byte(" "), len(p.source))
	}
	copy(p.raw[start:], p.source[start:stop])
	p.paint(start, stop, Shown) // until html finds the tags
}

func (p *painter) htmlBlock(n *ast.HTMLBlock, m Mark) (end int) {
	for _, line := range n.Value.Segments() {
		p.keepRaw(line.Start, line.Stop)
		p.paint(line.Start, line.Stop, m|Inline)
		end = line.Stop
	}
	if end < len(p.raw) {
		p.raw[end] = '>' // the next block's own tag would end a tag left open
	}
	return end
}

// html reads all raw HTML as one stream, as a browser does: a comment or an
// element that one block opens runs on through the Markdown that follows.
func (p *painter) html() {
	if p.raw == nil {
		return
	}
	open := map[string][]int{}
	tokens := html.NewTokenizer(bytes.NewReader(p.raw))
	for start, stop := 0, 0; ; start = stop {
		kind := tokens.Next()
		stop += len(tokens.Raw())
		switch kind {
		case html.TextToken:
		case html.CommentToken, html.DoctypeToken:
			p.comment(start, stop)
		case html.ErrorToken:
			p.unpaint(start, len(p.raw), Shown) // a tag that never ends
			for name, starts := range open {
				if len(starts) > 0 {
					p.paint(starts[0], len(p.raw), elements[name])
				}
			}
			return
		default:
			tokens.NextIsNotRawText() // GitHub escapes the tags that would start it
			name, _ := tokens.TagName()
			p.tag(string(name), start, stop)
			p.nest(open, string(name), kind == html.EndTagToken, start, stop)
		}
	}
}

func (p *painter) comment(start, stop int) {
	if p.source[stop-1] != '>' && stop < len(p.source) {
		stop-- // the ">" that htmlBlock supplied
	}
	p.paint(start, stop, Hidden)
}

func (p *painter) tag(name string, start, stop int) {
	p.unpaint(start, stop, Shown)
	if slices.Contains(breaking, name) {
		p.unpaint(start, stop, Inline)
	}
	if bytes.IndexByte(p.raw[start:stop], '=') < 0 {
		return
	}
	for _, at := range attribute.FindAllSubmatchIndex(p.raw[start:stop], -1) {
		if !slices.Contains(shownAttributes, strings.ToLower(string(p.raw[start+at[2]:start+at[3]]))) {
			p.paint(start+at[0], start+at[1], Hidden)
		}
	}
}

// nest paints an element's content when the outermost of its name closes.
func (p *painter) nest(open map[string][]int, name string, closing bool, start, stop int) {
	m, starts := elements[name], open[name]
	if slices.Contains(foreign, name) {
		m = Aside
	}
	switch {
	case m == 0:
	case !closing:
		open[name] = append(starts, stop)
	case len(starts) > 0:
		open[name] = starts[:len(starts)-1]
		if len(starts) == 1 {
			p.paint(starts[0], start, m)
		}
	}
}

func (p *painter) unpaint(start, stop int, m Mark) {
	for i := start; i < stop; i++ {
		p.Marks[i] &^= m
	}
}
