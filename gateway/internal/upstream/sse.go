package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"
)

// eventReader splits server-sent events. What it remembers outlives one
// response, so that the stream can be resumed.
type eventReader struct {
	lines  *bufio.Scanner
	lastID string
	retry  time.Duration
}

func (r *eventReader) reset(body io.Reader) {
	r.lines = bufio.NewScanner(body)
	r.lines.Buffer(nil, maxMessageBytes+len("data: \r\n"))
	r.lines.Split(splitLines())
}

// next returns the data of the next message event, in memory of its own.
func (r *eventReader) next() ([]byte, error) {
	var data []byte
	id, foreign := r.lastID, false
	for r.lines.Scan() {
		line := bytes.TrimPrefix(r.lines.Bytes(), []byte("\ufeff"))
		if len(line) == 0 {
			if r.lastID = id; len(bytes.TrimSpace(data)) > 0 && !foreign {
				return data[:len(data)-1], nil
			}
			data, foreign = data[:0], false
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if len(data)+len(value) > maxMessageBytes {
				return nil, errMessageTooLarge
			}
			data = append(append(slices.Grow(data, len(value)+1), value...), '\n')
		case "event":
			foreign = len(value) > 0 && string(value) != "message"
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				r.retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
	if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
		return nil, errMessageTooLarge
	}
	return nil, cmp.Or(r.lines.Err(), io.EOF)
}

// splitLines ends a line at CR, LF or CRLF. It looks at each byte once, however
// small the pieces in which a long line arrives.
func splitLines() bufio.SplitFunc {
	searched, afterCR := 0, false
	return func(data []byte, _ bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		from := max(start, searched)
		i := bytes.IndexAny(data[from:], "\r\n")
		if i < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		end := from + i
		searched, afterCR = 0, data[end] == '\r'
		return end + 1, data[start:end], nil
	}
}
