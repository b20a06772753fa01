package hosts

import (
	"cmp"
	"context"
	"net"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// auth_type is one value on 24.8, and a list on later servers.
const accountsQuery = `SELECT name, host_ip, host_names, host_names_regexp, host_names_like,
hasAny(arrayMap(t -> toString(t), arrayFlatten([auth_type])), ['kerberos', 'jwt']) FROM system.users`

const directoriesQuery = `SELECT
assumeNotNull((SELECT count() FROM system.user_directories WHERE type NOT IN ('users_xml', 'users.xml', 'local_directory', 'local directory', 'replicated', 'memory'))) > 0,
ifNull((SELECT any(value) FROM system.server_settings WHERE name = 'default_session_user'), '')`

// accounts are those of one server, at one time.
type accounts struct {
	readAt  time.Time
	byName  map[string]rules
	byToken []rules
	// unlisted says that a directory such as LDAP has further users. Those have no HOST rules.
	unlisted    bool
	defaultUser string
	names       *names
}

func readAccounts(ctx context.Context, conn *upstream.Conn, resolver Resolver) (*accounts, error) {
	rows, err := upstream.Rows[struct {
		Name    string
		Rules   rules
		ByToken bool
	}](ctx, conn, upstream.SQL(accountsQuery))
	if err != nil {
		return nil, err
	}
	server, err := upstream.One[struct {
		Unlisted    bool
		DefaultUser string
	}](ctx, conn, upstream.SQL(directoriesQuery))
	if err != nil {
		return nil, err
	}
	host, _, err := net.SplitHostPort(conn.Addr())
	if err != nil {
		return nil, err
	}
	a := &accounts{
		readAt: time.Now(), byName: map[string]rules{}, unlisted: server.Unlisted,
		defaultUser: cmp.Or(server.DefaultUser, "default"), names: &names{resolver: resolver, server: host},
	}
	for _, row := range rows {
		if _, taken := a.byName[row.Name]; !taken { // the server too takes the first directory that has a name
			a.byName[row.Name] = row.Rules
		}
		if row.ByToken {
			a.byToken = append(a.byToken, row.Rules)
		}
	}
	return a, nil
}

// find goes by the name as it stands, and then as it would after a trip in a header.
func (a *accounts) find(user string) (rules, bool) {
	if r, ok := a.byName[user]; ok {
		return r, true
	}
	r, ok := a.byName[cmp.Or(strings.TrimSpace(user), a.defaultUser)]
	return r, ok
}

// lists reports whether the login's rules are among these.
func (a *accounts) lists(login session.Login) bool {
	if a == nil {
		return false
	}
	_, ok := a.find(login.User)
	return ok || login.ByToken
}

// admit also gives the rules that it could not apply, which admit nobody.
func (a *accounts) admit(ctx context.Context, login session.Login) (admitted bool, trouble error) {
	if login.ByToken { // it may be any of them
		for _, r := range a.byToken {
			if admitted, trouble := r.admit(ctx, login.From, a.names); !admitted {
				return false, trouble
			}
		}
		return true, nil
	}
	if r, ok := a.find(login.User); ok {
		return r.admit(ctx, login.From, a.names)
	}
	// Refusing the rest costs nothing, and leaves no way in by spelling a name in a way that only the server reads.
	return a.unlisted, nil
}
