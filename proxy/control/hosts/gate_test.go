package hosts_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/control/hosts"
	"github.com/chrefresh/chrefresh/proxy/session"
)

const near, far = "198.51.100.7", "198.51.100.8"

// zone stands for DNS. The far address claims the name of the near one.
type zone struct{}

func (zone) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if strings.TrimSuffix(host, ".") == "near.example" {
		return []netip.Addr{netip.MustParseAddr("::ffff:" + near)}, nil
	}
	return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
}

func (zone) LookupAddr(context.Context, string) ([]string, error) {
	return []string{"near.example."}, nil
}

func newGate(t *testing.T, server *testbed.Server, auth clickhouse.Auth, unchecked ...netip.Prefix) *hosts.Gate {
	t.Helper()
	servers, err := upstream.OpenAll(clickhouse.Options{Addr: []string{server.Addr}, Auth: auth})
	require.NoError(t, err)
	t.Cleanup(func() { _ = servers.Close() })
	return hosts.New(servers, unchecked, zone{}, zerolog.Nop())
}

func login(user, from string) session.Login {
	return session.Login{User: user, From: netip.MustParseAddr(from)}
}

// admitted gives those of the addresses from which a user gets in. It asks for all at once.
func admitted(t *testing.T, gate *hosts.Gate, user string, addrs ...string) []string {
	t.Helper()
	addrs = slices.Clone(addrs)
	var group sync.WaitGroup
	for i, addr := range addrs {
		group.Go(func() {
			ok, err := gate.Admits(t.Context(), login(user, addr))
			if assert.NoError(t, err); !ok {
				addrs[i] = ""
			}
		})
	}
	group.Wait()
	return slices.DeleteFunc(addrs, func(addr string) bool { return addr == "" })
}

func serverAdmits(t *testing.T, server *testbed.Server, user, from string) bool {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+server.HTTPAddr+"/?query=SELECT+1&user="+user, nil)
	require.NoError(t, err)
	request.Header.Set("X-Forwarded-For", from)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode == http.StatusOK
}

func TestGate(t *testing.T) {
	t.Parallel()
	version := testbed.Standalone()
	server := testbed.StartServer(t, testbed.Config{
		Version: version, ConfigXML: "<auth_use_forwarded_address>true</auth_use_forwarded_address>",
		Users: []testbed.User{
			testbed.ServiceUser(t, version), {Name: "blind"},
			{Name: "xml", XML: "<networks><ip>198.51.100.6/31</ip></networks>"},
		},
	})
	admin := testbed.Connect(t, server.Addr)
	gate := newGate(t, server, clickhouse.Auth{Username: "chrefresh", Password: testbed.ServicePassword})

	t.Run("addresses are judged as by the server", func(t *testing.T) {
		addrs := []string{near, far, "198.51.0.7", "198.18.100.7", "203.0.113.1", "2001:db8::7", "2001:db8:1::17", "::ffff:" + near}
		users := []string{"xml", "nobody"}
		for i, rule := range []string{
			"ANY", "NONE", "LOCAL", "IP '127.0.0.0/8'", "IP '" + near + "'", "IP '::ffff:" + near + "'", "IP '198.51.0.0/16'", "IP '0.0.0.0/0'",
			"IP '198.0.100.7/255.0.255.255'", "IP '2001:db8::/48'", "IP '::ffff:198.51.100.0/120'", "IP '::/1'", "LOCAL, IP '" + far + "', IP '2001:db8::7'",
			"LIKE '%'", "LIKE '198.51.%.%'", "LIKE '198.%.100.7'", "LIKE '198.51.%'", "LIKE '198.%'", "LIKE '" + far + "'",
			"LIKE '198.51.100.0/255.255.255.248'", "LIKE '2001:db8:%::_7'", "LIKE '2001:db8::/32'", "REGEXP '.*'", "NAME 'LocalHost'",
		} {
			users = append(users, fmt.Sprint("u", i))
			admin.Exec(fmt.Sprintf("CREATE USER u%d HOST %s", i, rule))
		}
		var group sync.WaitGroup
		for _, user := range users {
			want := slices.DeleteFunc(slices.Clone(addrs), func(addr string) bool { return !serverAdmits(t, server, user, addr) })
			group.Go(func() { assert.Equal(t, want, admitted(t, gate, user, addrs...), user) })
		}
		group.Wait()
		require.Equal(t, []string{near}, admitted(t, gate, "xml", near, far))
		require.Equal(t, []string{"127.0.0.9", "::1"}, admitted(t, gate, "", near, "127.0.0.9", "::1"))
	})

	t.Run("names must lead back to the address", func(t *testing.T) {
		var group sync.WaitGroup
		for rule, want := range map[string][]string{
			"NAME 'missing.example', NAME 'near.example'": {near}, `REGEXP '^near\\.example$'`: {near}, "REGEXP 'ear'": {near},
			"LIKE '%.example'": {near}, "LIKE 'n_ar.example'": {near}, "LIKE 'near.example'": {near},
			"LIKE 'ear%'": {}, `LIKE 'n\\_ar.%'`: {}, "REGEXP '^far'": {}, "REGEXP '('": {},
		} {
			admin.Exec("CREATE USER " + chsql.Identifier(rule) + " HOST " + rule)
			group.Go(func() { assert.Equal(t, want, admitted(t, gate, rule, near, far), rule) })
		}
		group.Wait()
	})

	t.Run("a change holds soon", func(t *testing.T) {
		admin.Exec("CREATE USER moved HOST IP '" + near + "'")
		require.Equal(t, []string{near}, admitted(t, gate, "moved", near))
		admin.Exec("ALTER USER moved HOST IP '" + far + "'")
		require.Eventually(t, func() bool { return len(admitted(t, gate, "moved", near)) == 0 }, testbed.Timeout, 10*time.Millisecond)
		require.Equal(t, []string{far}, admitted(t, gate, "moved", far))
	})

	t.Run("a token may be that of any account that takes one", func(t *testing.T) {
		admin.Exec("CREATE USER ticket IDENTIFIED WITH kerberos HOST IP '" + near + "'")
		require.Empty(t, admitted(t, gate, "ticket", far))
		for from, want := range map[string]bool{near: true, far: false} {
			got, err := gate.Admits(t.Context(), session.Login{From: netip.MustParseAddr(from), ByToken: true})
			require.NoError(t, err)
			require.Equal(t, want, got, from)
		}
	})

	t.Run("a flood costs few queries, and loopback none", func(t *testing.T) {
		queries := func() (n int) {
			admin.Exec("SYSTEM FLUSH LOGS")
			_, err := fmt.Sscan(admin.Text("SELECT count() FROM system.query_log WHERE user = 'chrefresh' AND type = 'QueryStart'"), &n)
			require.NoError(t, err)
			return n
		}
		before := queries()
		require.Len(t, admitted(t, gate, "nobody", "127.0.0.1", "::1"), 2)
		require.Equal(t, before, queries())
		require.Empty(t, admitted(t, gate, "nobody", slices.Repeat([]string{far}, 2000)...))
		require.Less(t, queries()-before, 20)
	})

	t.Run("a missing grant is named", func(t *testing.T) {
		blind := newGate(t, server, clickhouse.Auth{Username: "blind"}, netip.MustParsePrefix(near+"/32"))
		_, err := blind.Admits(t.Context(), login("blind", far))
		require.True(t, chsql.HasCode(err, chsql.AuthenticationFailed))
		require.ErrorContains(t, err, "SHOW USERS ON *.*")
		require.Len(t, admitted(t, blind, "blind", near, "127.0.0.1"), 2)
	})

	t.Run("known rules outlast a short failure", func(t *testing.T) {
		server.Kill()
		_, err := gate.Admits(t.Context(), login("xml", far))
		require.True(t, chsql.HasCode(err, chsql.NetworkError), err)
		require.Equal(t, []string{near}, admitted(t, gate, "xml", near))
	})
}

