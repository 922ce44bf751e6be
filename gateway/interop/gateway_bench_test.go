//go:build unix

package interop

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

// sizes differ tenfold. There are as many policies as tools.
var sizes = []struct {
	name             string
	tools, textBytes int
}{{"small", 100, 200}, {"large", 1000, 2000}}

var clientCounts = []int{1, 16}

// BenchmarkGateway compares allowed calls through the gateway, with policies
// and a durable audit log, to the same calls made directly. The database is in
// the temporary directory, which must be on a disk for the figures to count.
func BenchmarkGateway(b *testing.B) {
	for _, size := range sizes {
		b.Run(size.name, func(b *testing.B) {
			server, cpu := echoServer(b, size.tools)
			f := start(b)
			catalog := f.connect("echo", gateway.TransportConfig{URL: server})
			require.Len(b, catalog, size.tools)
			f.release(catalog["put_echo"])
			f.addPolicy(policy.TypeAllow, "*_echo")
			for i := range size.tools - 1 {
				f.addPolicy(policy.TypeBlock, fmt.Sprint("get_filler_", i))
			}
			for _, tool := range []gateway.CatalogEntry{catalog["get_echo"], catalog["put_echo"]} {
				for _, route := range []string{"mcp", "rest"} {
					for _, clients := range clientCounts {
						b.Run(fmt.Sprintf("%s/%s/clients=%d", tool.Risk, route, clients), func(b *testing.B) {
							through := overMCP(b, f.url+"/mcp", f.token, tool.Name)
							if route == "rest" {
								through = newTarget(b, f.url+"/api/tool-gateway/tools/call", `{"tool":"`+tool.Name+`","parameters":%s}`,
									http.Header{"Authorization": {"Bearer " + f.token}})
							}
							compare(b, cpu, overMCP(b, server, "none", tool.ToolName), through, clients, strings.Repeat("word ", size.textBytes/5))
						})
					}
				}
			}
		})
	}
}

// BenchmarkDiscovery connects a server, and stores and records all of its tools.
func BenchmarkDiscovery(b *testing.B) {
	for _, tools := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("tools=", tools), func(b *testing.B) {
			server, _ := echoServer(b, tools)
			f := start(b)
			for b.Loop() {
				require.Len(b, f.connect("echo", gateway.TransportConfig{URL: server}), tools)
			}
		})
	}
}

// BenchmarkReverseProxy is the yardstick: what a second hop costs by itself.
func BenchmarkReverseProxy(b *testing.B) {
	server, cpu := echoServer(b, sizes[0].tools)
	address, err := url.Parse(server)
	require.NoError(b, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	listener := httptest.NewServer(proxy)
	b.Cleanup(listener.Close)
	for _, clients := range clientCounts {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			compare(b, cpu, overMCP(b, server, "none", "get_echo"), overMCP(b, listener.URL, "none", "get_echo"), clients, strings.Repeat("word ", sizes[0].textBytes/5))
		})
	}
}
