package mcpwire

import (
	"encoding/json"
	"errors"
	"strconv"
)

// Message is one JSON-RPC message. Its values are slices of what was parsed.
type Message struct {
	ID     json.RawMessage // nil in a notification
	Method Method          // empty in a response
	Params json.RawMessage
	Result json.RawMessage
	Error  json.RawMessage
}

// IsRequest reports whether the sender waits for an answer.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Parse reads one message. Names are case-sensitive and may not repeat.
func Parse(data []byte) (Message, error) {
	var m Message
	var version, method json.RawMessage
	err := Members(data, func(name []byte, value json.RawMessage) {
		switch string(name) {
		case "jsonrpc":
			version = value
		case "id":
			m.ID = value
		case "method":
			method = value
		case "params":
			m.Params = Present(value)
		case "result":
			m.Result = Present(value)
		case "error":
			m.Error = Present(value)
		}
	})
	if err != nil {
		return Message{}, err
	}
	if Kind(version) != '"' || string(unquote(version)) != "2.0" {
		return Message{}, errors.New(`"jsonrpc" must be "2.0"`)
	}
	if method == nil {
		if (m.Result == nil) == (m.Error == nil) {
			return Message{}, errors.New(`a message needs one of "method", "result" and "error"`)
		}
		return m, nil
	}
	name, _ := Text(method)
	m.Method = Method(name)
	switch {
	case name == "":
		return Message{}, errors.New(`"method" must be a string that is not empty`)
	case m.Result != nil || m.Error != nil:
		return Message{}, errors.New(`a message with "method" cannot have "result" or "error"`)
	case m.ID != nil && !IsIdentifier(m.ID):
		return Message{}, errors.New(`"id" must be a string or a number`)
	}
	return m, nil
}

// Present returns nil for null, which many encoders write for what is absent.
func Present(value json.RawMessage) json.RawMessage {
	if Kind(value) == 'n' {
		return nil
	}
	return value
}

// IsIdentifier reports whether value can be a request's id or a progress token.
func IsIdentifier(value json.RawMessage) bool { return Kind(value) == '"' || Kind(value) == '0' }

// AppendResponse opens the response to id. The caller appends the result and "}".
func AppendResponse(dst []byte, id json.RawMessage) []byte {
	dst = append(dst, `{"jsonrpc":"2.0","id":`...)
	return append(append(dst, id...), `,"result":`...)
}

// AppendError appends a whole error response. The id is nil if it is unknown.
func AppendError(dst []byte, id json.RawMessage, code int, message string, data json.RawMessage) []byte {
	if id == nil {
		id = json.RawMessage("null")
	}
	dst = append(append(dst, `{"jsonrpc":"2.0","id":`...), id...)
	dst = strconv.AppendInt(append(dst, `,"error":{"code":`...), int64(code), 10)
	dst = AppendText(append(dst, `,"message":`...), message)
	if len(data) > 0 {
		dst = append(append(dst, `,"data":`...), data...)
	}
	return append(dst, "}}"...)
}