func TestTheOldServerShowsNoRules(t *testing.T) {
	t.Parallel()
	gate := newGate(t, testbed.StartServer(t, testbed.Config{Version: testbed.Old}), clickhouse.Auth{}, netip.MustParsePrefix(near+"/32"))
	_, err := gate.Admits(t.Context(), login("default", far))
	require.ErrorContains(t, err, "--admit-unchecked")
	require.Len(t, admitted(t, gate, "default", near, "127.0.0.1"), 2)
}

func TestWhomTheServerTakesBesideItsAccounts(t *testing.T) {
	t.Parallel()
	// A file of its own is merged with the elements that the configuration has already.
	const more = `<clickhouse><ldap_servers><l><host>127.0.0.1</host></l></ldap_servers><user_directories><ldap><server>l</server></ldap></user_directories>
<access_control_improvements><select_from_system_db_requires_grant>false</select_from_system_db_requires_grant></access_control_improvements></clickhouse>`
	server := testbed.StartServer(t, testbed.Config{Version: testbed.LTS, Users: []testbed.User{{Name: "service", Grants: []string{"SELECT, SHOW ON *.*"}}}})
	require.NoError(t, os.CopyFS(server.Dir(), fstest.MapFS{"config.d/more.xml": {Data: []byte(more)}}))
	server.Restart(t)
	_, err := newGate(t, server, clickhouse.Auth{Username: "service"}).Admits(t.Context(), login("service", near))
	require.ErrorContains(t, err, "SHOW USERS", "where anyone may read system tables, this one takes a grant of its own")
	gate := newGate(t, server, clickhouse.Auth{})
	require.Equal(t, []string{near}, admitted(t, gate, "somebody in LDAP", near))
	require.Empty(t, admitted(t, gate, "default ", near))

	server = testbed.StartServer(t, testbed.Config{
		Version: "26.11", ConfigXML: "<default_session_user>guest</default_session_user>",
		Users: []testbed.User{testbed.ServiceUser(t, "26.11"), {Name: "guest", XML: "<networks><ip>" + near + "</ip></networks>"}},
	})
	gate = newGate(t, server, clickhouse.Auth{Username: "chrefresh", Password: testbed.ServicePassword})
	require.Equal(t, []string{near}, admitted(t, gate, "", near, far))
}
