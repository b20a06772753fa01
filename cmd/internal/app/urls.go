package app

import (
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	errMalformed = errors.New("not a URL")
	// urlParts is a URL's scheme and login, its hosts, and the rest.
	urlParts = regexp.MustCompile(`^(\w+://(?:[^/?#]*@)?)([^/?#@]*)(.*)$`)
	nextURL  = regexp.MustCompile(`,\s*(\w+://)`)
)

// parseURLs reads URLs that differ only in their hosts, of which each may have
// several, and gives the first with all the hosts. No error quotes them.
func parseURLs(values []string) (first *url.URL, hosts []string, err error) {
	for text := range strings.Lines(nextURL.ReplaceAllString(strings.Join(values, "\n"), "\n$1")) {
		parts := urlParts.FindStringSubmatch(strings.TrimSpace(text))
		if parts == nil {
			return nil, nil, errMalformed
		}
		for host := range strings.SplitSeq(parts[2], ",") {
			u, err := url.Parse(parts[1] + strings.TrimSpace(host) + parts[3])
			if err != nil || u.Hostname() == "" {
				return nil, nil, errMalformed
			}
			if slices.Contains(hosts, u.Host) {
				return nil, nil, errors.New("it names a server twice")
			}
			if hosts = append(hosts, u.Host); first == nil {
				first = new(*u)
			}
			if u.Host = first.Host; u.String() != first.String() {
				return nil, nil, errors.New("its URLs may differ only in host and port")
			}
		}
	}
	if first == nil {
		return nil, nil, errMalformed
	}
	return first, hosts, nil
}

// withPort gives the port to the addresses that have none.
func withPort(addrs []string, port string) []string {
	full := slices.Clone(addrs)
	for i, addr := range addrs {
		if u := (url.URL{Host: addr}); u.Port() == "" {
			full[i] = net.JoinHostPort(u.Hostname(), port)
		}
	}
	return full
}
