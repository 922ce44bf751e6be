// Package review turns an agent's report into what is posted on its behalf.
// It does no I/O.
package review

import (
	"cmp"
	"fmt"
	"strings"

	"sallyport/internal/inert"
	"sallyport/trust"
)

const (
	// maxText is what the agent's text may take of a body. With the header that
	// makes at most 60,000 bytes, and leaves the caller room for a marker.
	maxText = 54_000
	// maxComments keeps a review small enough for GitHub to take in one request.
	maxComments = 50
)

// Input is a report and what Sallyport knows about it.
type Input struct {
	Report   trust.Report
	Tally    *trust.Tally      // nil for an implementer's answer
	Commit   string            // the commit that was reviewed
	Patches  map[string]string // by path; without them, everything goes in the body
	RunURL   string
	Commands []string // the repository's command names, to be disarmed even in code
}

// Post is ready to be sent to GitHub. All of the agent's text in it is inert.
type Post struct {
	Bodies   []string // the review's body, then any that continue it; never empty
	Comments []Comment
}

// Comment is a finding on a line of the diff's right side.
type Comment struct {
	Path string
	Line int
	Body string
}

// Render lays a report out. Nothing in it is left out: what does not fit the
// diff goes in the body, and what does not fit the body goes in the next.
func Render(in Input) Post {
	var post Post
	// Each text is made inert alone, so that a fence left open in one cannot swallow the next.
	var texts []string
	add := func(text string) { texts = append(texts, inert.Split(text, maxText, in.Commands...)...) }
	add(cmp.Or(in.Report.Markdown, in.Report.Summary))

	changed := diff{in.Patches, map[string][]lines{}}
	for _, finding := range in.Report.Findings {
		path := strings.TrimPrefix(finding.Path, "./")
		if len(post.Comments) < maxComments && changed.has(path, finding.Line) {
			if parts := describe(finding, "", in.Commands); len(parts) == 1 {
				post.Comments = append(post.Comments, Comment{path, finding.Line, parts[0]})
				continue
			}
		}
		if in.Report.Markdown == "" { // else the body has it already
			texts = append(texts, describe(finding, place(finding), in.Commands)...)
		}
	}
	if in.Report.Markdown == "" {
		if len(in.Report.Perspectives) > 0 {
			add("**Perspectives, as the agent lists them:** " + oneLine(strings.Join(in.Report.Perspectives, ", ")))
		}
		if in.Report.Dismissed > 0 {
			add(fmt.Sprintf("**Dismissed by the agent: %d**", in.Report.Dismissed))
		}
		for _, note := range in.Report.DismissedNotes {
			add("- " + strings.ReplaceAll(note, "\n", "\n  "))
		}
	}

	parts := pack(texts)
	for i, part := range parts {
		top := fmt.Sprintf("> [!NOTE]\n> **Sallyport:** the agent's text, part %d of %d.", i+1, len(parts))
		if i == 0 {
			top = header(in, len(post.Comments), len(parts))
		}
		post.Bodies = append(post.Bodies, strings.TrimSpace(top+"\n\n"+part))
	}
	return post
}

// describe returns a finding in as few parts as hold it.
func describe(finding trust.Finding, place string, commands []string) []string {
	title := "**" + cmp.Or(capitals(oneLine(finding.Severity)), "NO SEVERITY") + "**"
	if place != "" {
		title += " at " + place
	}
	if text := oneLine(finding.Title); text != "" {
		title += ": " + text
	}
	return pack(append(inert.Split(title, maxText, commands...), inert.Split(finding.Body, maxText, commands...)...))
}

func place(finding trust.Finding) string {
	switch {
	case finding.Path != "" && finding.Line > 0:
		return inert.Code(fmt.Sprintf("%s:%d", finding.Path, finding.Line))
	case finding.Path != "":
		return inert.Code(finding.Path)
	case finding.Line > 0:
		return fmt.Sprintf("line %d", finding.Line)
	}
	return ""
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// pack joins texts into as few parts as hold them in order. It returns at least one.
func pack(texts []string) []string {
	const separator = "\n\n"
	var parts []string
	var part strings.Builder
	for _, text := range texts {
		if part.Len() > 0 && part.Len()+len(separator)+len(text) > maxText {
			parts = append(parts, part.String())
			part.Reset()
		}
		if part.Len() > 0 {
			part.WriteString(separator)
		}
		part.WriteString(text)
	}
	return append(parts, part.String())
}

// capitals leaves alone what is too long to be a severity: a secret in
// capitals would no longer be recognised.
func capitals(severity string) string {
	if len(severity) > len("CANNOT_ANSWER") {
		return severity
	}
	return strings.ToUpper(severity)
}
