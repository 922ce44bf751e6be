package inert

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"

	"sallyport/internal/markdown"
	"sallyport/internal/secret"
)

// Markdown returns text as Markdown that does nothing, and leaves nothing open.
// It must start at the beginning of a line. Commands are the repository's own
// command names, in lower case, which are then disarmed in code as well.
//
// The text is parsed and written anew, not patched, so that every piece of
// syntax in the result is ours, however GitHub would have read the original.
func Markdown(text string, commands ...string) string {
	w := writer{commands: commands}
	return defuse(join(w.document(clean(text))), commands...)
}

// maxNesting bounds the prefix that each line is given. Deeper lists and quotations are flattened.
const maxNesting = 8

type writer struct {
	commands  []string
	source    []byte
	depth     int
	inHTML    bool
	linkBytes int // what links' addresses may still take: one definition can serve any number of links
}

// block is one block of the result.
type block struct {
	text  string
	tight bool // no blank line comes before it
	// If the block is too long, body is cut up and each piece is passed to wrap.
	body string
	wrap func(piece string) string
}

func join(blocks []block) string {
	var out strings.Builder
	for i, b := range blocks {
		if i > 0 {
			out.WriteString(b.separator())
		}
		out.WriteString(b.text)
	}
	return out.String()
}

func (b block) separator() string {
	if b.tight {
		return "\n"
	}
	return "\n\n"
}

func (w *writer) document(text string) []block {
	document, err := markdown.Parse(text)
	if err != nil {
		return []block{w.code(text, "")}
	}
	w.source, w.linkBytes = document.Source, 2*len(text)+4096
	return w.children(document.Root)
}

func (w *writer) children(parent ast.Node) []block {
	var blocks []block
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		blocks = append(blocks, w.block(n)...)
	}
	return slices.DeleteFunc(blocks, func(b block) bool { return b.text == "" })
}

func (w *writer) block(n ast.Node) []block {
	switch n := n.(type) {
	case *ast.Paragraph:
		return []block{{text: paragraph(w.inlines(n, "\n"))}}
	case *ast.Heading:
		return []block{{text: strings.Repeat("#", n.Level) + " " + disown(w.inlines(n, " "))}}
	case *ast.ThematicBreak:
		return []block{{text: "___"}}
	case *ast.CodeBlock:
		name, _ := n.Language(w.source)
		return []block{w.code(n.Value.Str(w.source), name)}
	case *ast.Blockquote:
		return w.nested(n, "> ", "> ")
	case *ast.List:
		return w.list(n)
	case *gfm.Table:
		return []block{w.table(n)}
	case *ast.HTMLBlock:
		return w.html(n.Value.Str(w.source))
	case *gfm.FootnoteDefinition: // shown in place, since a comment can be split between it and its reference
		return append([]block{w.literal("[^" + n.Label.Str(w.source) + "]:")}, w.children(n)...)
	case *markdown.Definition:
		return []block{w.literal(n.Lines.Str(w.source))}
	}
	return nil
}

// literal shows source, such as a link's definition, that GitHub would hide.
func (w *writer) literal(source string) block {
	line := inliner{writer: w, lineEnd: "\n"}
	line.pending.WriteString(strings.Join(slices.DeleteFunc(strings.Split(source, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == ""
	}), "\n"))
	return block{text: paragraph(line.String())}
}

var language = regexp.MustCompile(`^[\w+#.-]{1,30}$`)

// drawn are the languages that GitHub draws, which can fetch what they name.
var drawn = []string{"mermaid", "geojson", "topojson", "stl", "math"}

func (w *writer) code(code, name string) block {
	// A suggestion can be committed with one click, so it must not be one that we altered.
	altered := strings.EqualFold(name, "suggestion") && (defuse(code, w.commands...) != code || strings.Contains(code, secret.Placeholder))
	if altered || !language.MatchString(name) || slices.Contains(drawn, strings.ToLower(name)) {
		name = ""
	}
	if code == "" { // an empty suggestion deletes a line, and a blank one does not
		return block{text: "```" + name + "\n```"}
	}
	return block{text: fence(code, name), body: code, wrap: func(piece string) string {
		return defuse(fence(piece, ""), w.commands...)
	}}
}

