package markdown

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	east "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
)

// lowerDeclaration, such as "<!doctype", is HTML to goldmark, but text that GitHub shows.
var lowerDeclaration = regexp.MustCompile(`^ {0,3}<![a-z]`)

type htmlBlocks struct{ parser.BlockParser }

func (h htmlBlocks) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if line, _ := reader.PeekLine(); lowerDeclaration.Match(line) {
		return nil, parser.NoChildren
	}
	return h.BlockParser.Open(parent, reader, pc)
}

type inlineHTML struct{ parser.InlineParser }

func (h inlineHTML) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	if line, _ := block.PeekLine(); lowerDeclaration.Match(line) {
		return nil
	}
	return h.InlineParser.Parse(parent, block, pc)
}

// beforeTables keeps the lines above a table a paragraph. Given "---" under the
// table, goldmark would make them a heading, and move it there.
type beforeTables struct{}

func (beforeTables) Transform(node *ast.Paragraph, reader text.Reader, _ parser.Context) {
	if _, ok := node.NextSibling().(*east.Table); ok {
		last := &node.Source()[len(node.Source())-1]
		*last = last.TrimRightSpace(reader.Source())
		settle(node)
	}
}

// settle replaces a paragraph with a copy, which goldmark makes nothing else of.
func settle(node *ast.Paragraph) ast.Node {
	plain := ast.NewParagraph()
	plain.SetSource(node.Source())
	plain.SetBlankPreviousLines(node.HasBlankPreviousLines())
	node.Parent().ReplaceChild(node, plain)
	return plain
}

// normalize mends, without moving any byte, what goldmark reads otherwise than
// GitHub: a byte order mark, a lone CR, and U+FFFD, which it takes for the end
// of the input inside a tag.
func normalize(body string) []byte {
	source := []byte(strings.ReplaceAll(body, "\uFFFD", "\uFFFC"))
	if bytes.HasPrefix(source, []byte("\uFEFF")) {
		copy(source, "  \n")
	}
	for i, c := range source {
		if c == '\r' && (i+1 == len(source) || source[i+1] != '\n') {
			source[i] = '\n'
		}
	}
	return source
}
