package trust

import (
	"bytes"
	"encoding/json/jsontext"
	"strings"
)

// maxExtraDepth bounds the indentation of each line. What lies deeper is flattened.
const maxExtraDepth = 6

// withExtras adds the members of a JSON object that our schema lacks to a text,
// as a Markdown list. They are then posted, and read like the rest of the text:
// a finding under a key of the agent's own is neither lost nor overlooked.
func withExtras(text string, extras jsontext.Value) string {
	var list strings.Builder
	var names []string // that lead to the next value, and are still to be written
	written := 0       // how many of them have been
	decoder := jsontext.NewDecoder(bytes.NewReader(extras))
	for {
		container, read := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		if err != nil { // the end: it has been parsed once already
			break
		}
		kind := token.Kind()
		if container == '{' && read%2 == 0 && kind == '"' {
			names = append(names, oneLine(strings.ReplaceAll(token.String(), "_", " ")))
			continue
		}
		if kind == '{' || kind == '[' {
			continue
		}
		inObject, _ := decoder.StackIndex(decoder.StackDepth())
		if kind != '}' && kind != ']' && kind != 'n' && token.String() != "" {
			heads, label := names, ""
			if inObject == '{' {
				heads, label = names[:len(names)-1], names[len(names)-1]+": "
			}
			for ; written < len(heads); written++ {
				list.WriteString(bullet(written, heads[written]+":"))
			}
			list.WriteString(bullet(len(heads), label+token.String()))
		}
		if inObject == '{' {
			names = names[:len(names)-1]
			written = min(written, len(names))
		}
	}
	return strings.Join(nonEmpty(text, strings.TrimSuffix(list.String(), "\n")), "\n\n")
}

func bullet(depth int, text string) string {
	indent := strings.Repeat("  ", min(depth, maxExtraDepth))
	return indent + "- " + strings.ReplaceAll(lineEnds.Replace(text), "\n", "\n  "+indent) + "\n"
}
