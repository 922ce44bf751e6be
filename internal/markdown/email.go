package markdown

import (
	"regexp"
	"slices"
	"strings"
)

// Mail locates the message that an e-mail reply carries along. GitHub passes it
// on in the comment's body, often with no ">" before its lines.
type Mail struct {
	// Text[Header:Body] names the sender, Text[Body:Footer] is what they wrote,
	// and GitHub's own closing lines follow.
	Header, Body, Footer int
	// Marked says that the message is a ">" quotation, so that any other text
	// after Header is the replier's own.
	Marked bool
}

// maxHeader is the length of the longest line that can introduce a message.
const maxHeader = 400

// The words of mail clients. GitHub masks the addresses in a mailed comment,
// its own included.
var (
	addresses = []string{"***@***", "@.***", "notifications@github.com", "reply.github.com"}
	wrote     = strings.Split("wrote|a écrit|schrieb|escribió|escreveu|ha scritto|schreef|skrev|kirjoitti|napisał|napsal|yazdı|"+
		"menulis|đã viết|писал|пишет|έγραψε|כתב|كتب|写道|寫道|のメール|작성", "|")
	dividers = strings.Split("original|original message|original mail|original email|replied message|reply message|forwarded message|"+
		"ursprüngliche nachricht|message d'origine|mensaje original|mensagem original|messaggio originale|oorspronkelijk bericht|"+
		"исходное сообщение|原始邮件|原始郵件|回复的原邮件|元のメッセージ|원본 메일", "|")
	fromFields  = strings.Split("From|Von|De|Da|Van|Från|Fra|Od|От|Від|Kimden|发件人|寄件者|差出人|送信元|보낸 사람|보낸사람", "|")
	otherFields = strings.Split("Sent|Date|To|Cc|Reply-To|Subject|Gesendet|Datum|An|Betreff|Envoyé|À|Objet|Enviado|Enviado el|Enviada em|"+
		"Fecha|Para|Asunto|Assunto|Inviato|Data|A|Oggetto|Verzonden|Aan|Onderwerp|Skickat|Till|Ämne|Sendt|Til|Emne|Wysłano|Do|Temat|"+
		"Отправлено|Кому|Тема|发送时间|发送日期|日期|收件人|抄送|主题|寄件日期|收件者|主旨|送信日時|宛先|件名|보낸 날짜|받는 사람|제목", "|")
	footers = []string{"Reply to this email directly", "You are receiving this because"}

	date      = regexp.MustCompile(`\b(?:19|20)\d\d\b|\d:\d\d|\d/\d\d?/\d\d`)
	opener    = regexp.MustCompile(`(?:\b(?:On|Am|Le|El|Em|Op|Il)|在) `)
	runOnEnd  = regexp.MustCompile(`^[^\n]{0,40}?(?:` + strings.Join(wrote, "|") + `) ?[:：]`)
	replyHTML = regexp.MustCompile(`<div class="(?:email-(?:hidden|quoted)-reply|gmail_quote)[^>]*>`)
	blankLine = regexp.MustCompile(`\S[ \t\r]*\n[ \t\r]*\n`)
)

// MayQuote reports, without parsing, whether the text could hold a quotation.
func MayQuote(text string) bool {
	_, found := findMail(string(normalize(text)))
	return found || strings.Contains(text, ">") || indexAny(text, typedMarks) >= 0
}

// Mail finds the quoted tail of an e-mail reply.
func (l Layout) Mail() (Mail, bool) {
	// A header in code or after ">" is being shown, and starts no tail.
	text := normalize(l.Text)
	for i, m := range l.Marks {
		if m.Has(Code|Quoted) && text[i] != '\n' {
			text[i] = ' '
		}
	}
	m, found := findMail(string(text))
	m.Marked = m.Footer == len(text) && strings.HasPrefix(strings.TrimSpace(l.Text[m.Body:]), ">")
	return m, found
}

func findMail(text string) (Mail, bool) {
	m := Mail{Footer: len(text)}
	if at := indexAny(text, footers); at >= 0 {
		m.Footer = at
	}
	var found bool
	if m.Header, m.Body, found = findHeader(text[:m.Footer]); found || m.Footer == len(text) {
		return m, found
	}
	// The header is in a form that we do not know. Only the first paragraph
	// can be taken for the replier's, and only if another follows it.
	if at := blankLine.FindStringIndex(text[:m.Footer]); at != nil && strings.Trim(text[at[1]:m.Footer], "—- \r\n") != "" {
		m.Header, m.Body = at[1], at[1]
	}
	return m, true
}

