// Package hosts owns the check of accounts' HOST rules against a client's own address.
// The server sees only the proxy's, and still applies the rules to that.
package hosts

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/session"
)

const (
	// maxAge is how long a rule that has been changed may still admit a client.
	maxAge = time.Second
	// refusalsLogged in a second are enough to see what goes on.
	refusalsLogged = 5
)

// Gate implements session.Gate.
type Gate struct {
	sources   []*source
	unchecked []netip.Prefix
	log       zerolog.Logger
}

// New does no I/O. Clients in the unchecked networks are admitted where the rules cannot be read.
func New(servers upstream.Servers, unchecked []netip.Prefix, resolver Resolver, log zerolog.Logger) *Gate {
	g := &Gate{unchecked: unchecked, log: log.Sample(&zerolog.BurstSampler{Burst: refusalsLogged, Period: time.Second})}
	for _, conn := range servers {
		g.sources = append(g.sources, &source{conn: conn, resolver: resolver, turn: make(chan struct{}, 1)})
	}
	return g
}

// Admits implements session.Gate.
func (g *Gate) Admits(ctx context.Context, login session.Login) (bool, error) {
	login.From = plain(login.From)
	if login.From.IsLoopback() { // the server would see the same address without us
		return true, nil
	}
	source, arrived := g.sources[login.Upstream], time.Now()
	r, err := source.since(ctx, arrived.Add(-maxAge))
	if err != nil {
		return false, err
	}
	if r.accounts.lists(login) {
		if admitted, _ := r.accounts.admit(ctx, login); admitted { // the second look reports any trouble
			return true, nil
		}
	}
	isUnchecked := slices.ContainsFunc(g.unchecked, func(p netip.Prefix) bool { return p.Contains(login.From) })
	if slices.Contains(r.own, login.From) || r.isHopeless() && isUnchecked {
		return true, nil
	}
	// The account may have been made or changed a moment ago.
	if r, err = source.since(ctx, arrived); err != nil {
		return false, err
	}
	if r.err != nil {
		refusal := r.refusal()
		g.log.Error().Err(r.err).Stringer("client", login.From).Str("upstream", source.conn.Addr()).Msg(refusal.Message)
		return false, refusal
	}
	admitted, trouble := r.accounts.admit(ctx, login)
	if !admitted && r.accounts.lists(login) { // a name that no account has may be a mistyped password
		g.log.Info().Err(trouble).Stringer("client", login.From).Str("user", login.User).Msg("a HOST rule refuses a login")
	}
	return admitted, nil
}

// isHopeless says that trying again will not bring the rules.
func (r *reading) isHopeless() bool {
	return chsql.HasCode(r.err, chsql.AccessDenied, chsql.UnknownTable)
}

// refusal is for a client that has not logged in, so it quotes nothing of the server's.
func (r *reading) refusal() *chsql.Error {
	const cannot = "chrefresh cannot check HOST rules, and so admits only clients on its own machine"
	switch {
	case chsql.HasCode(r.err, chsql.AccessDenied):
		return &chsql.Error{Code: chsql.AuthenticationFailed, Message: "Authentication failed: " + cannot +
			". Its service account needs the grants SHOW USERS ON *.* and SELECT ON system.*"}
	case r.isHopeless():
		return &chsql.Error{Code: chsql.AuthenticationFailed, Message: "Authentication failed: " + cannot +
			" and in --admit-unchecked. This server does not show the rules in system.users"}
	}
	return &chsql.Error{Code: chsql.NetworkError, Message: cannot + ", until ClickHouse answers its service account again"}
}

// plain gives the one form in which addresses are compared.
func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }
