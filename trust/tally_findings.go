package trust

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// reading is what was read from a report, before any of it is judged.
type reading struct {
	vocabulary
	findings  []rated
	recapped  []rated // findings in a summary, which may repeat others
	countable bool    // there was a list, a section or a tag with a severity that we know
	cleared   bool    // there was a place for blocking findings, so an empty one says that there are none
	doubt     string  // why findings may have been missed
	passages  []passage
	claimed
}

// rated is a finding and its severity. A finding from JSON has no node.
type rated struct {
	severity
	node *node
}

func readMarkdown(text string, v vocabulary) (*reading, error) {
	nodes, doubt, err := outline(text, v)
	if err != nil {
		return nil, err
	}
	r := &reading{vocabulary: v, doubt: doubt, passages: []passage{{nodes: nodes}}}
	r.walk(nodes, scope{})
	r.listen(nodes, otherTopic)

	var listed [ranks]bool
	for _, found := range r.findings {
		listed[found.rank] = true
	}
	for _, found := range r.recapped {
		if !listed[found.rank] {
			r.findings = append(r.findings, found)
		}
	}
	return r, nil
}

// scope is where in a report a node stands.
type scope struct {
	section severity // of the section whose entries these are
	topic   topic
	floor   rank // inside a finding, only a severity above this is another finding
}

// siblings is what has been seen so far among the children of one node.
type siblings struct {
	worst   rank
	open    tag     // a finding written as a paragraph, which later blocks elaborate
	prose   []*node // these are the findings, if the section has no others
	none    bool    // the section said that it is empty
	closed  bool    // a rule ended the section's prose
	opaque  bool    // there was code or a quotation
	partway bool    // the last block was code, or led up to something
}

func (s *siblings) saw(r rank) { s.worst = max(s.worst, r) }

// walk records the findings among nodes, and returns the highest rank.
func (r *reading) walk(nodes []*node, in scope) rank {
	var s siblings
	for _, n := range nodes {
		switch {
		case n.kind == rule:
			s.open, s.closed = tag{}, s.none
		case n.kind == quoted:
			s.opaque, s.none = true, s.none || saysNone(n.phrases)
		case !r.enter(n, in, &s):
			r.entry(n, in, &s)
		}
		s.partway = n.kind == quoted || strings.HasSuffix(n.text, ":")
	}
	if in.section.rank == unrated || s.worst != unrated {
		return s.worst
	}
	for _, n := range s.prose {
		s.saw(r.record(n, in.section, in))
	}
	if s.worst == unrated && s.opaque && !s.none && in.section.rank > suggestion {
		r.doubt = "a section for blocking findings holds only code or a quotation"
	}
	return s.worst
}

// enter walks n as a section, if it is one.
func (r *reading) enter(n *node, in scope, s *siblings) bool {
	if n.kind != heading && (n.kind != item || len(n.children) == 0) {
		return false
	}
	section, about := r.section(n.phrases), topicOf(n.phrases)
	outermost := in.section.rank == unrated && in.floor == unrated
	// A heading that carries a tag is a finding, whatever else it says.
	tagged := section.rank == unrated && r.tag(n.phrases).rank != unrated
	if section.rank == unrated && !tagged && outermost && n.kind == heading && in.topic != praiseTopic {
		section = r.looseSection(n.phrases)
	}
	switch {
	case section.rank != unrated && section.rank <= max(in.floor, min(in.section.rank, mild)):
		s.saw(r.walk(n.children, in))
	case section.rank != unrated:
		r.countable = r.countable || section.ours() || section.rank == blocking
		r.cleared = r.cleared || section.rank > suggestion
		s.saw(r.walk(n.children, scope{section: section}))
	case tagged:
		return false
	case n.text == "", about == issuesTopic && in.section.rank != unrated && len(n.children) > 0:
		s.saw(r.walk(n.children, in))
	case about != otherTopic && (outermost || n.kind == heading && !numbered(n) && s.none):
		s.saw(r.walk(n.children, scope{topic: about, floor: in.floor}))
	case n.level == boldTitleLevel && s.none && !numbered(n) && !location.MatchString(n.text):
		s.saw(r.walk(n.children, scope{}))
	default:
		return false
	}
	s.open = tag{}
	return true
}

