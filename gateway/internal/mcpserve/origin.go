package mcpserve

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

type origin struct{ scheme, host, port string }

type origins []origin

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func parseOrigin(address string) (origin, bool) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return origin{}, false
	}
	o := origin{u.Scheme, strings.ToLower(u.Hostname()), u.Port()}
	if o.port == "" {
		o.port = defaultPorts[o.scheme]
	}
	return o, true
}

func parseOrigins(addresses []string) origins {
	var parsed origins
	for _, address := range addresses {
		if o, ok := parseOrigin(address); ok {
			parsed = append(parsed, o)
		}
	}
	return parsed
}

// check keeps out web pages: those of another origin, and those whose own name
// has been rebound in DNS to this machine's loopback address.
func (allowed origins) check(r *http.Request) *refusal {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	published := slices.ContainsFunc(allowed, func(o origin) bool { return o.host == host })
	if local != nil && local.IP.IsLoopback() && !published && !isLocal(host) {
		return invalid(http.StatusForbidden, "the Host %.100q is not this server's; its address is set by SALLYPORT_PUBLIC_URL", r.Host)
	}
	for _, value := range r.Header["Origin"] {
		from, ok := parseOrigin(value)
		self, _ := parseOrigin(from.scheme + "://" + r.Host)
		if ok && (slices.Contains(allowed, from) || from == self && isLocal(host)) {
			continue
		}
		return invalid(http.StatusForbidden, "requests from the Origin %.100q are not allowed", value)
	}
	return nil
}

func isLocal(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && (ip.IsLoopback() || ip.IsUnspecified())
}
