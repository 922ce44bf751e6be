package markdown

import (
	"bytes"
	"slices"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// GitHub's own limits, which also keep a failed link from being read far.
const (
	maxParentheses = 32
	maxLabel       = 999
)

// links parses links and images. goldmark's parser looks back over the whole
// block at every closing bracket.
type links struct{}

// bracket is a "[" or "![" that may yet open a link.
type bracket struct {
	ast.BaseInline
	at     text.Segment
	bottom *parser.Delimiter // the last emphasis mark before it
	nested bool              // another bracket follows, so its text is no label
}

var kindBracket = ast.NewNodeKind("Bracket")

func (*bracket) Kind() ast.NodeKind          { return kindBracket }
func (b *bracket) Dump([]byte) *ast.NodeDump { return ast.NewNodeDump(b, nil) }

func (b *bracket) image() bool { return b.at.Len() == len("![") }

func (b *bracket) giveUp(block text.Reader) { b.Parent().ReplaceChild(b, textAt(b.at, block)) }

// target is where a link leads, as written.
type target struct{ to, title []byte }

func (t target) node(image bool, decoder text.Decoder) ast.Node {
	to, title := text.NewSingleLineValue(t.to, decoder), ast.WithLinkTitle(text.NewMultiLineValue(t.title, decoder))
	if image {
		return ast.NewImage(to, title)
	}
	return ast.NewLink(to, title)
}

func (links) Trigger() []byte { return []byte("![]") }

func (links) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	b := notesOf(pc).in(parent)
	line, at := block.PeekLine()
	width := 1
	switch {
	case line[0] == ']':
		return closeLink(b, block, pc)
	case bytes.HasPrefix(line, []byte("![")):
		width = 2
	case line[0] == '!':
		return nil
	}
	if len(b.brackets) > 0 {
		b.brackets[len(b.brackets)-1].nested = true
	}
	open := &bracket{at: at.WithStop(at.Start + width), bottom: pc.LastDelimiter()}
	open.Init(open)
	b.brackets = append(b.brackets, open)
	block.Advance(width)
	return open
}

func (links) CloseBlock(parent ast.Node, block text.Reader, pc parser.Context) {
	for _, open := range notesOf(pc).in(parent).brackets {
		open.giveUp(block)
	}
}

func closeLink(b *blockNotes, block text.Reader, pc parser.Context) ast.Node {
	if len(b.brackets) == 0 {
		return nil
	}
	open := b.brackets[len(b.brackets)-1]
	b.brackets = b.brackets[:len(b.brackets)-1]
	var t target
	n := notesOf(pc)
	// Images may nest, so they get the bound of blocks.
	if !open.image() && open.at.Start < b.linkEnd || open.image() && open.nested && len(b.brackets) > maxDepth || !n.resolve(&t, open, block) {
		open.giveUp(block)
		return nil
	}
	if pc.LastDelimiter() != open.bottom {
		parser.ProcessDelimiters(open.bottom, pc)
	}
	link := t.node(open.image(), block.Decoder())
	for child := open.NextSibling(); child != nil; child = open.NextSibling() {
		link.AppendChild(child)
	}
	b.node.RemoveChild(open)
	if open.image() {
		return link
	}
	_, end := block.Position()
	b.linkEnd = end.Start
	if !link.HasChildren() {
		n.emptyLinks = append(n.emptyLinks, open.at.WithStop(end.Start))
	}
	return link
}

// resolve reads from a closing bracket to the end of the link, if it is one.
func (n *notes) resolve(t *target, open *bracket, block text.Reader) bool {
	_, closer := block.Position()
	block.Advance(1)
	line, after := block.Position()
	if block.Peek() == '(' && inlineTarget(t, block) {
		return true
	}
	block.SetPosition(line, after)
	var own []byte
	if !open.nested {
		own = block.Source()[open.at.Stop:closer.Start]
	}
	if bytes.HasPrefix(own, []byte("^")) {
		n.used[labelKey(own)] = true
		return false
	}
	label, ok := enclosed(block, '[', ']')
	if !ok {
		block.SetPosition(line, after)
	}
	if util.IsBlank(label) {
		label = own
	}
	key := labelKey(label)
	definition := n.defined[key]
	if definition == nil {
		return false
	}
	n.used[key] = true
	*t = definition.target
	return true
}

// inlineTarget reads `(destination "title")`.
func inlineTarget(t *target, block text.Reader) bool {
	block.Advance(1)
	block.SkipSpaces()
	to, ok := destination(block)
	if !ok {
		return false
	}
	var name []byte
	if _, spaces, _ := block.SkipSpaces(); spaces > 0 && block.Peek() != ')' {
		if name, ok = title(block); !ok {
			return false
		}
		block.SkipSpaces()
	}
	if block.Peek() != ')' {
		return false
	}
	block.Advance(1)
	*t = target{to, name}
	return true
}

func destination(block text.Reader) ([]byte, bool) {
	line, _ := block.PeekLine()
	angled := block.Peek() == '<'
	depth, i := 0, 0
	for ; i < len(line); i++ {
		switch c := line[i]; {
		case escapes(line, i):
			i++
		case angled && c == '>':
			block.Advance(i + 1)
			return line[1:i], true
		case angled && c == '<' && i > 0, depth > maxParentheses:
			return nil, false
		case angled:
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == ')' || util.IsSpace(c):
			line = line[:i]
		}
	}
	block.Advance(len(line))
	return line, !angled && depth == 0
}

func title(block text.Reader) ([]byte, bool) {
	if c := block.Peek(); c == '"' || c == '\'' {
		return enclosed(block, c, c)
	}
	return enclosed(block, '(', ')')
}

// enclosed reads a label or a title. It stops at the next opener, so no byte
// is read for more than one attempt.
func enclosed(block text.Reader, opener, closer byte) ([]byte, bool) {
	if block.Peek() != opener {
		return nil, false
	}
	block.Advance(1)
	var content []byte
	for line, _ := block.PeekLine(); line != nil; line, _ = block.PeekLine() {
		for i := 0; i < len(line); i++ {
			switch c := line[i]; {
			case escapes(line, i):
				i++
			case c == closer:
				block.Advance(i + 1)
				return append(content, line[:i]...), true
			case c == opener:
				return nil, false
			}
		}
		content = append(content, line...)
		block.AdvanceLine()
	}
	return nil, false
}

func escapes(line []byte, i int) bool {
	return line[i] == '\\' && i+1 < len(line) && util.IsPunct(line[i+1])
}

// labelKey folds a label's case and spacing, and the marks of a quotation that
// it was wrapped in. It is empty for what cannot be a label.
func labelKey(label []byte) string {
	if len(label) == 0 || len(label) > maxLabel {
		return ""
	}
	words := slices.DeleteFunc(bytes.Fields(label), func(word []byte) bool { return string(word) == ">" })
	return util.ToLinkReference(bytes.Join(words, []byte(" ")))
}