// nested returns a container, with first before its first line and rest before the others.
func (w *writer) nested(n ast.Node, first, rest string) []block {
	w.depth++
	blocks := w.children(n)
	w.depth--
	if w.depth >= maxNesting || len(blocks) == 0 {
		return blocks
	}
	lines := strings.Split(join(blocks), "\n")
	for i, line := range lines {
		if lines[i] = first + line; line == "" {
			lines[i] = strings.TrimRight(first, " ")
		}
		first = rest
	}
	return []block{{text: strings.Join(lines, "\n")}}
}

func (w *writer) list(list *ast.List) []block {
	var items []block
	for n := list.FirstChild(); n != nil; n = n.NextSibling() {
		marker := "- "
		if list.IsOrdered() {
			marker = fmt.Sprintf("%d. ", min(list.Start+len(items), 999_999_999))
		}
		item := w.nested(n, marker, strings.Repeat(" ", len(marker)))
		if len(item) > 0 && w.depth < maxNesting && list.IsTight {
			// Only a bullet or "1." can interrupt a paragraph.
			item[0].tight = len(items) > 0 || (marker == "- " || marker == "1. ") && w.depth > 0
		}
		items = append(items, item...)
	}
	return items
}

func (w *writer) table(table *gfm.Table) block {
	var rows []string
	for _, row := range markdown.Rows(table) {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			cells = append(cells, strings.ReplaceAll(disown(w.inlines(cell, "<br>")), "|", `\|`))
		}
		rows = append(rows, "| "+strings.Join(cells, " | ")+" |")
	}
	head := rows[0] + "\n|" + strings.Repeat(" --- |", table.FirstChild().ChildCount())
	b := block{text: strings.Join(append([]string{head}, rows[1:]...), "\n")}
	if len(head) < minLimit/4 {
		b.body = strings.Join(rows[1:], "\n")
		b.wrap = func(piece string) string { return Markdown(head+"\n"+piece, w.commands...) }
	}
	return b
}

var (
	summary   = regexp.MustCompile(`(?is)<summary\b[^<>]*>\s*(.*?)\s*</summary>`)
	details   = regexp.MustCompile(`(?i)</?details\b[^<>]*>`)
	boldMarks = regexp.MustCompile(`(?i)</?(?:b|strong|h\d)>|\*\*`)
)

// html unfolds a <details>, and shows any other HTML as text.
func (w *writer) html(source string) []block {
	if w.inHTML || !details.MatchString(source) && !summary.MatchString(source) {
		return []block{w.literal(source)}
	}
	source = summary.ReplaceAllStringFunc(source, func(element string) string {
		title := strings.Fields(boldMarks.ReplaceAllString(summary.FindStringSubmatch(element)[1], ""))
		return "\n\n**" + strings.Join(title, " ") + "**\n\n"
	})
	inner := writer{commands: w.commands, depth: w.depth, inHTML: true}
	return inner.document(clean(details.ReplaceAllString(source, "\n\n")))
}

var (
	// opener matches a line of a paragraph that would be read as the start of another block.
	opener = regexp.MustCompile(`^(?:#{1,6}(?:\s|$)|>|[-+*](?:\s|$)|[-=|:_*\s]+$|~~~)`)
	number = regexp.MustCompile(`^(\d{1,9})([.)](?:\s|$))`)
)

func paragraph(text string) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		if line = disown(line); line == "" {
			continue
		}
		if opener.MatchString(line) || lines == nil && line[0] == '[' && strings.Contains(text, "]:") {
			line = `\` + line
		}
		lines = append(lines, number.ReplaceAllString(line, `$1\$2`))
	}
	return strings.Join(lines, "\n")
}

// posing matches a line that opens as Sallyport's own do.
var posing = regexp.MustCompile(`(?i)^[^\pL\x60]*sallyport[*_]*(?:\s*[:—–]|\s+(?:review|tally|verdict|delivery|count))`)

func disown(line string) string {
	if line = strings.TrimSpace(line); posing.MatchString(line) {
		return "(The agent wrote:) " + line
	}
	return line
}
