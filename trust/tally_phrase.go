package trust

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A phrase is the words between two marks of punctuation. Reviewers set a
// severity apart with brackets, bold type, colons and dashes, and that is what
// tells "Critical: it leaks" from "the critical path".
type phrase struct {
	words         []word
	before, after string // the marks on either side, with every dash as "|"
}

type word struct {
	text    string // in lower case
	shouted bool   // it was written in capitals
}

var (
	codeSpan = regexp.MustCompile("`[^`]*`")
	// A label that stands alone is a label even in backticks.
	codeLabel = regexp.MustCompile("(^[ *]*|[:|—–][ *]*)`(\\[?[A-Z_]+\\]?)`([ *]*(?:$|[:|—–.]))|^`(\\[[A-Z_]+\\])`")
)

// split cuts a line into phrases. A code span becomes the one word "code".
func split(text string) []phrase {
	if strings.Contains(text, "`") {
		text = codeSpan.ReplaceAllString(codeLabel.ReplaceAllString(text, "$1$2$3$4"), " code ")
	}
	var phrases []phrase
	var marks, letters []rune
	endWord := func() {
		written := strings.Trim(string(letters), "_'")
		letters = letters[:0]
		if written == "" {
			return
		}
		if len(marks) > 0 || phrases == nil {
			phrases = append(phrases, phrase{before: string(marks)})
			marks = marks[:0]
		}
		lower, last := strings.ToLower(written), &phrases[len(phrases)-1]
		last.words = append(last.words, word{lower, lower != written && written == strings.ToUpper(written)})
	}
	previous := ' '
	for i, r := range text {
		switch {
		case unicode.IsLetter(r) && r != 'ℹ' || unicode.IsDigit(r) || r == '_' || r == '\'':
			letters = append(letters, r)
		case r == '’':
			letters = append(letters, '\'')
		case r > unicode.MaxASCII && unicode.Is(unicode.Cf, r):
		default:
			endWord()
			spaceNext := i+1 == len(text) || strings.IndexByte(" *-", text[i+1]) >= 0
			switch {
			case strings.ContainsRune("—–→·•", r) || r == '-' && spaceNext && strings.ContainsRune(" *-", previous):
				marks = append(marks, '|')
			case r == '：' || r == '=':
				marks = append(marks, ':')
			case strings.ContainsRune(":|()[]*,;!?", r) || r == '.' && spaceNext:
				marks = append(marks, r)
			}
		}
		previous = r
	}
	endWord()
	for i := range phrases {
		if i+1 < len(phrases) {
			phrases[i].after = phrases[i+1].before
		} else {
			phrases[i].after = string(marks)
		}
	}
	return phrases
}

func (p phrase) String() string { return joinWords(p.words, " ") }

func joinWords(words []word, separator string) string {
	if len(words) == 1 {
		return words[0].text
	}
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
	}
	return strings.Join(texts, separator)
}

func allWords(phrases []phrase) []word {
	var words []word
	for _, p := range phrases {
		words = append(words, p.words...)
	}
	return words
}

type wordSet map[string]bool

func setOf(words string) wordSet {
	set := wordSet{}
	for w := range strings.FieldsSeq(words) {
		set[strings.ReplaceAll(w, "+", " ")] = true
	}
	return set
}

func (s wordSet) hasAny(words []word) bool {
	return slices.ContainsFunc(words, func(w word) bool { return s[w.text] })
}

// only reports whether every word is a number or is in one of the sets.
func only(words []word, sets ...wordSet) bool {
	return !slices.ContainsFunc(words, func(w word) bool {
		return !w.numeric() && !slices.ContainsFunc(sets, func(s wordSet) bool { return s[w.text] })
	})
}

func (w word) numeric() bool { return strings.Trim(w.text, "0123456789") == "" }

var spelt = map[string]int{"no": 0, "zero": 0, "none": 0, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}

