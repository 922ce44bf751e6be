package trust

import (
	"bytes"
	"cmp"
	"html"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"

	"sallyport/internal/markdown"
)

// An outline is a report as a reader sees it: whatever serves as a heading
// holds what follows it, and a list item holds its sub-items.
type node struct {
	kind     nodeKind
	text     string // on one line, with bold type and code spans as in Markdown
	phrases  []phrase
	level    int    // of a heading
	follows  bool   // a paragraph that continues the block before it
	settled  bool   // an earlier round's finding, which the reviewer found mended
	code     string // of a code block
	children []*node
}

type nodeKind uint8

const (
	paragraph nodeKind = iota
	item               // of a list, or a table's row
	heading
	quoted // code or a quotation, which is never counted
	rule
)

// The levels of headings. Markdown's own are 2, 4 … 12.
const (
	detailsLevel   = 0 // only its end tag closes it
	boldNameLevel  = 14
	boldTitleLevel = 16
)

func newNode(kind nodeKind, text string) *node {
	text = strings.TrimSpace(text)
	return &node{kind: kind, text: text, phrases: split(text)}
}

type outliner struct {
	vocabulary
	open  []*node // the root, then each heading that is still open
	doubt *string
}

// outline also returns a reason to doubt that all of the text was seen, if there is one.
func outline(text string, v vocabulary) (nodes []*node, doubt string, err error) {
	root := &node{}
	err = (&outliner{v, []*node{root}, &doubt}).parse(text)
	return root.children, doubt, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (o *outliner) parse(text string) error {
	document, err := markdown.Parse(lineEnds.Replace(text))
	if err != nil {
		return err
	}
	return o.blocks(document.Root.FirstChild(), document.Source)
}

func (o *outliner) top() *node { return o.open[len(o.open)-1] }

func (o *outliner) add(n *node) { o.top().children = append(o.top().children, n) }

func (o *outliner) addHeading(n *node, level int) {
	n.kind, n.level = heading, level
	for level != detailsLevel && o.top().level >= level {
		// "## 1. Leak" after "## Critical" is a finding of that section, though no deeper.
		if top := o.top(); top.level == level && numbered(n) && !numbered(top) && o.section(top.phrases).rank != unrated && !o.namesSection(n) &&
			(len(top.children) == 0 || !saysNone(top.children[0].phrases)) {
			n.level++
			break
		}
		o.open = o.open[:len(o.open)-1]
	}
	o.add(n)
	o.open = append(o.open, n)
}

func numbered(n *node) bool { return len(unnumbered(n.phrases)) < len(n.phrases) }

func (o *outliner) namesSection(n *node) bool {
	return o.section(n.phrases).rank != unrated || !numbered(n) && topicOf(n.phrases) != otherTopic
}

func (o *outliner) blocks(block ast.Node, source []byte) (err error) {
	for ; block != nil && err == nil; block = block.NextSibling() {
		switch block := block.(type) {
		case *ast.Heading:
			o.addHeading(newNode(heading, strings.ReplaceAll(flatten(block, source), "\n", " ")), 2*block.Level)
		case *ast.Paragraph:
			o.paragraphs(statements(flatten(block, source)), false)
		case *ast.List:
			for entry := block.FirstChild(); entry != nil && err == nil; entry = entry.NextSibling() {
				err = o.item(entry.FirstChild(), source)
			}
		case *gfm.Table:
			o.table(block, source)
		case *ast.HTMLBlock:
			err = o.html(block.Value.Str(source))
		case *gfm.FootnoteDefinition:
			err = o.blocks(block.FirstChild(), source)
		case *ast.ThematicBreak:
			o.add(&node{kind: rule})
		case *ast.Blockquote:
			o.add(newNode(quoted, flatten(block, source)))
		case *ast.CodeBlock:
			o.code(block, source)
		}
	}
	return err
}

var swallowed = regexp.MustCompile(`(?i)critical|important|flaw_found|verdict`)

func (o *outliner) code(block *ast.CodeBlock, source []byte) {
	code := block.Value.Str(source)
	o.add(&node{kind: quoted, code: code})
	if lines := block.Value.Segments(); block.CodeBlockKind == ast.CodeBlockKindFenced && len(lines) > 0 &&
		len(bytes.TrimSpace(source[lines[len(lines)-1].Stop:])) == 0 && swallowed.MatchString(code) {
		*o.doubt = "a code block that is never closed may hide findings"
	}
}

func (o *outliner) item(first ast.Node, source []byte) error {
	lines := []string{""}
	if first != nil && (first.Kind() == ast.KindParagraph || first.Kind() == ast.KindHeading) {
		lines, first = statements(flatten(first, source)), first.NextSibling()
	}
	entry := newNode(item, lines[0])
	o.add(entry)
	inner := &outliner{o.vocabulary, []*node{entry}, o.doubt}
	inner.paragraphs(lines[1:], true)
	return inner.blocks(first, source)
}

var boldLine = regexp.MustCompile(`^[^\pL*]*\*\*[^*]+\*\*[^\pL(]*(?:\([^()]*\))?[^\pL]*$`)

// paragraphs adds a paragraph's statements. Some of them serve as headings.
func (o *outliner) paragraphs(lines []string, follows bool) {
	for _, line := range lines {
		n := newNode(paragraph, line)
		n.follows, follows = follows, true
		introduces := strings.HasSuffix(strings.TrimRight(n.text, "* "), ":")
		bold := strings.Contains(n.text, "**") && boldLine.MatchString(n.text)
		switch {
		case len(n.phrases) == 0:
			continue
		case o.counts(n.phrases) && !introduces && !strings.Contains(n.text, "("), saysNone(n.phrases), fieldName(n) && !o.namesSection(n):
			o.add(n)
		case o.section(n.phrases).rank != unrated && !o.tag(n.phrases).field,
			(bold || introduces) && len(n.phrases) == 1 && o.namesSection(n),
			bold && !numbered(n) && o.top().level != boldNameLevel && o.looseSection(n.phrases).rank != unrated:
			o.addHeading(n, boldNameLevel)
		case bold && !introduces && !o.tag(n.phrases).field:
			o.addHeading(n, boldTitleLevel)
		default:
			o.add(n)
		}
	}
}

// startsAnew matches a line that is not merely the line before it, wrapped.
var startsAnew = regexp.MustCompile(`^(?:[^\pL\x60"'(]|\x60\[|[A-Z][A-Z0-9_]+\b|[\pL\pN _-]{1,40}(?::| [—–-] |\(\d)|(?i:critical|important|suggestions?)(?: \pL+)?$)`)

// statements splits a paragraph where a new line says a new thing. It returns at least one.
func statements(text string) []string {
	var all, lines []string
	for line := range strings.SplitSeq(text, "\n") {
		line = strings.TrimSpace(line)
		if len(lines) > 0 && (startsAnew.MatchString(line) || len(lines) == 1 && (strings.HasSuffix(lines[0], "**") || strings.HasSuffix(lines[0], ":"))) {
			all, lines = append(all, strings.Join(lines, " ")), nil
		}
		lines = append(lines, line)
	}
	return append(all, strings.Join(lines, " "))
}

var plainText = strings.NewReplacer("`", "'", "\n", " ", `\_`, "_")

// flatten returns the text of a block as it reads.
func flatten(block ast.Node, source []byte) string {
	var out strings.Builder
	_ = ast.Walk(block, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // the walker returns no error
		switch n.(type) {
		case *ast.Emphasis:
			out.WriteString("*")
		case *ast.Strong:
			out.WriteString("**")
		case *ast.Image:
			out.WriteString(cmp.Or(when(entering, "["), "]"))
		}
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Text:
			out.WriteString(plainText.Replace(n.Value.Str(source)))
			out.WriteString(when(n.SoftLineBreak() || n.HardLineBreak(), "\n"))
		case *ast.AutoLink:
			out.WriteString(n.Label.Str(source))
		case *ast.CodeSpan:
			out.WriteString("`" + plainText.Replace(n.Value.Value(source)) + "`")
		case *ast.RawHTML:
			out.WriteString(strings.ReplaceAll(untag(n.Value.Str(source)), "\n\n", "\n"))
		case *ast.Paragraph, *ast.Heading:
			out.WriteString(when(markdown.Checkbox(n) == extension.TaskStatusActive, "☐ "))
		}
		return ast.WalkContinue, nil
	})
	return html.UnescapeString(out.String())
}
