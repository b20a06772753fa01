package app

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chrefresh/chrefresh/proxy"
)

// Config is what the flags of "chrefresh serve" say.
type Config struct {
	Listen, HTTPListen, AdminListen string
	Upstream, HTTPUpstream          string
	PasswordFile                    string
	TLSCert, TLSKey, UpstreamCA     string
	ProxyProtocolUpstream           string

	Database       string
	Instance       string
	TrustedUsers   []string
	MaxConcurrency int
	StartStopped   bool
	Lease          time.Duration
	LogRetention   time.Duration

	MaxConnections                 int
	HandshakeTimeout, DrainTimeout time.Duration
}

// service gives the service account's connection. No error repeats the URL,
// which holds the password.
func (c *Config) service() (*clickhouse.Options, error) {
	const form = "clickhouse://user:password@host:port"
	u, err := url.Parse(c.Upstream)
	if err != nil || u.Scheme != "clickhouse" || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, errors.New("--upstream must have the form " + form + ", with special characters in the password percent-encoded")
	}
	options, err := clickhouse.ParseDSN(c.Upstream)
	if err != nil {
		return nil, errors.New("--upstream has a parameter that cannot be read")
	}
	if len(options.Addr) != 1 {
		return nil, errors.New("--upstream takes one server")
	}
	if u.Port() == "" {
		port := "9000"
		if options.TLS != nil {
			port = "9440"
		}
		options.Addr[0] = net.JoinHostPort(u.Hostname(), port)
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
		Upstream: service.Addr[0], UpstreamTLS: service.TLS,
		MaxConnections: c.MaxConnections, HandshakeTimeout: c.HandshakeTimeout, DrainTimeout: c.DrainTimeout,
	}
	if c.ProxyProtocolUpstream != "" {
		o.Upstream, o.UpstreamTLS, o.ProxyProtocol = c.ProxyProtocolUpstream, nil, true
	}
	if c.TLSCert != "" || c.TLSKey != "" {
		certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return o, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		o.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	if c.HTTPListen == "" && c.HTTPUpstream == "" {
		return o, nil
	}
	u, err := url.Parse(c.HTTPUpstream)
	switch {
	case c.HTTPListen == "" || c.HTTPUpstream == "":
		return o, errors.New("--http-listen and --http-upstream go together")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return o, errors.New("--http-upstream must have the form http://host:port or https://host:port")
	case u.User != nil || u.RawQuery != "":
		return o, errors.New("--http-upstream takes no credentials or parameters: clients bring their own")
	}
	o.HTTPUpstream, o.HTTPUpstreamTLS = u, &tls.Config{MinVersion: tls.VersionTLS12}
	o.HTTPUpstreamTLS.RootCAs, err = c.roots()
	return o, err
}
