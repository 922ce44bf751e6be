package mcpserve

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"sallyport/gateway/internal/mcpwire"
)

const (
	// Without sessions there is no stream on which to announce a changed list,
	// so listChanged is not declared and no list may be cached.
	capabilities = `"capabilities":{"tools":{}}`
	uncacheable  = `"ttlMs":0,"cacheScope":"private"`
	complete     = `"resultType":"complete"`
)

var supportedVersions = strings.ReplaceAll(fmt.Sprintf("%q", mcpwire.Versions), " ", ",")

// respond appends the whole response to a request, and gives its HTTP status.
func (h *handler) respond(dst []byte, r *http.Request, tools Tools, q *request, events *stream) ([]byte, int) {
	response, refused := h.appendResult(mcpwire.AppendResponse(dst, q.ID), r, tools, q, events)
	if refused != nil {
		return refused.appendTo(dst, q.ID), refused.status
	}
	return append(response, '}'), http.StatusOK
}

func (h *handler) appendResult(dst []byte, r *http.Request, tools Tools, q *request, events *stream) ([]byte, *refusal) {
	switch {
	case q.Method == mcpwire.CallTool:
		return callTool(dst, r, tools, q, events)
	case q.Method == mcpwire.ListTools:
		return h.listTools(dst, r, tools, q)
	case q.Method == mcpwire.Discover && q.modern:
		return fmt.Appendf(dst, `{%s,"supportedVersions":%s,%s}`, h.modernMembers(), supportedVersions, capabilities), nil
	case q.Method == mcpwire.Initialize && !q.modern:
		return h.initialize(dst, q)
	case q.Method == mcpwire.Ping && !q.modern:
		return append(dst, "{}"...), nil
	}
	return nil, q.protocolError(http.StatusNotFound, mcpwire.CodeMethodNotFound, "the method %.64q is not served in this protocol version", q.Method)
}

func (h *handler) modernMembers() string {
	return complete + "," + uncacheable + `,"_meta":{"` + mcpwire.MetaServer + `":` + h.serverInfo + "}"
}

func (h *handler) initialize(dst []byte, q *request) ([]byte, *refusal) {
	agreed := q.proposed
	if agreed == "" {
		return nil, q.badParams(`initialize needs the string "protocolVersion"`)
	}
	if !agreed.HasHandshake() {
		agreed = mcpwire.LastHandshake
	}
	return fmt.Appendf(dst, `{"protocolVersion":%q,%s,"serverInfo":%s}`, agreed, capabilities, h.serverInfo), nil
}

func (h *handler) listTools(dst []byte, r *http.Request, tools Tools, q *request) ([]byte, *refusal) {
	if q.cursor != nil && string(q.cursor) != `""` {
		return nil, refuse(http.StatusOK, mcpwire.CodeInvalidParams, "unknown cursor: the list of tools has one page")
	}
	definitions, err := tools.List(r.Context())
	if err != nil {
		return nil, toolsError(err)
	}
	type tool struct {
		name       string
		definition json.RawMessage
	}
	sorted, size := make([]tool, len(definitions)), 0
	for i, definition := range definitions {
		sorted[i] = tool{toolName(definition), definition}
		size += len(definition) + 1
	}
	slices.SortStableFunc(sorted, func(a, b tool) int { return strings.Compare(a.name, b.name) })

	members := uncacheable
	if q.modern {
		members = h.modernMembers()
	}
	dst = slices.Grow(fmt.Appendf(dst, `{%s,"tools":[`, members), size+len("]}}"))
	for i, t := range sorted {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, t.definition...)
	}
	return append(dst, "]}"...), nil
}

func callTool(dst []byte, r *http.Request, tools Tools, q *request, events *stream) ([]byte, *refusal) {
	if q.name == "" {
		return nil, q.badParams(`tools/call needs the string "name"`)
	}
	if hasParamHeaders(r.Header) {
		definitions, err := tools.List(r.Context())
		if err != nil {
			return nil, toolsError(err)
		}
		if refused := q.checkParamHeaders(r.Header, definitions); refused != nil {
			return nil, refused
		}
	}
	call := Call{Name: q.name, Arguments: q.arguments}
	if events != nil {
		call.Progress = events.progress
	}
	result, err := tools.Call(r.Context(), call)
	if err != nil {
		return nil, toolsError(err)
	}
	if mcpwire.Kind(result) != '{' {
		return nil, refuse(http.StatusOK, mcpwire.CodeInternal, "the tool's result is not a JSON object")
	}
	if !q.modern || mcpwire.Member(result, "resultType") != nil {
		return append(dst, result...), nil
	}
	members := bytes.TrimSpace(bytes.TrimSpace(result)[1:])
	dst = append(dst, "{"+complete...)
	if !bytes.HasPrefix(members, []byte("}")) {
		dst = append(dst, ',')
	}
	return append(dst, members...), nil
}

func toolsError(err error) *refusal {
	if errors.Is(err, ErrUnauthorized) {
		return invalid(http.StatusUnauthorized, "%v", ErrUnauthorized)
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return &refusal{http.StatusOK, *e}
	}
	return refuse(http.StatusOK, mcpwire.CodeInternal, "the gateway failed; its log has the cause")
}