// entry decides whether n is a finding.
func (r *reading) entry(n *node, in scope, s *siblings) {
	own := r.tag(n.phrases)
	inside := scope{topic: in.topic, floor: in.floor}
	if in.topic == issuesTopic {
		inside.topic = otherTopic
	}
	if in.topic == praiseTopic && n.kind == item && !own.bracketed && !own.field {
		own = tag{}
	}
	r.countable, r.cleared = r.countable || own.empty, r.cleared || own.empty
	titled := n.kind == heading || n.kind == paragraph && !fieldName(n) && (strings.HasPrefix(n.text, "**") || numbered(n))

	switch {
	case in.topic == pastTopic && settled(n):
		n.settled = true
	case r.counts(n.phrases) && !own.bracketed, own.rank == unrated && r.remark(n):
		s.saw(r.walk(n.children, in))
	case own.rank == unrated && (saysNone(unnumbered(n.phrases)) || own.empty) && !pointsAt(n):
		s.none = true
		s.saw(r.walk(n.children, in))
	case own.rank != unrated:
		elaborates := own.field && !s.open.field && own.rank <= s.open.rank && n.kind != heading ||
			n.kind == paragraph && own.rank < in.section.rank && s.worst != unrated
		if own.severity = worse(in.section, own.severity); !elaborates && own.rank > in.floor {
			s.saw(r.record(n, own.severity, in))
			s.open = tag{}
			if n.kind == paragraph {
				s.open = own
			}
		}
		inside.floor = max(in.floor, own.rank)
		s.saw(r.walk(n.children, inside))
	case s.open.rank != unrated && !titled:
		inside.floor = max(in.floor, s.open.rank)
		s.saw(r.walk(n.children, inside))
	case in.section.rank != unrated && (titled || n.kind == item):
		// An entry whose own entries are tagged only groups them.
		inside.floor = in.section.rank - 1
		if s.saw(r.walkOr(n, inside, in.section, in)); n.kind == paragraph {
			s.open = tag{severity: in.section}
		}
	case in.section.rank != unrated:
		if !s.closed && (!s.none || resumes(n)) && (len(s.prose) == 0 || !n.follows && !s.partway && !fieldName(n)) {
			s.prose = append(s.prose, n)
		}
	case in.floor == unrated && in.topic != praiseTopic && alarming.MatchString(n.text),
		in.topic == issuesTopic && (n.kind == item && !fieldName(n) || n.kind == heading && numbered(n)):
		s.saw(r.walkOr(n, inside, severity{rank: unknown}, in))
	default:
		s.saw(r.walk(n.children, inside))
	}
}

var (
	mended   = regexp.MustCompile(`(?i)✅|[:|—–(*-] *(?:now )?(?:fixed|resolved|addressed)(?: *(?:$|[^\w\x60 -])| (?:-|in|by|with|at|via|as|now|and) )`)
	unmended = regexp.MustCompile(`(?i)[❌⚠]|\b(?:not|un(?:fixed|resolved|addressed)|partial(?:ly)?|partly|still|remains?|open|but|however|be)\b|n't`)
	verified = regexp.MustCompile(`(?i)\b(?:checked|verified|confirmed|traced|correct(?:ly)?)\b`)
)

// settled reports whether a line is about an earlier round's finding, and says that it is gone.
func settled(n *node) bool {
	return n.kind == item && len(n.children) == 0 && mended.MatchString(n.text) && !unmended.MatchString(n.text)
}

// pointsAt reports whether n names a place in the code, other than to say that it was checked.
func pointsAt(n *node) bool { return location.MatchString(n.text) && !verified.MatchString(n.text) }

// resumes reports whether prose that follows a section's "None" takes it back.
func resumes(n *node) bool { return pointsAt(n) || slices.ContainsFunc(n.phrases, retracts) }

var alarming = regexp.MustCompile(`^\**[🔴🟠🚨⛔]`)

// walkOr records n as a finding, unless its children turn out to be the findings.
func (r *reading) walkOr(n *node, inside scope, as severity, in scope) rank {
	if got := r.walk(n.children, inside); got != unrated {
		return got
	}
	return r.record(n, as, in)
}

func (r *reading) record(n *node, as severity, in scope) rank {
	r.countable = r.countable || as.ours() || as.rank == blocking
	if in.topic == recapTopic || in.topic == verdictTopic {
		r.recapped = append(r.recapped, rated{as, n})
	} else {
		r.findings = append(r.findings, rated{as, n})
	}
	return as.rank
}

var fieldNames = setOf(`fix suggested+fix proposed+fix solution recommendation location file files line lines where impact why
	why+it+matters evidence example details description problem issue reason confidence category current expected note before after`)

// fieldName reports whether n starts like "Fix:", as one part of a finding.
func fieldName(n *node) bool {
	return len(n.phrases) > 0 && len(n.phrases[0].words) <= 3 && fieldNames[n.phrases[0].String()] && strings.Contains(n.phrases[0].after, ":")
}

var location = regexp.MustCompile(`([\w./-]*\w\.[A-Za-z]\w*)(?::|#L)(\d{1,9})\b`)

// finding returns a Markdown finding's first line, and the first place that it names.
func (f rated) finding() Finding {
	finding := Finding{Severity: f.word, Title: f.node.text}
	for _, n := range append([]*node{f.node}, f.node.children...) {
		if !strings.ContainsAny(n.text, ":#") || n.kind == quoted {
			continue
		}
		if place := location.FindStringSubmatch(n.text); place != nil {
			finding.Path = place[1]
			finding.Line, _ = strconv.Atoi(place[2]) // at most nine digits
			break
		}
	}
	return finding
}
