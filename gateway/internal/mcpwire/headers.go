package mcpwire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// Headers of Streamable HTTP, in the form that net/http keys them by.
const (
	HeaderVersion = "Mcp-Protocol-Version"
	HeaderSession = "Mcp-Session-Id"
	HeaderMethod  = "Mcp-Method"
	HeaderName    = "Mcp-Name"
	HeaderParam   = "Mcp-Param-"
)

// Media types of Streamable HTTP.
const (
	MediaJSON   = "application/json"
	MediaEvents = "text/event-stream"
)

// MediaType returns a header's Content-Type without its parameters.
func MediaType(header http.Header) string {
	base, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(base))
}

// ReadBody reads a body whose declared length is given, or is -1. A small body
// takes one allocation, and a large one only as much as really arrives.
func ReadBody(body io.Reader, length int64) ([]byte, error) {
	if length < 0 || length > 1<<20 {
		return io.ReadAll(body)
	}
	data := make([]byte, length)
	_, err := io.ReadFull(body, data)
	return data, err
}

const encodedPrefix, encodedSuffix = "=?base64?", "?="

// EncodeHeader returns text in a form that survives as a header's value.
func EncodeHeader(text string) string {
	_, ambiguous := cutEncoded(text)
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if !ambiguous && !unprintable && text != "" && strings.TrimSpace(text) == text {
		return text
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(text)) + encodedSuffix
}

// DecodeHeader reverses EncodeHeader, unless the value is malformed.
func DecodeHeader(value string) (string, bool) {
	encoded, ok := cutEncoded(value)
	if !ok {
		return value, true
	}
	text, err := base64.StdEncoding.DecodeString(encoded)
	return string(text), err == nil
}

func cutEncoded(value string) (string, bool) {
	rest, prefixed := strings.CutPrefix(value, encodedPrefix)
	rest, suffixed := strings.CutSuffix(rest, encodedSuffix)
	return rest, prefixed && suffixed
}

// Param is an argument that a tool's schema wants repeated in a header.
type Param struct {
	Header  string
	Value   string // not yet encoded
	Present bool   // false if the argument is absent, or of a type that no header can carry
}

type property struct {
	Header     string              `json:"x-mcp-header"`
	Properties map[string]property `json:"properties"`
}

// anyProperty lets true, false and other shapes stand where a schema may.
var anyProperty = jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(skipNonObject))

var headerToken = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

// Params returns the Mcp-Param headers that a schema defines, with the values
// that they have for these arguments.
func Params(schema, arguments json.RawMessage) []Param {
	var root property
	if !bytes.Contains(schema, []byte("x-mcp-header")) || jsonv2.Unmarshal(schema, &root, anyProperty) != nil {
		return nil
	}
	return root.appendParams(nil, arguments)
}

func (p property) appendParams(params []Param, arguments json.RawMessage) []Param {
	values := map[string]json.RawMessage{}
	if Members(arguments, func(name []byte, value json.RawMessage) { values[string(name)] = value }) != nil {
		clear(values)
	}
	for name, child := range p.Properties {
		if headerToken.MatchString(child.Header) {
			value, present := primitive(values[name])
			params = append(params, Param{http.CanonicalHeaderKey(HeaderParam + child.Header), value, present})
		}
		if len(child.Properties) > 0 {
			params = child.appendParams(params, values[name])
		}
	}
	return params
}

func primitive(value json.RawMessage) (string, bool) {
	switch Kind(value) {
	case 't', 'f':
		return string(value), true
	case '0':
		n, err := strconv.ParseFloat(string(value), 64)
		if err != nil || n != math.Trunc(n) || math.Abs(n) >= 1<<53 {
			return "", false
		}
		return strconv.FormatInt(int64(n), 10), true
	}
	return Text(value)
}

func skipNonObject(d *jsontext.Decoder, _ *property) error {
	if d.PeekKind() == '{' {
		return errors.ErrUnsupported // asks for the default decoding
	}
	return d.SkipValue()
}
