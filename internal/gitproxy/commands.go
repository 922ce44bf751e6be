package gitproxy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	flushPacket    = "0000"
	maxPacketBytes = 65520 // git's own limit
	maxNamedRefs   = 10    // in a Decision
	maxRefBytes    = 200   // likewise
)

const objectID = `([0-9a-f]{64}|[0-9a-f]{40})`

var (
	shallowLine = regexp.MustCompile(`^shallow ` + objectID + `$`)
	updateLine  = regexp.MustCompile(`^` + objectID + ` ` + objectID + ` ([^\x00-\x20\x7f]+)(?:\x00([\x20-\x7e]*))?$`)
)

// forwardedCapabilities shape the answer, and never how the request is read.
var forwardedCapabilities = []string{
	"report-status", "report-status-v2", "side-band-64k", "quiet", "atomic", "ofs-delta",
	"object-format=sha1", "object-format=sha256",
}

var (
	errMalformed   = errors.New("the push is not in git's format")
	errListTooLong = fmt.Errorf("the push's list of refs is over %d bytes", MaxCommandBytes)
	errCertificate = errors.New("signed pushes are not accepted")
	errOptions     = errors.New("push options are not accepted")
)

type update struct{ oldID, newID, ref string }

// commandList is all that comes before a push's pack.
type commandList struct {
	shallow      []string
	updates      []update
	capabilities []string
}

// readCommands reads up to the pack. With an error it returns what it had
// understood so far, for the record.
func readCommands(body *bufio.Reader) (commandList, error) {
	var list commandList
	for budget := MaxCommandBytes; ; {
		line, size, err := readPacket(body)
		if err != nil {
			return list, err
		}
		if size == 0 {
			break
		}
		if budget -= size; budget < 0 {
			return list, errListTooLong
		}
		if err := list.add(strings.TrimSuffix(line, "\n")); err != nil {
			return list, err
		}
	}
	// Whatever follows goes upstream unread, so it has to be a pack.
	next, err := body.Peek(len("PACK"))
	if (len(next) == 0 && errors.Is(err, io.EOF)) || string(next) == "PACK" {
		return list, nil
	}
	return list, errMalformed
}

// readPacket reads one pkt-line. A size of zero is the flush packet.
func readPacket(body io.Reader) (line string, size int, err error) {
	var head [4]byte
	if _, err := io.ReadFull(body, head[:]); err != nil {
		return "", 0, errMalformed
	}
	if string(head[:]) == flushPacket {
		return "", 0, nil
	}
	length, err := strconv.ParseUint(string(head[:]), 16, 16)
	if err != nil || int(length) <= len(head) || length > maxPacketBytes {
		return "", 0, errMalformed
	}
	payload := make([]byte, int(length)-len(head))
	if _, err := io.ReadFull(body, payload); err != nil {
		return "", 0, errMalformed
	}
	return string(payload), int(length), nil
}

func (l *commandList) add(line string) error {
	if strings.HasPrefix(line, "push-cert") {
		return errCertificate
	}
	if match := shallowLine.FindStringSubmatch(line); match != nil && len(l.updates) == 0 {
		l.shallow = append(l.shallow, match[1])
		return nil
	}
	match := updateLine.FindStringSubmatch(line)
	if match == nil || len(match[1]) != len(match[2]) {
		return errMalformed
	}
	l.updates = append(l.updates, update{oldID: match[1], newID: match[2], ref: match[3]})
	for capability := range strings.FieldsSeq(match[4]) {
		if capability == "push-options" {
			return errOptions
		}
		if slices.Contains(forwardedCapabilities, capability) && !slices.Contains(l.capabilities, capability) {
			l.capabilities = append(l.capabilities, capability)
		}
	}
	return nil
}

// decide judges a list that readCommands returned along with readErr.
func (l commandList) decide(branch string, readErr error) Decision {
	var decision Decision
	for _, u := range l.updates[:min(len(l.updates), maxNamedRefs)] {
		decision.Refs = append(decision.Refs, strings.ToValidUTF8(u.ref[:min(len(u.ref), maxRefBytes)], "?"))
	}
	own := "refs/heads/" + branch
	switch {
	case readErr != nil:
		decision.Reason = readErr.Error()
	case branch == "":
		decision.Reason = "this run may not push"
	case len(l.updates) != 1 || l.updates[0].ref != own:
		decision.Reason = "this run may update " + own + " and nothing else"
	case strings.Trim(l.updates[0].newID, "0") == "":
		decision.Reason = "this run may not delete " + own
	default:
		decision.Allowed, decision.NewSHA = true, l.updates[0].newID
	}
	return decision
}

// encode writes an allowed list afresh. None of the caller's bytes are reused,
// so upstream cannot read the list differently from how it was judged.
func (l commandList) encode() io.Reader {
	var out bytes.Buffer
	packet := func(line string) { fmt.Fprintf(&out, "%04x%s", len(line)+4, line) }
	for _, id := range l.shallow {
		packet("shallow " + id + "\n")
	}
	u := l.updates[0]
	packet(u.oldID + " " + u.newID + " " + u.ref + "\x00 " + strings.Join(l.capabilities, " "))
	out.WriteString(flushPacket)
	return &out
}
