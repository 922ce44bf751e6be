// Package mcpwire reads and writes MCP messages as raw JSON, for both sides of
// the gateway. Decoding into the SDK's types would round large numbers and drop
// unknown fields, so values here are slices of the bytes that arrived.
package mcpwire

import "slices"

// Version is a revision of the protocol. Revisions sort as their dates do.
type Version string

// The revisions at which behaviour changes.
const (
	// Modern has no handshake: each request names its revision in _meta.
	Modern Version = "2026-07-28"
	// LastHandshake is the newest revision that begins with initialize.
	LastHandshake Version = "2025-11-25"
	// LastBatching is the newest revision with batches, and the one to assume
	// of a request that names none.
	LastBatching Version = "2025-03-26"
)

// Versions lists every revision that the gateway speaks, newest first.
var Versions = []Version{Modern, LastHandshake, "2025-06-18", LastBatching, "2024-11-05"}

// HasHandshake reports whether v is a known revision that begins with initialize.
func (v Version) HasHandshake() bool { return v != Modern && slices.Contains(Versions, v) }

// Method names a request or a notification.
type Method string

// The methods that the gateway sends or acts on.
const (
	Initialize   Method = "initialize"
	Initialized  Method = "notifications/initialized"
	Ping         Method = "ping"
	Discover     Method = "server/discover"
	ListTools    Method = "tools/list"
	CallTool     Method = "tools/call"
	Listen       Method = "subscriptions/listen"
	Listening    Method = "notifications/subscriptions/acknowledged"
	ToolsChanged Method = "notifications/tools/list_changed"
	Progress     Method = "notifications/progress"
	Cancelled    Method = "notifications/cancelled"
)

// Members of _meta in the modern revision.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaClient       = "io.modelcontextprotocol/clientInfo"
	MetaServer       = "io.modelcontextprotocol/serverInfo"
)

// Error codes of JSON-RPC and of MCP.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeHeaderMismatch     = -32020
	CodeUnsupportedVersion = -32022
)
