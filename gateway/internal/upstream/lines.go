package upstream

import (
	"bufio"
	"errors"
	"regexp"
)

const (
	// maxSkippedBytes is where a line stops counting as long and counts as endless.
	maxSkippedBytes = 16 * maxMessageBytes
	edgeBytes       = 128
)

// longLine is a line past the limit, with the request that it answers if that
// could be told.
type longLine struct{ id int64 }

func (*longLine) Error() string { return errMessageTooLarge.Error() }

// A response's id comes before its result or after it, so it is at an edge.
var (
	leadingID  = regexp.MustCompile(`^\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d+)\s*,\s*"(?:result|error|jsonrpc)"`)
	trailingID = regexp.MustCompile(`,\s*"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$`)
)

// readLine returns the next line in memory of its own. It skips one that is too
// long, so that only the call that it answers has to fail.
func readLine(r *bufio.Reader) ([]byte, error) {
	var line []byte
	for {
		piece, err := r.ReadSlice('\n')
		line = append(line, piece...)
		more := errors.Is(err, bufio.ErrBufferFull)
		if len(line) > maxMessageBytes+len("\r\n") {
			return nil, skipLine(r, line, more)
		}
		if !more {
			return line, err
		}
	}
}

func skipLine(r *bufio.Reader, begun []byte, more bool) *longLine {
	match := leadingID.FindSubmatch(begun[:edgeBytes])
	end := begun[len(begun)-edgeBytes:]
	for skipped := len(begun); more; {
		piece, err := r.ReadSlice('\n')
		if skipped += len(piece); skipped > maxSkippedBytes {
			return &longLine{}
		}
		end = append(end, piece[max(0, len(piece)-edgeBytes):]...)
		end, more = end[len(end)-edgeBytes:], errors.Is(err, bufio.ErrBufferFull)
	}
	if match == nil {
		match = trailingID.FindSubmatch(end)
	}
	if match == nil {
		return &longLine{}
	}
	return &longLine{number(match[1])}
}
