package markdown

import (
	"bytes"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
)

// Past these bounds, marks are read as plain text. Nothing is refused.
const (
	maxDepth      = 40  // open blocks: a quotation takes one, a list two
	maxDelimiters = 256 // runs of *, _ or ~ in one block
	maxRun        = 8   // the length of such a run
	cellsPerByte  = 2   // a table's cells, with those that short rows leave out
)

// shallow bounds nesting: every line is offered to every open block, and
// goldmark and our callers recurse over the tree.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if atMaxDepth(parent, pc) {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// shallowFootnotes opens a paragraph where a footnote would be too deep.
type shallowFootnotes struct{ parser.BlockParser }

func (shallowFootnotes) Trigger() []byte             { return []byte("[") }
func (shallowFootnotes) CanInterruptParagraph() bool { return true }

func (s shallowFootnotes) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if !atMaxDepth(parent, pc) {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// atMaxDepth reports whether a block may hold no further container, and notes it if so.
func atMaxDepth(block ast.Node, pc parser.Context) bool {
	depth := 0
	for n := block.Parent(); n != nil; n = n.Parent() {
		depth++
	}
	if depth >= maxDepth {
		notesOf(pc).flattened[block] = true
	}
	return depth >= maxDepth
}

// rationed bounds emphasis and strikethrough, which nest, and where a closer
// searches the openers before it. It leaves a run within bounds to their parsers.
type rationed struct{}

func (rationed) Trigger() []byte { return []byte("*_~") }

func (rationed) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	line, _ := block.PeekLine()
	b := notesOf(pc).in(parent)
	if n := run(line); n > maxRun || b.delimiters == maxDelimiters {
		return literal(block, n)
	}
	b.delimiters++
	return nil
}

// indexedCode spares the search to the end of the block for backticks that
// nothing closes.
type indexedCode struct{ parser.InlineParser }

func (c indexedCode) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	b := notesOf(pc).in(parent)
	if b.lastTicks == nil {
		b.lastTicks = map[int]int{}
		for _, line := range linesOf(parent) {
			for i := line.Start; i < line.Stop; i++ {
				if block.Source()[i] == '`' {
					n := run(block.Source()[i:line.Stop])
					b.lastTicks[n] = i
					i += n
				}
			}
		}
	}
	line, at := block.PeekLine()
	if n := run(line); b.lastTicks[n] <= at.Start {
		return literal(block, n)
	}
	node := c.InlineParser.Parse(parent, block, pc)
	if span, ok := node.(*ast.CodeSpan); ok {
		notesOf(pc).code[span] = span.Value
	}
	return node
}

// denseTables refuses a table of many columns and many short rows, each of
// which goldmark would pad to the full width.
type denseTables struct{}

func (denseTables) Transform(node *ast.Paragraph, reader text.Reader, pc parser.Context) {
	columns, size := 0, 0
	for _, line := range linesOf(node) {
		size += line.Len()
		if row := reader.Source()[line.Start:line.Stop]; len(bytes.Trim(row, "|-: \t\r\n")) == 0 {
			columns = max(columns, bytes.Count(row, []byte("|")))
		}
	}
	if columns*len(node.Source()) > cellsPerByte*size {
		notesOf(pc).flattened[settle(node)] = true
	}
}

// run returns how many times the line's first byte is repeated.
func run(line []byte) int {
	n := 1
	for n < len(line) && line[n] == line[0] {
		n++
	}
	return n
}

// literal takes the next n bytes as text.
func literal(block text.Reader, n int) ast.Node {
	_, at := block.Position()
	block.Advance(n)
	return textAt(at.WithStop(at.Start+n), block)
}

func textAt(at text.Segment, block text.Reader) *ast.Text {
	return ast.NewText(text.NewSingleLineValueFromSegment(at, block.Decoder()))
}

func linesOf(block ast.Node) []text.Segment { return block.(ast.BlockNode).Source() }
