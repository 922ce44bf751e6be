package inert

import (
	"strings"
	"unicode/utf8"
)

// minLimit is the smallest size to which Split cuts.
const minLimit = 4096

// Split is Markdown for a text that may not fit one comment. Each part is inert
// by itself and takes at most limit bytes, or 4,096 if that is more. It splits
// between blocks where it can, and leaves nothing out.
func Split(text string, limit int, commands ...string) []string {
	limit = max(limit, minLimit)
	w := writer{commands: commands}
	var parts []string
	var part strings.Builder
	for _, b := range w.document(clean(text)) {
		for _, piece := range b.pieces(limit, commands) {
			if part.Len() > 0 && part.Len()+len(b.separator())+len(piece) > limit {
				parts = append(parts, part.String())
				part.Reset()
			}
			if part.Len() > 0 {
				part.WriteString(b.separator())
			}
			part.WriteString(piece)
			b.tight = false
		}
	}
	if part.Len() > 0 {
		parts = append(parts, part.String())
	}
	return parts
}

func (b block) pieces(limit int, commands []string) []string {
	if whole := defuse(b.text, commands...); len(whole) <= limit {
		return []string{whole}
	}
	if b.wrap == nil {
		// A cut can turn code into prose, so each piece is made inert again.
		b.body, b.wrap = b.text, func(piece string) string { return Markdown(piece, commands...) }
	}
	var pieces []string
	for rest, size := b.body, limit-minLimit/4; rest != ""; {
		head := rest[:cut(rest, size)]
		piece := b.wrap(head)
		if len(piece) > limit {
			size /= 2
			continue
		}
		pieces, rest = append(pieces, piece), rest[len(head):]
	}
	return pieces
}

// cut returns where to end a piece of at most size bytes: after a line, else
// after a word, else after a character.
func cut(text string, size int) int {
	if len(text) <= size {
		return len(text)
	}
	for _, after := range []byte{'\n', ' '} {
		if i := strings.LastIndexByte(text[:size], after); i >= size/2 {
			return i + 1
		}
	}
	for !utf8.RuneStart(text[size]) {
		size--
	}
	return size
}
