// Package markdown reads comments as GitHub does.
package markdown

import (
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Document is a parsed text. The segments of Root's nodes index Source.
type Document struct {
	Source []byte
	Root   ast.Node
}

var gfm = goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser()

// Parse reads GitHub Flavored Markdown.
func Parse(body string) (Document, error) {
	source := []byte(body)
	return Document{source, gfm.Parse(text.NewReader(source))}, nil
}
