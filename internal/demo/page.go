package demo

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

const (
	pageWidth  = 100
	labelWidth = 16 // the text of actions and outcomes starts after it
)

// style is a terminal's code for one.
type style string

const (
	bold    style = "1"
	faint   style = "2"
	barred  style = "31"
	good    style = "32"
	waiting style = "33"
)

// page lays the story out: what someone does, and under it what came of that.
type page struct {
	out   io.Writer
	color bool
	begun bool
}

func (p *page) print(line string) {
	p.begun = true
	if _, err := fmt.Fprintln(p.out, line); err != nil {
		panic(stop{fmt.Errorf("printing the demo: %w", err)})
	}
}

func (p *page) paint(s style, text string) string {
	if !p.color {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (p *page) heading(text string) {
	if p.begun {
		p.print("")
	}
	p.print(p.paint(bold, text))
}

func (p *page) prose(format string, args ...any) {
	for _, line := range wrap(fmt.Sprintf(format, args...), pageWidth) {
		p.print(line)
	}
}

func (p *page) action(who, format string, args ...any) {
	p.row(bold, "  "+who, fmt.Sprintf(format, args...))
}

func (p *page) outcome(s style, word, format string, args ...any) {
	p.row(s, "  -> "+word, fmt.Sprintf(format, args...))
}

func (p *page) quote(text string) {
	for _, line := range wrap(text, pageWidth-labelWidth-2) {
		p.print(strings.Repeat(" ", labelWidth) + p.paint(faint, "| "+line))
	}
}

func (p *page) row(s style, label, text string) {
	margin := p.paint(s, label) + strings.Repeat(" ", max(labelWidth-len(label), 1))
	for _, line := range wrap(text, pageWidth-labelWidth) {
		p.print(margin + line)
		margin = strings.Repeat(" ", labelWidth)
	}
}

// wrap breaks text between words. A word longer than width has a line to itself.
func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
