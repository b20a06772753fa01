package session

import (
	"context"
	"crypto/rand"
	"net/netip"
	"strings"
)

// Gate applies accounts' HOST rules, which the server can apply only to the proxy's address.
type Gate interface {
	// Admits reports whether the login may go on to the server, which checks all else.
	// An error says that the rules cannot be read, and is meant for the client.
	Admits(ctx context.Context, login Login) (bool, error)
}

// Login is a client's attempt to log in.
type Login struct {
	From netip.Addr
	// User is empty if the client names none, and so gets the server's default.
	User string
	// ByToken says that only the server can tell the user, as with Kerberos.
	ByToken bool
	// Upstream numbers the server, from 0.
	Upstream int
}

// Stranger is a name that no account has. A login that a Gate turns down goes on under it,
// without a password. The refusal is then the server's own, whatever its version, and so
// cannot be told from that of an unknown user once the suffix is taken out of its text.
func (l Login) Stranger() (name, suffix string) {
	address := strings.ReplaceAll(l.From.WithZone("").String(), ":", "-") // in Basic, a colon would end the name
	suffix = " refused by chrefresh for the address " + address + " " + rand.Text()
	if l.User == "" {
		return "default" + suffix, suffix
	}
	return l.User + suffix, suffix
}
