package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"

	"sallyport/trust"
)

// readReport returns what the agent wrote to its report file, or else what it printed.
func (s *session) readReport(printed []byte) (mediaType string, body []byte, err error) {
	body, err = readRegular(s.home, reportFile, trust.MaxReportBytes+1)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("reading the agent's report: %w", err)
	}
	if len(body) <= trust.MaxReportBytes && len(trim(body)) == 0 {
		body = printed
	}
	if len(body) > trust.MaxReportBytes {
		return "", nil, fmt.Errorf("the agent's report is over %d bytes", trust.MaxReportBytes)
	}
	if len(trim(body)) == 0 {
		return "", nil, errors.New("the agent ended without a report")
	}
	mediaType, body = classify(body)
	return mediaType, body, nil
}

// readRegular reads the start of a file that the agent controls. A link could
// make this process read out its own environment, and a pipe could hang it.
func readRegular(dir, name string, limit int64) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	info, err := root.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit))
}

func trim(body []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))) }

var (
	objectStart = regexp.MustCompile(`^\{\s*["}]`)
	wholeFence  = regexp.MustCompile("(?is)^[`~]{3,}[ \t]*(?:json)?\\s*(\\{.*\\})\\s*[`~]{3,}$")
)

// classify takes a report for JSON only if the object is all of it. An object
// among prose may be a quotation, and must not outvote the prose.
func classify(body []byte) (mediaType string, report []byte) {
	text := trim(body)
	if fenced := wholeFence.FindSubmatch(text); fenced != nil && json.Valid(fenced[1]) {
		return jsonType, fenced[1]
	}
	if objectStart.Match(text) {
		return jsonType, text // if it is broken, the service says where
	}
	return "text/markdown", body
}

// capture keeps the start of a stream: enough to tell that it is over a limit.
type capture struct {
	data  []byte
	limit int
}

func (c *capture) Write(data []byte) (int, error) {
	c.data = append(c.data, data[:min(len(data), c.limit+1-len(c.data))]...)
	return len(data), nil
}
