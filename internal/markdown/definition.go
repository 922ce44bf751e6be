package markdown

import (
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// definitions takes link reference definitions off the front of a paragraph.
// goldmark's transformer copies the remaining lines once for each.
type definitions struct{}

func (definitions) Transform(node *ast.Paragraph, reader text.Reader, pc parser.Context) {
	lines, parent, n := linesOf(node), node.Parent(), notesOf(pc)
	block := text.NewBlockReader(reader.Source(), node.Lines())
	taken := 0
	for taken < len(lines) {
		block.SetPosition(taken, lines[taken])
		definition, last := readDefinition(block)
		if definition == nil {
			break
		}
		if key := labelKey(definition.Label); n.defined[key] == nil {
			n.defined[key] = definition
		}
		definition.Lines().AppendAll(lines[taken : last+1])
		parent.InsertBefore(parent, node, definition)
		taken = last + 1
	}
	if taken == len(lines) {
		parent.RemoveChild(parent, node)
		return
	}
	node.Lines().SetSliced(taken, len(lines))
}

// readDefinition reads `[label]: destination "title"`, and returns it with the
// number of its last line.
func readDefinition(block text.Reader) (*ast.LinkReferenceDefinition, int) {
	block.SkipSpaces()
	label, ok := enclosed(block, '[', ']')
	if !ok || block.Peek() != ':' || labelKey(label) == "" {
		return nil, 0
	}
	block.Advance(1)
	if _, _, more := block.SkipSpaces(); !more {
		return nil, 0
	}
	last, _ := block.Position()
	to, ok := destination(block)
	if !ok {
		return nil, 0
	}
	complete := atLineEnd(block, last)
	if _, spaces, _ := block.SkipSpaces(); spaces > 0 {
		name, ok := title(block)
		if line, _ := block.Position(); ok && atLineEnd(block, line) {
			return ast.NewLinkReferenceDefinition(label, to, name), line
		}
	}
	if !complete {
		return nil, 0
	}
	return ast.NewLinkReferenceDefinition(label, to, nil), last
}

func atLineEnd(block text.Reader, line int) bool {
	rest, _ := block.PeekLine()
	now, _ := block.Position()
	return now > line || util.IsBlank(rest)
}
