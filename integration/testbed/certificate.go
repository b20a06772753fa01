package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certificate is a self-signed certificate for 127.0.0.1, in files and in memory.
type Certificate struct {
	CertPath, KeyPath string
	Server, Client    *tls.Config
}

// NewCertificate makes a certificate that nothing but its Client trusts.
func NewCertificate(t testing.TB) Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "127.0.0.1"}, // OpenSSL finds an issuer by its name
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	dir := t.TempDir()
	c := Certificate{CertPath: filepath.Join(dir, "cert.pem"), KeyPath: filepath.Join(dir, "key.pem")}
	require.NoError(t, os.WriteFile(c.CertPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	require.NoError(t, os.WriteFile(c.KeyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	pair, err := tls.LoadX509KeyPair(c.CertPath, c.KeyPath)
	require.NoError(t, err)
	c.Server, c.Client = &tls.Config{Certificates: []tls.Certificate{pair}}, &tls.Config{RootCAs: x509.NewCertPool()}
	c.Client.RootCAs.AddCert(pair.Leaf)
	return c
}

// ConfigXML opens the TLS ports of a server that runs as clickhouse-server.
func (c Certificate) ConfigXML(nativePort, httpPort int) string {
	return fmt.Sprintf("<tcp_port_secure>%d</tcp_port_secure><https_port>%d</https_port><openSSL><server>"+
		"<certificateFile>%s</certificateFile><privateKeyFile>%s</privateKeyFile><verificationMode>none</verificationMode>"+
		"</server></openSSL>", nativePort, httpPort, c.CertPath, c.KeyPath)
}

// Before returns the address of a TLS listener that relays to target. The
// embedded server has none of its own.
func (c Certificate) Before(t testing.TB, target string) string {
	t.Helper()
	return Relay(t, tls.NewListener(Listen(t), c.Server), target, Unchanged)
}
