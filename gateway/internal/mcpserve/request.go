package mcpserve

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"sallyport/gateway/internal/mcpwire"
)

// request is a message whose envelope has been checked.
type request struct {
	mcpwire.Message
	modern bool

	name          string
	arguments     json.RawMessage
	cursor        json.RawMessage
	proposed      mcpwire.Version // by initialize
	declared      mcpwire.Version // in _meta
	capabilities  json.RawMessage
	progressToken json.RawMessage
}

// refusal is an error with the HTTP status that carries it.
type refusal struct {
	status int
	Error
}

func refuse(status, code int, format string, args ...any) *refusal {
	return &refusal{status, Error{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func invalid(status int, format string, args ...any) *refusal {
	return refuse(status, mcpwire.CodeInvalidRequest, format, args...)
}

func malformed(err error) *refusal {
	if errors.Is(err, mcpwire.ErrSyntax) {
		return refuse(http.StatusBadRequest, mcpwire.CodeParse, "the body is %v", err)
	}
	return invalid(http.StatusBadRequest, "invalid message: %v", err)
}

func mismatch(header string) *refusal {
	return refuse(http.StatusBadRequest, mcpwire.CodeHeaderMismatch, "the %s header is missing or does not agree with the body", header)
}

// protocolError gives the error its status. Older clients take any status but
// 200 for a broken connection, and 404 for a lost session.
func (q *request) protocolError(modernStatus, code int, format string, args ...any) *refusal {
	if !q.modern {
		modernStatus = http.StatusOK
	}
	return refuse(modernStatus, code, format, args...)
}

func (q *request) badParams(format string, args ...any) *refusal {
	return q.protocolError(http.StatusBadRequest, mcpwire.CodeInvalidParams, format, args...)
}

// parseRequest checks one message against the headers that came with it. Even
// when it refuses, the request has its ID if that could be read.
func parseRequest(header http.Header, data []byte) (request, *refusal) {
	message, err := mcpwire.Parse(data)
	if err != nil {
		return request{}, malformed(err)
	}
	q := request{Message: message}
	if !q.IsRequest() {
		q.ID = nil
	}
	if err := q.readParams(); err != nil {
		return q, refuse(http.StatusBadRequest, mcpwire.CodeInvalidParams, "invalid params: %v", err)
	}
	if refused := q.checkVersion(header); refused != nil {
		return q, refused
	}
	if q.Method != "" && !agrees(header, mcpwire.HeaderMethod, string(q.Method), q.modern && q.IsRequest()) {
		return q, mismatch(mcpwire.HeaderMethod)
	}
	if q.Method == mcpwire.CallTool && q.name != "" && !agrees(header, mcpwire.HeaderName, q.name, q.modern) {
		return q, mismatch(mcpwire.HeaderName)
	}
	return q, nil
}

func (q *request) readParams() error {
	if q.Params == nil {
		return nil
	}
	var meta json.RawMessage
	err := mcpwire.Members(q.Params, func(name []byte, value json.RawMessage) {
		switch string(name) {
		case "name":
			q.name, _ = mcpwire.Text(value)
		case "arguments":
			q.arguments = mcpwire.Present(value)
		case "cursor":
			q.cursor = mcpwire.Present(value)
		case "protocolVersion":
			q.proposed = version(value)
		case "_meta":
			meta = mcpwire.Present(value)
		}
	})
	if err != nil || meta == nil {
		return err
	}
	err = mcpwire.Members(meta, func(name []byte, value json.RawMessage) {
		switch string(name) {
		case mcpwire.MetaVersion:
			q.declared = version(value)
		case mcpwire.MetaCapabilities:
			q.capabilities = value
		case "progressToken":
			q.progressToken = mcpwire.Present(value)
		}
	})
	if err != nil {
		return fmt.Errorf("_meta: %w", err)
	}
	if q.progressToken != nil && !mcpwire.IsIdentifier(q.progressToken) {
		return errors.New("progressToken must be a string or a number")
	}
	return nil
}

func version(value json.RawMessage) mcpwire.Version {
	text, _ := mcpwire.Text(value)
	return mcpwire.Version(text)
}

func (q *request) checkVersion(header http.Header) *refusal {
	named := mcpwire.Version(header.Get(mcpwire.HeaderVersion))
	if q.Method == mcpwire.Initialize && q.declared == "" {
		return nil // nothing has been agreed yet for the header to name
	}
	if len(header[mcpwire.HeaderVersion]) > 1 || q.declared != "" && q.declared != named {
		return mismatch(mcpwire.HeaderVersion)
	}
	q.modern = named == mcpwire.Modern
	switch {
	case named == "" || named.HasHandshake():
		return nil
	case !q.modern:
		refused := refuse(http.StatusBadRequest, mcpwire.CodeUnsupportedVersion, "protocol version %.32q is not supported", named)
		refused.Data = append(mcpwire.AppendText([]byte(`{"supported":`+supportedVersions+`,"requested":`), named), '}')
		return refused
	case q.IsRequest() && q.declared == "":
		return q.badParams("_meta needs the string %q", mcpwire.MetaVersion)
	case q.IsRequest() && mcpwire.Kind(q.capabilities) != '{':
		return q.badParams("_meta needs the object %q", mcpwire.MetaCapabilities)
	}
	return nil
}

// agrees compares a header with the body. One that is not required must still
// agree if it is sent, since a proxy in front may have decided by it.
func agrees(header http.Header, name, want string, required bool) bool {
	values := header[name]
	if len(values) != 1 {
		return len(values) == 0 && !required
	}
	got, ok := mcpwire.DecodeHeader(values[0])
	return ok && got == want
}

func hasParamHeaders(header http.Header) bool {
	for name := range header {
		if strings.HasPrefix(name, mcpwire.HeaderParam) {
			return true
		}
	}
	return false
}

// checkParamHeaders compares the Mcp-Param headers with the arguments that the
// called tool's definition binds them to.
func (q *request) checkParamHeaders(header http.Header, definitions []json.RawMessage) *refusal {
	for _, definition := range definitions {
		if toolName(definition) != q.name {
			continue
		}
		for _, param := range mcpwire.Params(mcpwire.Member(definition, "inputSchema"), q.arguments) {
			sent := len(header[param.Header]) > 0
			if sent && !param.Present || !agrees(header, param.Header, param.Value, param.Present && q.modern) {
				return mismatch(param.Header)
			}
		}
	}
	return nil
}

func toolName(definition json.RawMessage) string {
	name, _ := mcpwire.Text(mcpwire.Member(definition, "name"))
	return name
}
