package review

import (
	"fmt"
	"strings"

	"sallyport/internal/inert"
	"sallyport/trust"
)

// header is Sallyport's own word on a report. It is an alert, which inert text cannot be.
func header(in Input, inline, parts int) string {
	alert, lines := "NOTE", []string{"**Sallyport:** the agent's answer. It is the agent's own account, and has not been verified."}
	if in.Tally != nil {
		alert, lines = verdict(*in.Tally, in.Commit, in.Commands)
	}
	var notes []string
	if inline > 0 {
		notes = append(notes, fmt.Sprintf("Findings on the diff: %d.", inline))
	}
	if parts > 1 {
		notes = append(notes, fmt.Sprintf("This is part 1 of %d.", parts))
	}
	if in.RunURL != "" {
		notes = append(notes, fmt.Sprintf("[See the run](<%s>).", in.RunURL))
	}
	if notes != nil {
		lines = append(lines, strings.Join(notes, " "))
	}
	return "> [!" + alert + "]\n> " + strings.Join(lines, "\n>\n> ")
}

func verdict(t trust.Tally, commit string, commands []string) (alert string, lines []string) {
	alert = map[trust.Result]string{trust.Converged: "TIP", trust.Blocked: "CAUTION", trust.Uncountable: "WARNING"}[t.Result]
	lines = []string{fmt.Sprintf("**Sallyport review: %s** on commit %s", t.Result, inert.Code(commit))}

	count := fmt.Sprintf("%d critical, %d important, %d suggestion", t.Critical, t.Important, t.Suggestions)
	if !strings.HasPrefix(t.Reason, count) {
		lines = append(lines, "Reason: "+sentence(t.Reason)+".")
	}
	if t.Suggestions != 1 {
		count += "s"
	}
	lines = append(lines, "Counted from the findings: "+count+".")
	if len(t.Blocking) > 0 {
		lines = append(lines, "Blocking words: "+inert.Code(brief(strings.Join(t.Blocking, ", ")))+".")
	}
	if len(t.MissingPerspectives) > 0 && !strings.HasPrefix(t.Reason, "missing") {
		lines = append(lines, "Missing perspectives: "+inert.Code(brief(strings.Join(t.MissingPerspectives, ", ")))+".")
	}
	if t.Contradiction != "" {
		lines = append(lines, "**Contradiction:** "+sentence(t.Contradiction))
	}
	if t.Claimed != "" {
		lines = append(lines, "The agent's own claim, which cannot make this green: "+inert.Code(t.Claimed, commands...))
	}
	return alert, lines
}

// sentence disarms our own words, which can quote the repository's file.
func sentence(text string) string { return inert.Markdown(brief(text)) }

// brief keeps the header small however much the repository configures.
func brief(text string) string {
	if short := fmt.Sprintf("%.200s", text); short != text {
		return short + "…"
	}
	return text
}
