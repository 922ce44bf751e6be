// Package interop tests the gateway against the official MCP servers, clients
// and conformance suite, and measures what it adds to a call.
//
// The tests need Node 26, and the packages that this installs:
//
//	npm ci --prefix gateway/interop --ignore-scripts
//
// Without them they are skipped, unless CI is true. The benchmark needs neither:
//
//	go test -run '^$' -bench Gateway ./gateway/interop
package interop
