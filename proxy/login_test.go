package proxy_test

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy"
	"github.com/chrefresh/chrefresh/proxy/session"
)

const distant = "198.51.100.7"

// gate admits the users that it lists. Without a list it cannot read the rules.
type gate []string

func (g gate) Admits(_ context.Context, login session.Login) (bool, error) {
	if g == nil {
		return false, chsql.Errorf(chsql.AuthenticationFailed, "a grant is missing")
	}
	return login.From == netip.MustParseAddr(distant) && !login.ByToken && slices.Contains(g, login.User), nil
}

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func needsNoLogin(t *testing.T, url string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	require.Equal(t, "Ok.", testbed.Send(t, request))
}

func TestTheGateJudgesEachWayToLogIn(t *testing.T) {
	server, admin := startServer(t)
	f := startProxy(t, server, proxy.Options{Gate: gate{"reader"}})
	w, direct := web{t: t, url: f.url}, web{t: t, url: "http://" + server.HTTPAddr}
	const write = "INSERT INTO d.t SELECT 'let in'"

	t.Run("native", func(t *testing.T) {
		testbed.ConnectAs(t, f.addr, clickhouse.Auth{Username: "reader", Password: "r"}).Is("the proxy", seen)
		unknown := testbed.ConnectAs(t, server.Addr, clickhouse.Auth{Username: "nobody"}).Fails(516, write)
		refused := testbed.ConnectAs(t, f.addr, clickhouse.Auth{Username: "ann", Password: "a&b =c"}).Fails(516, write)
		require.Equal(t, strings.Replace(unknown, "nobody", "ann", 1), refused)
		for _, user := range []string{"", "default", " SSH KEY AUTHENTICATION ann", " JWT AUTHENTICATION "} {
			c := open(t, f.addr)
			c.send(hello(protocol.Newest, user))
			c.gets("exception 516")
		}
	})

	t.Run("HTTP", func(t *testing.T) {
		for name, send := range map[string]func(w web, user, password, sql string) response{
			"URL": func(w web, user, password, sql string) response {
				return w.post("%75ser="+user+"&password="+escape(password), sql)
			},
			"Basic": func(w web, user, password, sql string) response {
				return w.post("", sql, "Authorization", basic(user+":"+password))
			},
			"headers": func(w web, user, password, sql string) response {
				return w.post("", sql, "X-ClickHouse-User", user, "X-ClickHouse-Key", password)
			},
			"form": func(w web, user, password, sql string) response {
				return w.form("user="+user+"&password="+escape(password), "query", sql, "user", "default")
			},
		} {
			unknown := send(direct, "nobody", "x", write)
			for _, sql := range []string{write, seen} {
				refused := send(w, "ann", "a&b =c", sql)
				require.Equal(t, unknown.status, refused.status, name)
				require.Equal(t, strings.Replace(unknown.body, "nobody", "ann", 1), refused.body, name)
			}
			if name != "form" { // whose field is no setting
				require.Equal(t, "the proxy", send(w, "reader", "r", seen).body, name)
			}
		}
		for name, got := range map[string]response{
			"no name":             w.post("", write),
			"another path":        web{t: t, url: f.url, path: "query"}.post("", write),
			"never":               w.post("", write, "Authorization", "never"),
			"a password alone":    w.post("password=", write, "Authorization", basic("reader:r")),
			"the first of two":    w.post("user=default&user=reader", write),
			"a header of one hop": w.post("", write, "X-ClickHouse-User", "reader", "Connection", "X-ClickHouse-User"),
			"loose Basic":         w.post("", write, "Authorization", "basic  ZGVm YXVsdDo"),
			"broken Basic":        w.post("", write, "Authorization", basic("reader:r")+"!"),
			"Kerberos":            w.post("", write, "Authorization", "Negotiate AAAA"),
		} {
			require.Equal(t, "516", got.header.Get("X-ClickHouse-Exception-Code"), name)
		}
		needsNoLogin(t, f.url+"/ping")
		needsNoLogin(t, f.url)
	})

	t.Run("without the rules", func(t *testing.T) {
		f := startProxy(t, server, proxy.Options{Gate: gate(nil)})
		require.Equal(t, "a grant is missing", testbed.Connect(t, f.addr).Fails(516, write))
		for _, sql := range []string{write, seen} {
			require.Contains(t, web{t: t, url: f.url}.post("", sql).body, "Code: 516. DB::Exception: a grant is missing")
		}
		needsNoLogin(t, f.url+"/ping")
	})
	admin.Is("0", "SELECT count() FROM d.t")
}
