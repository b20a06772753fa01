package app

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chrefresh/chrefresh/proxy"
)

// Config is what the flags of "chrefresh serve" say.
type Config struct {
	Listen, HTTPListen, AdminListen string
	// Each of these is a URL with one or more hosts. Their servers go together by position.
	Upstream, HTTPUpstream      []string
	PasswordFile                string
	TLSCert, TLSKey, UpstreamCA string
	ProxyProtocolUpstream       []string
	AdmitUnchecked              []string

	Database       string
	Instance       string
	TrustedUsers   []string
	MaxConcurrency int
	StartStopped   bool
	RefreshMode    string
	Lease          time.Duration
	LogRetention   time.Duration

	MaxConnections                 int
	HandshakeTimeout, DrainTimeout time.Duration
}

// service gives the service account's connection. No error repeats the URL,
// which holds the password.
func (c *Config) service() (*clickhouse.Options, error) {
	const form = "clickhouse://user:password@host:port"
	u, addrs, err := parseURLs(c.Upstream)
	if errors.Is(err, errMalformed) || err == nil && (u.Scheme != "clickhouse" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@")) {
		return nil, errors.New("--upstream must have the form " + form + ", with special characters in the password percent-encoded")
	} else if err != nil {
		return nil, fmt.Errorf("--upstream: %w", err)
	}
	options, err := clickhouse.ParseDSN(u.String())
	if err != nil || len(options.Addr) != 1 {
		return nil, errors.New("--upstream has a parameter that cannot be read")
	}
	options.Addr = withPort(addrs, "9000")
	if options.TLS != nil {
		options.Addr = withPort(addrs, "9440")
	}
	if c.PasswordFile != "" {
		password, err := os.ReadFile(c.PasswordFile)
		if err != nil {
			return nil, fmt.Errorf("--password-file: %w", err)
		}
		options.Auth.Password = strings.TrimRight(strings.TrimPrefix(string(password), "\ufeff"), "\r\n")
	}
	if options.TLS != nil {
		options.TLS.RootCAs, err = c.roots()
	}
	return options, err
}

// uncheckedNetworks takes an address alone for a network of one.
func (c *Config) uncheckedNetworks() (networks []netip.Prefix, err error) {
	for _, text := range c.AdmitUnchecked {
		network, err := netip.ParsePrefix(text)
		if addr, notOne := netip.ParseAddr(text); notOne == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--admit-unchecked takes networks such as 10.0.0.0/8: %w", err)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// roots is nil for the system's.
func (c *Config) roots() (*x509.CertPool, error) {
	if c.UpstreamCA == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(c.UpstreamCA)
	if err != nil {
		return nil, fmt.Errorf("--upstream-ca: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--upstream-ca: %s holds no certificate in PEM form", c.UpstreamCA)
	}
	return roots, nil
}

// forwarding gives the proxy's options, but for its handler.
func (c *Config) forwarding(service *clickhouse.Options) (o proxy.Options, err error) {
	o = proxy.Options{
		UpstreamTLS:    service.TLS,
		MaxConnections: c.MaxConnections, HandshakeTimeout: c.HandshakeTimeout, DrainTimeout: c.DrainTimeout,
	}
	native := service.Addr
	if len(c.ProxyProtocolUpstream) > 0 {
		native, o.UpstreamTLS, o.ProxyProtocol = c.ProxyProtocolUpstream, nil, true
	}
	if len(native) != len(service.Addr) {
		return o, errors.New("--proxy-protocol-upstream needs one address for each server in --upstream, in the same order")
	}
	o.Upstream = native[0]
	for _, addr := range native[1:] {
		o.Fallbacks = append(o.Fallbacks, proxy.Route{Native: addr})
	}
	if c.TLSCert != "" || c.TLSKey != "" {
		certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return o, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		o.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	if c.HTTPListen == "" && len(c.HTTPUpstream) == 0 {
		return o, nil
	}
	u, hosts, err := parseURLs(c.HTTPUpstream)
	switch {
	case c.HTTPListen == "" || len(c.HTTPUpstream) == 0:
		return o, errors.New("--http-listen and --http-upstream go together")
	case err != nil && !errors.Is(err, errMalformed):
		return o, fmt.Errorf("--http-upstream: %w", err)
	case err != nil || u.Scheme != "http" && u.Scheme != "https":
		return o, errors.New("--http-upstream must have the form http://host:port or https://host:port")
	case u.User != nil || u.RawQuery != "":
		return o, errors.New("--http-upstream takes no credentials or parameters: clients bring their own")
	case len(hosts) != len(native):
		return o, errors.New("--http-upstream needs one address for each server in --upstream, in the same order")
	}
	for i, host := range hosts[1:] {
		o.Fallbacks[i].HTTP = host
	}
	o.HTTPUpstream, o.HTTPUpstreamTLS = u, &tls.Config{MinVersion: tls.VersionTLS12}
	o.HTTPUpstreamTLS.RootCAs, err = c.roots()
	return o, err
}