func findHeader(text string) (start, stop int, found bool) {
	at := 0
	for line := range strings.Lines(text) {
		end := at + len(strings.TrimRight(line, " \t\r\n"))
		if start, ok := attribution(text, at, end); ok {
			return start, end, true
		}
		if from, to, ok := withinLine(line); ok {
			stop, _ := fields(text, at+to)
			return at + from, stop, true
		}
		// "From:" and "To:" alone may describe a change.
		if name := fieldName(line); name != "" && slices.Contains(fromFields, name) {
			if stop, n := fields(text, at); n > 2 || indexAny(line, addresses) >= 0 || n > 1 && strings.Contains(line, "@") {
				return at, stop, true
			}
		}
		at += len(line)
	}
	return 0, 0, false
}

// attribution reports whether text[at:end] is the last line of "On Tuesday,
// someone wrote:", in any language, and where that starts: clients wrap it.
func attribution(text string, at, end int) (start int, ok bool) {
	line := text[at:end]
	if len(line) > maxHeader || !strings.HasSuffix(line, ":") && !strings.HasSuffix(line, "：") {
		return 0, false
	}
	start = at
	for range 3 {
		header := text[start:end]
		if indexAny(header, wrote) >= 0 && (strings.HasPrefix(header, "On ") || date.MatchString(header)) ||
			indexAny(header, addresses) >= 0 && date.MatchString(header) {
			// The replier's own words may lead the line.
			if from, _, ok := runOn(header); ok {
				start += from
			}
			return start, true
		}
		above := text[max(0, start-maxHeader):max(0, start-1)]
		if above = above[strings.LastIndexByte(above, '\n')+1:]; strings.TrimSpace(above) == "" {
			break
		}
		start -= len(above) + 1
	}
	return at, indexAny(line, addresses) >= 0 && indexAny(line, wrote) >= 0
}

// withinLine finds a header anywhere in a line, since some clients' line breaks
// are lost on the way.
func withinLine(line string) (start, stop int, ok bool) {
	for at := 0; ; {
		n := strings.Index(line[at:], "--")
		if n < 0 {
			break
		}
		start = at + n
		at = len(line) - len(strings.TrimLeft(line[start:], "-"))
		name, rest, closed := strings.Cut(line[at:], "--")
		if closed && slices.Contains(dividers, strings.ToLower(strings.TrimSpace(strings.ReplaceAll(name, "&nbsp;", " ")))) {
			return start, len(line) - len(strings.TrimLeft(rest, "-")), true
		}
	}
	if strings.Contains(line, "<div class=") {
		if at := replyHTML.FindStringIndex(line); at != nil {
			return at[0], at[1], true
		}
	}
	return runOn(line)
}

// runOn finds "On Tuesday, someone <address> wrote:" amid other text.
func runOn(line string) (start, stop int, ok bool) {
	at := indexAny(line, addresses)
	if at < 0 {
		return 0, 0, false
	}
	from := max(0, at-maxHeader)
	end := runOnEnd.FindStringIndex(line[at:])
	for _, open := range slices.Backward(opener.FindAllStringIndex(line[from:at], -1)) {
		if end != nil && date.MatchString(line[from+open[0]:at]) {
			return from + open[0], at + end[1], true
		}
	}
	return 0, 0, false
}

// fields returns the end of the "Name: value" lines at text[at:], and how many
// they are. A line that holds more than a field could is the message itself.
func fields(text string, at int) (stop, n int) {
	stop = at
	for line := range strings.Lines(text[at:]) {
		name := fieldName(line)
		known := slices.Contains(fromFields, name) || slices.Contains(otherFields, name)
		if len(line) > maxHeader || !known && strings.TrimSpace(line) != "" {
			break
		}
		if known {
			stop, n = at+len(strings.TrimRight(line, " \r\n")), n+1
		}
		at += len(line)
	}
	return stop, n
}

func fieldName(line string) string {
	line = strings.TrimLeft(line, "_*| ")
	end := strings.IndexAny(line[:min(len(line), 32)], ":：|")
	return strings.TrimRight(line[:max(end, 0)], "* \u00A0")
}

// indexAny returns the first place where any of the words is, or -1.
func indexAny(text string, words []string) int {
	first := -1
	for _, word := range words {
		if at := strings.Index(text, word); at >= 0 && (first < 0 || at < first) {
			first = at
		}
	}
	return first
}
