package upstream

import (
	"encoding/json"
	"fmt"
	"strconv"

	"sallyport/gateway/internal/mcpwire"
)

const (
	clientInfo = `{"name":"sallyport","version":"1"}`
	modernMeta = `"` + mcpwire.MetaVersion + `":"` + string(mcpwire.Modern) + `","` +
		mcpwire.MetaCapabilities + `":{},"` + mcpwire.MetaClient + `":` + clientInfo
)

// request is a message to a server. Its id is also its progress token.
type request struct {
	id      int64 // zero in a notification
	version mcpwire.Version
	method  mcpwire.Method
	members string // of params, already encoded
	call    Call
	opening bool // part of the handshake
}

func (q *request) modern() bool { return q.version == mcpwire.Modern }

func (q *request) encode() []byte {
	b := make([]byte, 0, 160+len(modernMeta)+len(q.members)+len(q.call.Name)+len(q.call.Arguments))
	b = append(b, `{"jsonrpc":"2.0",`...)
	if q.id != 0 {
		b = append(strconv.AppendInt(append(b, `"id":`...), q.id, 10), ',')
	}
	b = mcpwire.AppendText(append(b, `"method":`...), q.method)
	b = append(append(b, `,"params":{`...), q.members...)
	if q.method == mcpwire.CallTool {
		b = mcpwire.AppendText(append(b, `"name":`...), q.call.Name)
		b = append(append(b, `,"arguments":`...), q.call.Arguments...)
	}
	if q.id != 0 && q.modern() || q.call.Progress != nil {
		b = append(separate(b), `"_meta":{`...)
		if q.modern() {
			b = append(b, modernMeta...)
		}
		if q.call.Progress != nil {
			b = strconv.AppendInt(append(separate(b), `"progressToken":`...), q.id, 10)
		}
		b = append(b, '}')
	}
	return append(b, "}}"...)
}

// separate prepares for the next member of an open object.
func separate(b []byte) []byte {
	if b[len(b)-1] == '{' {
		return b
	}
	return append(b, ',')
}

// cancellation returns the notice that nobody waits for q any longer. There is
// none for the handshake, during which a server expects nothing else.
func (q *request) cancellation() (request, bool) {
	notice := request{version: q.version, method: mcpwire.Cancelled, members: fmt.Sprintf(`"requestId":%d`, q.id)}
	return notice, !q.opening
}

// number reads one of our ids or tokens, or returns zero.
func number(value json.RawMessage) int64 {
	n, _ := strconv.ParseInt(string(value), 10, 64)
	return n
}

func progressOf(m mcpwire.Message) int64 { return number(mcpwire.Member(m.Params, "progressToken")) }

// outcome returns what a response carries.
func outcome(m mcpwire.Message, secrets secrets) (json.RawMessage, error) {
	if m.Error == nil {
		return m.Result, nil
	}
	message, _ := mcpwire.Text(mcpwire.Member(m.Error, "message"))
	refusal := &RPCError{Code: int(number(mcpwire.Member(m.Error, "code"))), Message: secrets.scrub(message)}
	if data := mcpwire.Member(m.Error, "data"); !secrets.occurIn(data) {
		refusal.Data = data
	}
	return nil, refusal
}

// answerServer answers a server's own request. The gateway declares no
// capabilities, so a server cannot sample, elicit or list roots through it.
func answerServer(m mcpwire.Message) []byte {
	if m.Method == mcpwire.Ping {
		return append(mcpwire.AppendResponse(nil, m.ID), "{}}"...)
	}
	return mcpwire.AppendError(nil, m.ID, mcpwire.CodeMethodNotFound, "the gateway takes no requests from servers", nil)
}
