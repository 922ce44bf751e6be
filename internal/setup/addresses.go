package setup

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"sallyport/config"
)

const publicSite = "https://github.com"

// addresses are the service's and GitHub's, without trailing slashes.
type addresses struct{ public, site, api string }

// chooseAddresses takes each address from the settings, or else from its flag.
// A flag that contradicts the settings is an error: Apps may be registered there.
func chooseAddresses(o Options, getenv func(string) string) (addresses, error) {
	held := func(name string) string { return strings.TrimRight(strings.TrimSpace(getenv(name)), "/") }
	a := addresses{held("SALLYPORT_PUBLIC_URL"), held("GITHUB_WEB_URL"), held("GITHUB_V3_API_URL")}
	if a.api == "" && (a.site != "" || held(Gatekeeper.Prefix()+"INTEGRATION_ID") != "") {
		a.api = apiOf(cmp.Or(a.site, publicSite))
	}
	a.site = cmp.Or(a.site, config.WebURL(a.api))

	for _, flag := range []struct {
		name, text string
		address    *string
	}{{"--url", o.PublicURL, &a.public}, {"--github", o.GitHub, &a.site}} {
		if flag.text == "" {
			continue
		}
		given, ok := parseAddress(flag.text)
		if !ok {
			return addresses{}, fmt.Errorf("%s must look like https://HOST, with no password or query", flag.name)
		}
		if *flag.address = cmp.Or(*flag.address, given); !strings.EqualFold(*flag.address, given) {
			return addresses{}, fmt.Errorf("%s is %s, but the settings have %s: leave the flag out, edit %s, or start afresh with another --env-file",
				flag.name, given, *flag.address, o.File)
		}
	}
	if a.public == "" {
		return addresses{}, errors.New("give --url, the https:// address at which GitHub will reach the service")
	}
	a.site = cmp.Or(a.site, publicSite)
	site, err := url.Parse(a.site)
	if err != nil || site.Path != "" || site.Scheme != "https" && !config.Loopback(site.Hostname()) {
		return addresses{}, errors.New("GitHub's address must be https://HOST alone; name an organization with --org")
	}
	a.api = cmp.Or(a.api, apiOf(a.site))
	return a, CheckPublicURL(a.public, a.site)
}

// parseAddress takes a bare host name to mean https.
func parseAddress(text string) (address string, ok bool) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return "", false
	}
	return u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimRight(u.EscapedPath(), "/"), true
}

func apiOf(site string) string {
	if hosted(site) {
		return strings.Replace(site, "://", "://api.", 1)
	}
	return site + "/api/v3"
}

// hosted tells the sites that GitHub runs from an Enterprise Server.
func hosted(site string) bool { return site == publicSite || strings.HasSuffix(site, ".ghe.com") }

// CheckPublicURL says why the GitHub at site could not, or should not, use an address.
func CheckPublicURL(publicURL, site string) error {
	u, err := url.Parse(publicURL)
	switch {
	case err != nil:
		return errors.New("the public URL is not a URL")
	case hosted(site) && (config.Loopback(u.Hostname()) || net.ParseIP(u.Hostname()).IsPrivate()):
		return fmt.Errorf("GitHub cannot reach %s: the public URL must be on the Internet, through a proxy or a tunnel", u.Hostname())
	case u.Scheme != "https" && !config.Loopback(u.Hostname()):
		return errors.New("the public URL must be https://, since tokens travel to it")
	}
	return nil
}
