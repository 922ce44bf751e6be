package policy

import (
	"regexp"
	"slices"
	"strings"
)

// Risk says how much a tool can do.
type Risk string

// The risk levels.
const (
	Read        Risk = "read"
	Write       Risk = "write"
	Destructive Risk = "destructive"
)

// Risks lists the levels, least dangerous first.
var Risks = []Risk{Read, Write, Destructive}

// Worse returns the more dangerous of two levels. An empty one is the least.
func Worse(a, b Risk) Risk {
	if slices.Index(Risks, b) > slices.Index(Risks, a) {
		return b
	}
	return a
}

// Hints are a tool's annotations. An absent hint is nil, which is not false.
type Hints struct {
	ReadOnly    *bool `json:"readOnlyHint"`
	Write       *bool `json:"writeHint"`
	Destructive *bool `json:"destructiveHint"`
}

var (
	nameWords = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	acronym   = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)

	readVerbs        = strings.Fields("count describe find get list lookup read search show view")
	destructiveVerbs = strings.Fields("delete destroy drop erase kill overwrite prune purge remove revoke terminate truncate uninstall unpublish wipe")
	writeVerbs       = strings.Fields("create exec execute insert modify mutate publish send update upsert write")
	// These are nouns too: "post_message" writes, but "get_post" need not.
	// "search_replace" and "list_push" could be either, so they tell nothing.
	destructiveNouns = strings.Fields("clear del flush reset rm")
	writeNouns       = strings.Fields(`add append apply approve archive cancel close decrement deploy edit increment install join leave mark merge move
		patch pop post push put rename replace run save set start stop submit subscribe trim unsubscribe upload`)
	conjunctions = strings.Fields("and or then")
)

// Classify returns the more dangerous of what a tool's name and its annotations
// say. A tool that neither marks as a read is a write.
func Classify(name string, hints Hints) Risk {
	risk := riskOfName(name)
	switch {
	case hints.Destructive != nil && *hints.Destructive:
		return Destructive
	case hints.ReadOnly != nil && !*hints.ReadOnly, hints.Write != nil && *hints.Write:
		return Worse(risk, Write)
	case hints.ReadOnly != nil:
		return Worse(risk, Read)
	case risk == "":
		return Write
	}
	return risk
}

// riskOfName returns "" for a name that tells nothing. Only a first word marks
// a read: "mailing_list_join" is none.
func riskOfName(name string) Risk {
	var risk Risk
	reading, verb := false, ""
	for i, word := range nameWords.FindAllString(acronym.ReplaceAllString(name, "$1 $2"), -1) {
		word = strings.ToLower(word)
		switch {
		case slices.Contains(destructiveVerbs, word), !reading && slices.Contains(destructiveNouns, word):
			return Destructive
		case slices.Contains(writeVerbs, word), !reading && slices.Contains(writeNouns, word):
			risk = Write
		case slices.Contains(destructiveNouns, word), slices.Contains(writeNouns, word):
			if risk == Read && verb != "get" && verb != "describe" {
				risk = ""
			}
		case slices.Contains(readVerbs, word):
			reading = true
			if i == 0 {
				risk, verb = Read, word
			}
		case slices.Contains(conjunctions, word):
			reading = false
			if risk == Read {
				risk = ""
			}
		}
	}
	return risk
}
