package mcpwire

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"sync"
)

// ErrSyntax means that the input is not JSON at all.
var ErrSyntax = errors.New("not valid JSON")

// Nested values belong to others, so they may repeat names or hold the half of
// a surrogate pair that JavaScript leaves when it cuts a string.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// scanner decodes in place: jsontext does not copy what a bytes.Buffer holds.
type scanner struct {
	jsontext.Decoder
	source bytes.Buffer
	data   []byte
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func scan(data []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.point(data)
	return s
}

func (s *scanner) point(data []byte) {
	s.data, s.source = data, *bytes.NewBuffer(data)
	s.Reset(&s.source, lenient...)
}

func (s *scanner) release() {
	s.point(nil)
	scanners.Put(s)
}

func (s *scanner) open(kind jsontext.Kind, called string) error {
	token, err := s.ReadToken()
	if err != nil {
		return s.syntaxError()
	}
	if token.Kind() != kind {
		return errors.New("not a JSON " + called)
	}
	return nil
}

// value returns the next value as a slice of the input that cannot be appended to.
func (s *scanner) value() (json.RawMessage, error) {
	value, err := s.ReadValue()
	if err != nil {
		return nil, s.syntaxError()
	}
	end := int(s.InputOffset())
	return s.data[end-len(value) : end : end], nil
}

func (s *scanner) finish() error {
	if _, err := s.ReadToken(); err != nil {
		return s.syntaxError()
	}
	if _, err := s.ReadToken(); !errors.Is(err, io.EOF) {
		return s.syntaxError()
	}
	return nil
}

// syntaxError gives a position only, as the text there may be a secret.
func (s *scanner) syntaxError() error {
	return fmt.Errorf("%w after byte %d", ErrSyntax, s.InputOffset())
}

var nameSeed = maphash.MakeSeed()

// Members calls visit for each member of a JSON object, with its name unescaped
// and its value as written. It refuses a name that occurs twice in the object
// itself. What visit saw counts for nothing if Members returns an error.
func Members(object []byte, visit func(name []byte, value json.RawMessage)) error {
	s := scan(object)
	defer s.release()
	if err := s.open('{', "object"); err != nil {
		return err
	}
	seen := map[uint64]bool{}
	for s.PeekKind() != '}' {
		quoted, err := s.value()
		if err != nil {
			return err
		}
		name := unquote(quoted)
		hash := maphash.Bytes(nameSeed, name)
		if seen[hash] {
			return fmt.Errorf("the key %.64q occurs twice", name)
		}
		seen[hash] = true
		value, err := s.value()
		if err != nil {
			return err
		}
		visit(name, value)
	}
	return s.finish()
}

// Member returns one member of an object, or nil if there is no such member or
// Members would refuse the object.
func Member(object []byte, name string) json.RawMessage {
	if len(object) == 0 {
		return nil
	}
	var found json.RawMessage
	err := Members(object, func(key []byte, value json.RawMessage) {
		if string(key) == name {
			found = value
		}
	})
	if err != nil {
		return nil
	}
	return found
}

// Elements splits a JSON array of at most limit values.
func Elements(array []byte, limit int) ([]json.RawMessage, error) {
	s := scan(array)
	defer s.release()
	if err := s.open('[', "array"); err != nil {
		return nil, err
	}
	var elements []json.RawMessage
	for s.PeekKind() != ']' {
		value, err := s.value()
		if err != nil {
			return nil, err
		}
		if len(elements) == limit {
			return nil, ErrTooMany
		}
		elements = append(elements, value)
	}
	return elements, s.finish()
}

// ErrTooMany means that an array is longer than its reader allows.
var ErrTooMany = errors.New("too many elements")

// DeeperThan reports whether data nests more than limit objects and arrays.
func DeeperThan(data []byte, limit int) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= limit {
		return false
	}
	s := scan(data)
	defer s.release()
	for s.StackDepth() <= limit {
		if _, err := s.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Kind returns the first character of a value, '0' for any number.
func Kind(value []byte) jsontext.Kind { return jsontext.Value(value).Kind() }

// Text decodes a value that Members or Elements returned, if it is a string.
func Text(value json.RawMessage) (string, bool) {
	if Kind(value) != '"' {
		return "", false
	}
	return string(unquote(value)), true
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // its only complaint here is text that it has replaced with U+FFFD
	return text
}

// AppendText appends text as a JSON string.
func AppendText[T ~string](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, string(text)) // as in unquote
	return dst
}

// Flatten turns the line ends in valid JSON into spaces, in place, for the
// transports that frame by line. They can only be outside strings.
func Flatten(data []byte) {
	for _, end := range []byte("\r\n") {
		for rest := data; ; {
			i := bytes.IndexByte(rest, end)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
}
