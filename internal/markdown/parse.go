// Package markdown reads a comment as GitHub does, in time proportional to its
// size whatever it holds. Parse gives the tree; Lay says of each byte whether a
// reader sees it, and as what.
//
// The parser is goldmark. Those of its parts that are super-linear on hostile
// input are bounded (bounds.go) or replaced (link.go, definition.go), and those
// that differ from GitHub's are corrected (dialect.go).
package markdown

import (
	"fmt"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// maxBytes is 32 times the size of GitHub's largest comment.
const maxBytes = 8 << 20

// Document is a parsed text. The values of Root's nodes index Source, which
// has the length of the text, so they index the text as well.
type Document struct {
	Source []byte
	Root   ast.Node
}

// Parse reads GitHub Flavored Markdown. Bare URLs stay text, and a footnote's
// definition stays where it was written. Its only error is a text over 8 MiB.
func Parse(body string) (Document, error) {
	if len(body) > maxBytes {
		return Document{}, fmt.Errorf("%d bytes of Markdown is over the limit of %d", len(body), maxBytes)
	}
	doc, _ := parse(body)
	return doc, nil
}

// An extension's parsers cannot be wrapped, so its bounds go before it: footnotes
// are at 999 and 101, strikethrough at 500 and tables at 200.
var gfm = parser.New(
	parser.WithDefaultParsers(false),
	parser.WithExtensions(
		extension.NewTaskListItemParser(), extension.NewFootnoteParser(), extension.NewStrikethroughParser(), extension.NewTableParser(),
	),
	parser.WithBlockParsers(
		util.Prioritized(parser.NewSetextHeadingParser(), 100),
		util.Prioritized(parser.NewThematicBreakParser(), 200),
		util.Prioritized[parser.BlockParser](shallow{parser.NewListParser()}, 300),
		util.Prioritized(parser.NewListItemParser(), 400),
		util.Prioritized(parser.NewCodeBlockParser(), 500),
		util.Prioritized(parser.NewATXHeadingParser(), 600),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
		util.Prioritized[parser.BlockParser](shallow{notedQuotes{parser.NewBlockquoteParser()}}, 800),
		util.Prioritized[parser.BlockParser](htmlBlocks{parser.NewHTMLBlockParser()}, 900),
		util.Prioritized[parser.BlockParser](shallowFootnotes{parser.NewParagraphParser()}, 950),
		util.Prioritized(parser.NewParagraphParser(), 1000),
	),
	parser.WithInlineParsers(
		util.Prioritized[parser.InlineParser](indexedCode{parser.NewCodeSpanParser()}, 10),
		util.Prioritized[parser.InlineParser](links{}, 20), // which leaves a footnote's reference as text
		util.Prioritized(parser.NewAutoLinkParser(), 300),
		util.Prioritized[parser.InlineParser](inlineHTML{parser.NewRawHTMLParser()}, 400),
		util.Prioritized[parser.InlineParser](rationed{}, 450),
		util.Prioritized(parser.NewEmphasisParser(), 500),
	),
	parser.WithParagraphTransformers(
		util.Prioritized[parser.ParagraphTransformer](definitions{}, 100),
		util.Prioritized[parser.ParagraphTransformer](denseTables{}, 150),
		util.Prioritized[parser.ParagraphTransformer](beforeTables{}, 250),
	),
)

// notes is what our parts of the parser learn about one document.
type notes struct {
	block      blockNotes
	defined    map[string]*Definition       // the first for each label
	used       map[string]bool              // labels of links and footnotes
	code       map[*ast.CodeSpan]text.Value // as parsed: in a table, goldmark replaces it with a copy
	emptyLinks []text.Segment
	quoted     []text.Segment    // lines that have a quotation's mark
	flattened  map[ast.Node]bool // nodes whose inner structure passed a bound
}

// blockNotes last for the inline content of one block.
type blockNotes struct {
	node       ast.Node
	lastTicks  map[int]int // where the last run of backticks of each length starts
	delimiters int
	brackets   []*bracket
	linkEnd    int // a link cannot hold a link, so none that starts before this can end
}

var notesKey = parser.NewContextKey()

func notesOf(pc parser.Context) *notes { return pc.Get(notesKey).(*notes) }

func (n *notes) in(block ast.Node) *blockNotes {
	if n.block.node != block {
		n.block = blockNotes{node: block}
	}
	return &n.block
}

// notedQuotes records a quotation's lines. The tree holds only their content,
// and would leave out a fence or a table's rule.
type notedQuotes struct{ parser.BlockParser }

func (q notedQuotes) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	_, line := reader.Position()
	node, state := q.BlockParser.Open(parent, reader, pc)
	if node != nil {
		notesOf(pc).quote(line)
	}
	return node, state
}

func (q notedQuotes) Continue(node ast.Node, reader text.Reader, pc parser.Context) parser.State {
	_, line := reader.Position()
	state := q.BlockParser.Continue(node, reader, pc)
	if state&parser.Continue != 0 {
		notesOf(pc).quote(line)
	}
	return state
}

func (n *notes) quote(line text.Segment) {
	if len(n.quoted) == 0 || n.quoted[len(n.quoted)-1].Stop < line.Stop {
		n.quoted = append(n.quoted, line)
	}
}

func parse(body string) (Document, *notes) {
	n := &notes{
		defined: map[string]*Definition{}, used: map[string]bool{},
		code: map[*ast.CodeSpan]text.Value{}, flattened: map[ast.Node]bool{},
	}
	pc := parser.NewContext()
	pc.Set(notesKey, n)
	source := normalize(body)
	return Document{source, gfm.Parse(source, parser.WithContext(pc))}, n
}
