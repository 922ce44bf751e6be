package markdown

import (
	"unicode"
	"unicode/utf8"
)

// Invisible reports whether the character has no shape of its own: a control,
// a tag, a joiner, a filler, a variation selector or a mark of direction.
// White space and line breaks are not invisible.
func Invisible(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && !unicode.IsSpace(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) &&
		!unicode.IsSpace(r) && !unicode.Is(unicode.Prepended_Concatenation_Mark, r)
}

// Unspaced reports whether the character is of a script that puts no spaces
// between words.
func Unspaced(r rune) bool {
	return r >= '\u0E00' && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan)
}