func (w word) number() (int, bool) {
	if w.numeric() {
		n, _ := strconv.Atoi(w.text) // too many digits give the largest int, which is right
		return n, true
	}
	n, ok := spelt[w.text]
	return n, ok
}

var ordinal = regexp.MustCompile(`^(?:(?:issue|finding|item|bug|step|perspective) )?[a-oq-z]? ?\d+$`)

// unnumbered drops a leading "1.", "F2:" or "Issue 3 —".
func unnumbered(phrases []phrase) []phrase {
	if len(phrases) > 1 && len(phrases[0].words) <= 2 && ordinal.MatchString(phrases[0].String()) {
		return phrases[1:]
	}
	return phrases
}

var (
	noneOpeners = setOf("no none nothing zero 0 nil na")
	noneWords   = setOf(`a all any are at been blocking change changes critical detected diff during for from further have here
		i identified important in is level left made major need needed new note noted observed of open or nor outstanding pr raised remain remaining
		report reported required review round severity significant spotted stage such suggestion suggestions that the there this time to was we were
		actual add block blocks can code commit correctness could find flag flagged functional introduced logic merge merging obvious performance pull raise
		real regressions request security see serious which worth would flagging mentioning noting confidence high meet meets met threshold bar
		either both these it my as so far ones rise rises reach reaches reached warrant warrants requiring attention category kind levels changed files anything rate`)
	contrasts = setOf("but except however although though apart aside besides unless yet other beyond save still must should")
)

// saysNone reports whether a text says that there is nothing to report, and
// does not go on to take that back.
func saysNone(phrases []phrase) bool {
	if len(phrases) == 0 {
		return false
	}
	words := phrases[0].words
	for len(words) > 1 && leadIns[words[0].text] {
		words = words[1:]
	}
	// "I did not find any issues" is "none issues".
	if i := slices.IndexFunc(words[:min(4, len(words))], func(w word) bool { return w.text == "any" || w.text == "anything" }); i > 0 &&
		notFound.MatchString(joinWords(words[:i], " ")) {
		words = append([]word{{text: "none"}}, words[i+1:]...)
	}
	opening := joinWords(words[:min(3, len(words))], " ")
	switch {
	case opening == "n a" || opening == "not applicable", len(words) <= 2 && allRight[opening]:
	case opening == "no" || !noneOpeners[words[0].text] || !only(words[1:], noneWords, findingNouns, fillers):
		return false
	case len(phrases) > 1 && kinds.hasAny(words):
		return false // what follows "No security issues" may be of another kind
	case len(words) > 1 && words[0].text == "no" && !findingNouns.hasAny(words) && !noneSubjects.hasAny(words):
		return false // "No review" and "No error found" are complaints
	}
	return !slices.ContainsFunc(phrases[1:], retracts)
}

// retracts reports whether p takes back a "none" before it.
func retracts(p phrase) bool {
	for i, w := range p.words {
		reassures := i+1 < len(p.words) && holding[p.words[i+1].text] // "the tests still pass"
		if contrasts[w.text] && !reassures {
			return true
		}
	}
	return p.words[0].text == "only"
}

// answersNone reports whether p, after a label, says that the label does not apply.
func answersNone(p phrase) bool {
	return len(p.words) == 1 && (p.words[0].text == "no" || p.words[0].text == "false") && !strings.Contains(p.after, ":") || saysNone([]phrase{p})
}

var (
	leadIns      = setOf("i we there are were is was found have see")
	kinds        = setOf("security performance correctness functional logic")
	holding      = setOf("pass passes work works hold holds")
	allRight     = setOf("all+clear all+good looks+good clean lgtm")
	notFound     = regexp.MustCompile(`^(?:(?:did|do|could|have) not|didn't|don't|couldn't|haven't) (?:find|found|identify|identified|see|spot|notice)$`)
	noneSubjects = setOf("critical important suggestion suggestions changes")
)
