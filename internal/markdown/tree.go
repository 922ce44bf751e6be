package markdown

import (
	"slices"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	east "github.com/yuin/goldmark/v2/extension/ast"
)

// Rows returns a table's header, and then the rows of its body.
func Rows(table *east.Table) []ast.Node {
	rows := []ast.Node{table.FirstChild()}
	if body, ok := table.LastChild().(*east.TableBody); ok {
		rows = slices.AppendSeq(rows, body.Children())
	}
	return rows
}

// Checkbox returns the state of the box that a block's text starts with, or "" for none.
func Checkbox(block ast.Node) extension.TaskStatus {
	if block.PreviousSibling() != nil {
		return ""
	}
	status, _ := extension.TaskStatusOf(block.Parent())
	return status
}
