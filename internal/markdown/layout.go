package markdown

import (
	"bytes"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	east "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/text"
)

// Mark is a set of facts about one byte. A byte with none is a block's own
// syntax, such as a bullet or a blank line.
type Mark uint8

// The facts.
const (
	Shown  Mark = 1 << iota // text that a reader sees
	Inline                  // part of a run of text; syntax, unless it is also Shown
	Code                    // in a code span, block or element
	Hidden                  // shows nothing, and can go without changing what does
	Quoted                  // in a ">" quotation, lazy lines included
	Cited                   // in an HTML quotation, or on a line that only looks like a ">" one
	Aside                   // not plainly prose: a link's text, or structure past a bound
)

// Has reports whether any of the given facts holds.
func (m Mark) Has(facts Mark) bool { return m&facts != 0 }

// Layout is a text with a Mark for each of its bytes.
type Layout struct {
	Text  string
	Marks []Mark
}

// Lay works out what a reader on GitHub sees of the text.
func Lay(body string) Layout {
	doc, n := parse(body)
	p := painter{Layout: Layout{body, make([]Mark, len(body))}, source: doc.Source, notes: n}
	p.block(doc.Root, 0)
	for _, link := range n.emptyLinks {
		p.paint(link.Start, link.Stop, Hidden)
	}
	for _, line := range n.quoted {
		p.paint(line.Start, line.Stop, Quoted)
	}
	p.html()
	p.typedQuotes()
	return p.Layout
}

// typedMarks begin a line that a reader takes for a quotation, though Markdown
// does not: mail clients and editors escape ">", and Japanese has its own.
var typedMarks = []string{"&gt;", `\>`, "＞"}

func (p *painter) typedQuotes() {
	at := 0
	for line := range bytes.Lines(p.source) {
		start, stop := at+len(line)-len(bytes.TrimLeft(line, " \t")), at+len(bytes.TrimRight(line, "\r\n"))
		at += len(line)
		begins := func(mark string) bool { return strings.HasPrefix(p.Text[start:], mark) }
		if slices.ContainsFunc(typedMarks, begins) && !p.Marks[start].Has(Code|Hidden) {
			p.paint(start, stop, Cited)
		}
	}
}

// Visible returns what a reader sees of Text[start:stop], with white space in
// place of the syntax of blocks.
func (l Layout) Visible(start, stop int) string {
	var b strings.Builder
	for i := start; i < stop; i++ {
		switch m, c := l.Marks[i], l.Text[i]; {
		case m.Has(Hidden):
		case m.Has(Shown) || c == '\n' || c == '\r':
			b.WriteByte(c)
		case !m.Has(Inline):
			b.WriteByte(' ')
		}
	}
	return html.UnescapeString(b.String())
}

type painter struct {
	Layout
	source []byte
	notes  *notes
	raw    []byte // the raw HTML in its place, and spaces for all else; nil if there is none
}

func (p *painter) paint(start, stop int, m Mark) {
	for i := start; i < stop; i++ {
		p.Marks[i] |= m
	}
}

// block paints a node and all below it, and returns where its text ends.
func (p *painter) block(node ast.Node, m Mark) (end int) {
	if p.notes.flattened[node] {
		m |= Aside
	}
	own, lines := Inline, linesOf(node)
	switch n := node.(type) {
	case *ast.Blockquote:
		m |= Quoted
	case *ast.CodeBlock:
		own, lines = own|Shown|Code, n.Value.Segments()
		p.info(n.Info.Index())
	case *ast.HTMLBlock:
		return p.htmlBlock(n, m)
	case *Definition:
		return p.definition(n, m)
	case *east.TableRow:
		p.extraCells(n)
	}
	for _, line := range lines {
		p.paint(line.Start, line.Stop, m|own)
		end = line.Stop
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		if _, ok := child.(ast.InlineNode); ok {
			p.inline(child, 0)
		} else {
			end = max(end, p.block(child, m))
		}
	}
	if note, ok := node.(*east.FootnoteDefinition); ok && !p.notes.used[labelKey([]byte("^"+note.Label.Str(p.source)))] {
		p.paint(note.Pos(), end, Hidden)
	}
	return end
}

func (p *painter) inline(node ast.Node, m Mark) {
	switch n := node.(type) {
	case *ast.Text:
		at := n.Value.Index()
		p.paint(at.Start, at.Stop, m|Shown)
		if n.SoftLineBreak() || n.HardLineBreak() {
			p.paint(at.Stop, min(p.lineEnd(at.Stop)+1, len(p.source)), m|Shown)
		}
	case *ast.RawHTML:
		for _, at := range n.Value.Indices() {
			p.keepRaw(at.Start, at.Stop)
		}
	case *ast.AutoLink:
		p.Marks[n.Pos()] |= Shown | Aside // its "<" stands for it, since e-mail adds such URLs to text
	case *ast.CodeSpan:
		p.codeSpan(p.notes.code[n], m|Shown|Code)
	case *ast.Link, *ast.Image:
		m |= Aside
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		p.inline(child, m)
	}
}

// codeSpan leaves out the space at each end that only pads the code.
func (p *painter) codeSpan(code text.Value, m Mark) {
	lines := code.Indices()
	for _, at := range lines {
		p.paint(at.Start, at.Stop, m)
	}
	if len(code.Value(p.source)) < len(code.Bytes(p.source)) {
		p.Marks[lines[0].Start] &^= m
		p.Marks[lines[len(lines)-1].Stop-1] &^= m
	}
}

var language = regexp.MustCompile(`^[\w+#.:/-]*`)

// info hides what follows the language on a fence's first line.
func (p *painter) info(at text.Index) {
	if !at.IsEmpty() {
		p.paint(at.Start+len(language.Find(p.source[at.Start:at.Stop])), at.Stop, Hidden)
	}
}

// definition hides a definition that no link uses, as in "[//]: # (a note)".
func (p *painter) definition(n *Definition, m Mark) int {
	lines := n.Lines.Segments()
	start, last := lines[0].Start, lines[len(lines)-1]
	stop := last.TrimRightSpace(p.source).Stop
	if !p.notes.used[n.key] || p.notes.defined[n.key] != n {
		m |= Hidden
	}
	p.paint(start, stop, m)
	return stop
}

// extraCells hides what a row holds past the table's last column.
func (p *painter) extraCells(row *east.TableRow) {
	last := row.LastChild()
	if last == nil || len(linesOf(last)) == 0 {
		return
	}
	start := linesOf(last)[0].Stop
	rest := text.NewSegment(start, p.lineEnd(start))
	rest = rest.TrimRightSpace(p.source)
	if pipe := bytes.IndexByte(p.source[start:rest.Stop], '|'); pipe >= 0 {
		p.paint(start+pipe+1, rest.Stop, Hidden)
	}
}

func (p *painter) lineEnd(from int) int {
	if i := bytes.IndexByte(p.source[from:], '\n'); i >= 0 {
		return from + i
	}
	return len(p.source)
}
