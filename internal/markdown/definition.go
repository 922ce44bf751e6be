package markdown

import (
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// Definition is a link reference definition, with the lines that goldmark's own node lacks.
type Definition struct {
	ast.BaseBlock
	Lines text.Lines
	key   string
	target
}

var kindDefinition = ast.NewNodeKind("Definition")

// Kind implements ast.Node.
func (*Definition) Kind() ast.NodeKind { return kindDefinition }

// Dump implements ast.Node.
func (d *Definition) Dump([]byte) *ast.NodeDump { return ast.NewNodeDump(d, nil) }

// definitions takes link reference definitions off the front of a paragraph.
// goldmark's transformer copies the remaining lines once for each.
type definitions struct{}

func (definitions) Transform(node *ast.Paragraph, reader text.Reader, pc parser.Context) {
	lines, parent, n := linesOf(node), node.Parent(), notesOf(pc)
	block := text.NewBlockReader(reader.Source(), lines, reader.Decoder())
	taken := 0
	for taken < len(lines) {
		block.SetPosition(taken, lines[taken])
		definition, last := readDefinition(block)
		if definition == nil {
			break
		}
		if n.defined[definition.key] == nil {
			n.defined[definition.key] = definition
		}
		definition.Init(definition)
		definition.Lines = text.NewLinesFromSegments(lines[taken : last+1])
		parent.InsertBefore(node, definition)
		taken = last + 1
	}
	if taken == len(lines) {
		parent.RemoveChild(node)
		return
	}
	node.SetSource(lines[taken:])
}

// readDefinition reads `[label]: destination "title"`, and returns it with the
// number of its last line.
func readDefinition(block text.Reader) (*Definition, int) {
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
			return &Definition{key: labelKey(label), to: to, title: name}, line
		}
	}
	if !complete {
		return nil, 0
	}
	return &Definition{key: labelKey(label), to: to}, last
}

func atLineEnd(block text.Reader, line int) bool {
	rest, _ := block.PeekLine()
	now, _ := block.Position()
	return now > line || util.IsBlank(rest)
}
