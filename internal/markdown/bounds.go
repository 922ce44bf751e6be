package markdown

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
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
	depth := 0
	for n := parent.Parent(); n != nil; n = n.Parent() {
		depth++
	}
	if depth >= maxDepth {
		notesOf(pc).flattened[parent] = true
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// rationed bounds emphasis, where each closer searches all openers before it.
type rationed struct{ parser.InlineParser }

func (r rationed) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	line, _ := block.PeekLine()
	b := notesOf(pc).in(parent)
	if n := run(line); n > maxRun || b.delimiters == maxDelimiters {
		return literal(block, n)
	}
	b.delimiters++
	return r.InlineParser.Parse(parent, block, pc)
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
	return c.InlineParser.Parse(parent, block, pc)
}

// denseTables refuses a table of many columns and many short rows, each of
// which goldmark would pad to the full width.
type denseTables struct{ parser.ParagraphTransformer }

func (t denseTables) Transform(node *ast.Paragraph, reader text.Reader, pc parser.Context) {
	columns, size := 0, 0
	for _, line := range linesOf(node) {
		size += line.Len()
		if row := reader.Source()[line.Start:line.Stop]; len(bytes.Trim(row, "|-: \t\r\n")) == 0 {
			columns = max(columns, bytes.Count(row, []byte("|")))
		}
	}
	if columns*node.Lines().Len() > cellsPerByte*size {
		notesOf(pc).flattened[node] = true
		return
	}
	t.ParagraphTransformer.Transform(node, reader, pc)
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
	return ast.NewTextSegment(at.WithStop(at.Start + n))
}

func linesOf(block ast.Node) []text.Segment { return block.Lines().Sliced(0, block.Lines().Len()) }
