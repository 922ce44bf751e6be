// Package markdowntest makes the texts that cost a naive reader of Markdown
// more than linear time, for the tests and benchmarks of all that read comments.
package markdowntest

import (
	"fmt"
	"strings"
	"testing"
)

// LargestComment is the size in bytes of GitHub's largest comment.
const LargestComment = 262_144

// Shape is one kind of costly text. No shape leaves a block or an element
// open, so a paragraph after one is read as usual.
type Shape struct {
	Name string
	Text string
}

// Shapes returns every kind, each of about the given size.
func Shapes(size int) []Shape {
	fill := func(unit string) string { return strings.Repeat(unit, size/len(unit)) }
	nest := func(opener, closer string) string {
		n := size / len(opener+closer)
		return strings.Repeat(opener, n) + "a" + strings.Repeat(closer, n)
	}
	count := func(unit func(int) string) string {
		var b strings.Builder
		for i := 1; b.Len() < size; i++ {
			b.WriteString(unit(i))
		}
		return b.String()
	}
	return []Shape{
		{"prose", fill("Plain words in a row. ")},
		{"nested quotes", fill(">")},
		{"spaced quotes", fill("> ")},
		{"lazy lines", nest(">", "b\n")},
		{"stairs of quotes", count(func(i int) string { return strings.Repeat(">", i) + " a\n" })},
		{"quoted lines", fill("> a b\n")},
		{"quotations", count(func(i int) string { return fmt.Sprintf("> w%d\n\n", i) })},
		{"nested lists", fill("- ") + "a"},
		{"blank lines in lists", nest("- ", "\n")},
		{"stairs of lists", count(func(i int) string { return strings.Repeat("  ", i-1) + "- a\n" })},
		{"list items", fill("- a\n")},
		{"nested footnotes", fill("[^a]: ")},
		{"open brackets", fill("[")},
		{"nested brackets", nest("[", "]")},
		{"brackets on lines", fill("[a]\n")},
		{"nested images", nest("![", "](b)")},
		{"nested links", nest("[", "](b)")},
		{"open links", fill("[a](")},
		{"open angled links", fill("[a](<b")},
		{"open titles", fill("[a](b (")},
		{"links with emphasis", fill("*[*a*](b) ")},
		{"links with stars", fill("[ * ](b)")},
		{"definitions", count(func(i int) string { return fmt.Sprintf("[%d]: b\n", i) })},
		{"nested emphasis", nest("*a **a ", " a** a*")},
		{"long emphasis", nest("*", "*")},
		{"mismatched emphasis", fill("*a_ ")},
		{"paragraphs of emphasis", fill(strings.Repeat("*a_ ", 128) + "\n\n")},
		{"underscores", fill("a_")},
		{"tildes", fill("~a ")},
		{"rising backticks", count(func(i int) string { return "a" + strings.Repeat("`", i) })},
		{"escaped backticks", fill("\\`` ")},
		{"wide table", nest("|a", "")[:size/3] + "\n" + fill("|-")[:size/3] + "\n" + fill("a\n")[:size/3]},
		{"escaped pipes", "a|b\n-|-\n" + fill("`\\|`|c\n")},
		{"open comments", fill("a <!-- ")},
		{"nested comments", "a " + nest("<!", "-- x -->")},
		{"comments", fill("a<!---->")},
		{"open tags", "a " + fill("<a b='")},
		{"open instructions", fill("a <? ")},
		{"nested elements", nest("<q>", "</q>")},
		{"entities", fill("&amp")},
		{"invisible", fill("\u200B")},
		{"mentions", fill("@a ")},
		{"slashes", fill("/a-")},
		{"dashes", fill("--a")},
		{"colons", fill("wrote:\n")},
		{"fields", fill("From: a\n\n\n\nb\n")},
		{"addresses", fill("On ***@***\n")},
	}
}

// Benchmark runs read on every shape at two sizes. Where time is linear, both
// report the same MB/s.
func Benchmark(b *testing.B, read func(text string)) {
	small, large := Shapes(LargestComment/8), Shapes(LargestComment)
	for i := range small {
		for _, shape := range []Shape{small[i], large[i]} {
			b.Run(fmt.Sprintf("%s/%dKiB", shape.Name, (len(shape.Text)+512)>>10), func(b *testing.B) {
				b.SetBytes(int64(len(shape.Text)))
				for b.Loop() {
					read(shape.Text)
				}
			})
		}
	}
}
