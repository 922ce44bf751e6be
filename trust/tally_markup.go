package trust

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	gfm "github.com/yuin/goldmark/v2/extension/ast"

	"sallyport/internal/markdown"
)

var (
	severityColumns = setOf("severity sev level priority rating severity+level")
	beforeColumns   = setOf("before old main base was previously")
	countColumns    = setOf("count counts total number found")
)

// table adds each row as the line that would say the same.
func (o *outliner) table(table *gfm.Table, source []byte) {
	var header []string
	rows := o.top()
	var rated []int // columns that are named for a severity
	severityAt, countAt, perspectiveAt, beforeAt := -1, -1, -1, -1
	for _, row := range markdown.Rows(table) {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			cells = append(cells, strings.TrimSpace(strings.ReplaceAll(flatten(cell, source), "\n", " ")))
		}
		if header == nil {
			header = cells
			for i, cell := range cells {
				words := allWords(split(cell))
				switch name := joinWords(words, " "); {
				case name == "severity" || severityColumns[name] && severityAt < 0:
					severityAt = i
				case countColumns[name]:
					countAt = i
				case beforeColumns[name]:
					beforeAt = i
				case name == "perspective":
					perspectiveAt = i
				case o.exactly(words).rank >= unknown || name == "suggestions":
					rated, header[i] = append(rated, i), o.exactly(words).word
				}
				// A column such as "Earlier finding" serves as the heading of the rows.
				if title := newNode(heading, cell); topicOf(title.phrases) == pastTopic && findingNouns.hasAny(words) && rows == o.top() {
					o.add(title)
					rows = title
				}
			}
			continue
		}
		cells = append(cells, make([]string, max(0, len(header)-len(cells)))...)
		if beforeAt >= 0 {
			cells[beforeAt] = failMark.ReplaceAllString(cells[beforeAt], "")
		}
		if perspectiveAt >= 0 && !skipped.MatchString(strings.Join(cells, " ")) {
			o.add(newNode(paragraph, "Perspective: "+cells[perspectiveAt]))
		}
		if len(rated) > 0 && severityAt < 0 {
			for _, i := range rated {
				o.add(newNode(item, header[i]+": "+cmp.Or(when(wordless(cells[i]), "0"), cells[i])))
				cells[i] = ""
			}
		}
		if line := o.row(cells, severityAt, countAt); !wordless(line) {
			rows.children = append(rows.children, newNode(item, line))
		}
	}
}

func wordless(text string) bool { return len(split(text)) == 0 }

func (o *outliner) row(cells []string, severityAt, countAt int) string {
	if severityAt < 0 {
		return strings.Join(nonEmpty(cells...), " | ")
	}
	named := strings.ReplaceAll(cells[severityAt], "`", "")
	count := ""
	if countAt >= 0 && only(allWords(split(cells[countAt]))) {
		count = cmp.Or(when(wordless(cells[countAt]), "0"), cells[countAt])
	}
	rest := strings.Join(nonEmpty(slices.Delete(cells, severityAt, severityAt+1)...), " | ")
	phrases := split(rest)
	switch {
	case count != "":
		return named + ": " + count
	case saysNone(phrases) && len(phrases) == 1:
		return named + ": " + rest
	case only(allWords(phrases)):
		return named + ": " + cmp.Or(when(phrases == nil, "0"), rest)
	case wordless(named) && strings.Contains(named, "✅"):
		return rest
	}
	return "Severity: " + cmp.Or(when(wordless(named), "missing"), named) + " | " + rest
}

var (
	htmlFrame = regexp.MustCompile(`(?is)</?details\b[^<>]*>|<summary\b[^<>]*>|</summary>`)
	htmlTag   = regexp.MustCompile(`\s*<(/?)([A-Za-z][A-Za-z0-9]*)\b[^<>]*>|<!--|-->|<`)
	// Some prompts ask for findings in XML.
	severityAttribute = regexp.MustCompile(`(?i)\bseverity=["']?(\w+)`)
	indented          = regexp.MustCompile(`(?m)^(?: {4,}|\t+)`)
)

// html reads a block of HTML, in which a <details> is a section and its <summary> the heading.
func (o *outliner) html(text string) error {
	at, inSummary := 0, false
	for _, span := range append(htmlFrame.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		content := strings.TrimSpace(untag(text[at:span[0]]))
		if inSummary {
			title := newNode(heading, oneLine(strings.TrimLeft(content, "#")))
			o.top().text, o.top().phrases = title.text, title.phrases
		} else if content != "" {
			if err := o.parse(indented.ReplaceAllString(content, "  ")); err != nil {
				return err
			}
		}
		frame := strings.ToLower(text[span[0]:span[1]])
		at, inSummary = span[1], false
		switch {
		case strings.HasPrefix(frame, "<details"):
			o.addHeading(&node{}, detailsLevel)
		case strings.HasPrefix(frame, "<summary"):
			inSummary = o.top().kind == heading && o.top().level == detailsLevel && o.top().text == ""
		case strings.HasPrefix(frame, "</details"):
			o.closeDetails()
		}
	}
	return nil
}

func (o *outliner) closeDetails() {
	for i := len(o.open) - 1; i > 0; i-- {
		if o.open[i].level == detailsLevel {
			o.open = o.open[:i]
			return
		}
	}
}

// What each start and end tag is in Markdown.
var markup = map[string][2]string{
	"b": {"**", "**"}, "strong": {"**", "**"}, "code": {"`", "`"}, "pre": {"\n\n```\n", "\n```\n\n"},
	"h1": {"\n\n# ", "\n\n"}, "h2": {"\n\n## ", "\n\n"}, "h3": {"\n\n### ", "\n\n"},
	"h4": {"\n\n#### ", "\n\n"}, "h5": {"\n\n##### ", "\n\n"}, "h6": {"\n\n###### ", "\n\n"},
	"li": {"\n- ", ""}, "tr": {"\n- ", ""}, "td": {"", " — "}, "th": {"", " — "}, "br": {"\n", ""},
	"p": {"\n\n", "\n\n"}, "div": {"\n\n", "\n\n"}, "ul": {"", "\n\n"}, "ol": {"", "\n\n"}, "table": {"", "\n\n"},
}

// untag turns HTML into Markdown that has no "<" left. A comment's text stays,
// since it is shown when the report is posted.
func untag(text string) string {
	return htmlTag.ReplaceAllStringFunc(text, func(tag string) string {
		parts := htmlTag.FindStringSubmatch(tag)
		pair, space := markup[strings.ToLower(parts[2])], when(tag[0] != '<', " ")
		if rating := severityAttribute.FindStringSubmatch(tag); rating != nil {
			return "\n\nSeverity: " + rating[1] + " — "
		}
		if parts[1] == "/" {
			return pair[1] + space
		}
		return space + pair[0]
	})
}
