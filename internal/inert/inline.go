package inert

import (
	"bytes"
	"fmt"
	"html"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"

	"sallyport/internal/markdown"
)

// inliner writes the inside of one block.
type inliner struct {
	*writer
	lineEnd string
	out     []byte
	pending strings.Builder // text as it reads, not yet escaped
	worded  bool            // this line has had a word, so a slash no longer starts it
	inLink  bool
	// checked is how much of out has been searched for an address that GitHub
	// would link, and inAddress whether out then ended inside one.
	checked   int
	inAddress bool
}

var checkboxes = map[extension.TaskStatus]string{extension.TaskStatusCompleted: "[x] ", extension.TaskStatusActive: "[ ] "}

func (w *writer) inlines(block ast.Node, lineEnd string) string {
	line := inliner{writer: w, lineEnd: lineEnd}
	line.syntax(checkboxes[markdown.Checkbox(block)])
	line.children(block)
	return line.String()
}

func (l *inliner) String() string {
	l.flush()
	return string(l.out)
}

func (l *inliner) children(parent ast.Node) {
	var source []byte // the parser cuts text anywhere, even inside an entity
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		text, isText := n.(*ast.Text)
		if isText {
			source = append(source, text.Value.Bytes(l.source)...)
			if text.SoftLineBreak() || text.HardLineBreak() {
				source = append(source, '\n')
			}
			continue
		}
		l.pending.WriteString(decode(source))
		source = source[:0]
		l.node(n)
	}
	l.pending.WriteString(decode(source))
}

var encoded = regexp.MustCompile(`\\[[:punct:]]|&#?\w{1,32};`)

func decode(source []byte) string {
	if !bytes.ContainsAny(source, `\&`) {
		return string(source)
	}
	return encoded.ReplaceAllStringFunc(string(source), func(match string) string {
		if match[0] == '\\' {
			return match[1:]
		}
		return html.UnescapeString(match)
	})
}

var (
	lineBreak = regexp.MustCompile(`(?i)^<br\s*/?>$`)
	styling   = regexp.MustCompile(`(?i)^</?(?:b|strong|em|code|kbd|sub|sup|details|summary)>$`)
)

func (l *inliner) node(n ast.Node) {
	switch n := n.(type) {
	case *ast.CodeSpan:
		l.apart(span(n.Value.Value(l.source)))
	case *ast.Emphasis:
		l.around("*", n)
	case *ast.Strong:
		l.around("**", n)
	case *gfm.Strikethrough:
		l.around("~~", n)
	case *ast.Link:
		l.link(n, "", n.Destination.Bytes(l.source))
	case *ast.Image:
		l.link(n, "image: ", n.Destination.Bytes(l.source))
	case *ast.AutoLink:
		if label := n.Label.Str(l.source); !l.inLink && plainAddress.MatchString(label) {
			l.apart("<" + address(label) + ">")
		} else {
			l.pending.WriteString(label)
		}
	case *ast.RawHTML:
		if tag := n.Value.Bytes(l.source); lineBreak.Match(tag) {
			l.pending.WriteByte('\n')
		} else if !styling.Match(tag) {
			l.pending.Write(tag)
		}
	default:
		l.children(n)
	}
}

var plainAddress = regexp.MustCompile(`^https?://`)

func (l *inliner) syntax(text string) {
	l.flush()
	l.out = append(l.out, text...)
}

// apart writes syntax that must not fuse with what is before it: a bare address
// would swallow its opening, and "!" would make a link an image.
func (l *inliner) apart(text string) {
	l.flush()
	fresh := l.out[l.checked:]
	if space := bytes.LastIndexAny(fresh, " \t\n"); space >= 0 {
		fresh, l.inAddress = fresh[space:], false
	}
	l.inAddress = l.inAddress || bytes.Contains(fresh, []byte("://")) || bytes.Contains(bytes.ToLower(fresh), []byte("www."))
	if l.inAddress && !l.inLink || bytes.HasSuffix(l.out, []byte("`")) && text[0] == '`' || bytes.HasSuffix(l.out, []byte("!")) && text[0] == '[' {
		l.out, l.inAddress = append(l.out, ' '), false
	}
	l.out = append(l.out, text...)
	l.checked = len(l.out)
}

func (l *inliner) around(mark string, n ast.Node) {
	l.syntax(mark)
	l.children(n)
	l.syntax(mark)
}

func (l *inliner) link(n ast.Node, prefix string, destination []byte) {
	if l.linkBytes -= len(destination); l.inLink || l.linkBytes < 0 {
		l.pending.WriteString(prefix)
		l.children(n)
		return
	}
	l.apart("[")
	l.inLink = true
	l.pending.WriteString(prefix)
	l.children(n)
	l.syntax("](" + address(clean(decode(destination))) + ")")
	l.inLink, l.inAddress, l.checked = false, false, len(l.out)
}

// address percent-encodes whatever would mean something if the link were read as text.
func address(url string) string {
	var out strings.Builder
	for i := range len(url) {
		c := url[i]
		if c <= ' ' || strings.IndexByte("<>()[]`\\|@\"'*", c) >= 0 || c == '&' && entity.MatchString(url[i:min(i+40, len(url))]) {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

var (
	entity = regexp.MustCompile(`^&#?\w+;`)
	// path matches what follows the first slash of "/usr/bin" or "/main.go". It takes a
	// letter to keep the second slash alive, without which "/0/" would be a command.
	path = regexp.MustCompile(`^(?:(?:[\w-]*[A-Za-z][\w-]*)?/|[\w-]*\.\w)`)
)

// startsPath reports whether a slash before rest starts a path, and still will once commands are disarmed.
func (l *inliner) startsPath(rest string) bool {
	rest = rest[:min(len(rest), 300)]
	return path.MatchString(rest) && path.MatchString(defuse(rest, l.commands...))
}

func wordy(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) }

// flush writes the pending text so that it reads the same and does nothing.
func (l *inliner) flush() {
	text := clean(l.pending.String())
	l.pending.Reset()
	previous := utf8.RuneError // markup, which may stand for anything
	linked := false            // the word may be a link so far, and an @ after a link is a mention
	for i, r := range text {
		rest := text[i+utf8.RuneLen(r):]
		next, _ := utf8.DecodeRuneInString(rest)
		written := text[i : len(text)-len(rest)]
		switch {
		case r == '\n':
			written, l.worded = l.lineEnd, false
		case r == '@' && (linked || !wordy(previous)) && next != ' ':
			written = deadAt
		case r == '/' && !l.worded && next != ' ' && previous != '/' && !l.startsPath(rest):
			written = deadSlash
		case r == '<':
			written = "&lt;" // not "\<": an address before it would swallow the backslash
		case r == '&' && entity.MatchString(text[i:min(i+40, len(text))]):
			written = "&amp;"
		case r == '\\', r == '`', r == '~' && (next == '~' || previous == '~'),
			r == '*' && (previous != ' ' || next != ' '),
			r == '_' && (!wordy(previous) || !wordy(next)),
			r == '[' && (l.inLink || previous == '!' || next == '!' || next == '^'),
			r == ']' && l.inLink,
			r == '(' && previous == ']':
			written = `\` + written
		}
		l.out = append(l.out, written...)
		l.worded = l.worded || unicode.IsLetter(r)
		linked = linked && !unicode.IsSpace(r) || r == '@' || r == '/' && previous == '/' || r == '.' && strings.EqualFold(text[max(0, i-3):i], "www")
		previous = r
	}
}
