package dashboard

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/admin/dashboard"
	"github.com/chrefresh/chrefresh/internal/chsql"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/proxy"
)

const password = "sé:same"

func TestPagesAndButtons(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.AtLeast("25.5"), Users: []tb.User{
		{Name: "operator", Password: password, Grants: []string{"SELECT, SYSTEM VIEWS ON d.*"}},
		{Name: "lister", Grants: []string{"SHOW TABLES ON d.*"}},
		{Name: "reader", Profile: "readonly", Grants: []string{"SELECT, SYSTEM VIEWS ON d.*"}},
		{Name: "stranger", Grants: []string{"SELECT ON elsewhere.*"}},
	}})
	gate, odd := tb.NewGate(t), "d."+markup
	s.Direct.Exec(mv + "d.builtin" + yearly + "ENGINE = Memory AS SELECT 1 AS x")
	s.Exec("CREATE DATABASE private",
		mv+"private.parent"+yearly+"AS SELECT 1 AS x",
		mv+"d.child REFRESH DEPENDS ON private.parent AS SELECT 'in the query' AS x",
		mv+"d.slow"+yearly+"EMPTY AS SELECT x FROM "+gate.Table,
		mv+"d.steps"+yearly+"APPEND AS SELECT refresh_to() AS t",
		mv+"d."+chsql.Identifier(markup)+yearly+"SETTINGS max_retries = 0 AS SELECT throwIf(x > 0, "+chsql.Literal(markup)+") AS x FROM d.src")
	s.Await("4", "SELECT count() FROM system.view_refresh_log")

	require.Contains(t, visit(t, s.Proxy, "default", "").get("?state=never-run"), `<span class="badge never-run">never run`)

	check := func(t *testing.T) {
		admin, operator := visit(t, s.Proxy, "default", ""), visit(t, s.Proxy, "operator", password)
		for _, nobody := range []visitor{visit(t, s.Proxy, "", ""), visit(t, s.Proxy, "operator", "wrong"), visit(t, s.Proxy, "nobody", "")} {
			for _, path := range []string{"", "graph", page("d.child")} {
				require.NotContains(t, nobody.gets(http.StatusUnauthorized, path), "child")
			}
			require.Contains(t, nobody.send(http.MethodGet, "").header.Get("WWW-Authenticate"), "Basic")
			nobody.presses(http.StatusUnauthorized, "STOP", "d.child")
		}

		list := admin.send(http.MethodGet, "")
		require.Contains(t, list.body, "1 of 6 views is failing")
		require.Contains(t, list.header.Get("Content-Security-Policy"), "default-src 'none'")
		require.Less(t, strings.Index(list.body, "&lt;img"), strings.Index(list.body, "d.builtin"), "the failing view comes first")
		for _, path := range []string{"", page(odd), "?q=%3Cimg+src%3Dx"} {
			body := admin.get(path)
			require.Contains(t, body, "&lt;img src=x")
			require.NotContains(t, body, "<img src=x")
		}
		require.Contains(t, admin.get(page(odd)), `<rect class="failed"`)
		require.Contains(t, admin.get(page("d.steps")), s.Text(tb.State("d.steps", "watermark"))+" UTC</small>")
		require.Contains(t, admin.get(page("d.steps")), "<li>"+s.Text("SELECT toString(toStartOfYear(now()) + INTERVAL 5 YEAR)")+" 00:00:00 UTC")
		require.Contains(t, operator.get(""), "Left out: 1 of")
		require.NotContains(t, admin.get(""), "Left out")
		require.Contains(t, admin.get(page("d.builtin")), "CREATE MATERIALIZED VIEW d.builtin")
		require.Contains(t, admin.get("graph"), `href="view?database=private`)
		require.Contains(t, visit(t, s.Proxy, "reader", "").get(page("d.child")), "in the query")

		// An edge is part of a definition. The parent's state is not.
		require.Contains(t, operator.get("graph"), `class="node unknown"`)
		require.NotContains(t, operator.get(""), "database=private")
		operator.gets(http.StatusNotFound, page("private.parent"))
		operator.gets(http.StatusNotFound, page("private.missing"))
		for _, path := range []string{"", "graph", page("d.child")} {
			body := visit(t, s.Proxy, "lister", "").get(path)
			require.NotContains(t, body, `class="node`)
			require.NotContains(t, body, "in the query")
		}
		require.Contains(t, visit(t, s.Proxy, "stranger", "").get(""), "no refreshable view")

		operator.presses(http.StatusForbidden, "STOP", "private.parent")
		visit(t, s.Proxy, "lister", "").presses(http.StatusForbidden, "STOP", "d.child")
		visit(t, s.Proxy, "reader", "").presses(http.StatusForbidden, "STOP", "d.child")
		operator.presses(http.StatusForbidden, "STOP", "d.child", "Sec-Fetch-Site", "cross-site")
		operator.presses(http.StatusForbidden, "STOP", "d.child", "Origin", "http://127.0.0.1:1")
		operator.presses(http.StatusBadRequest, "WAIT", "d.child")
		operator.presses(http.StatusBadRequest, "STOP", "d.missing")
		operator.presses(http.StatusBadRequest, "STOP", "")
		operator.get(page("d.child") + "&verb=STOP")
		const stopped = "SELECT groupArray(view) FROM system.view_refreshes WHERE status = 'Disabled'"
		s.Is("[]", stopped)

		for _, name := range []string{markup, "builtin"} {
			operator.presses(http.StatusSeeOther, "STOP", "d."+name, "Sec-Fetch-Site", "same-origin")
			s.Await("["+name+"]", stopped)
			operator.presses(http.StatusSeeOther, "START", "d."+name)
			s.Await("[]", stopped)
		}
		reads, _ := gate.Counts()
		operator.presses(http.StatusSeeOther, "REFRESH", "d.slow")
		gate.AwaitReads(reads + 1)
		require.Contains(t, operator.get("?q=slow"), "<progress")
		operator.presses(http.StatusSeeOther, "CANCEL", "d.slow")
		gate.Pass()
		s.Await("Scheduled cancelled", tb.State("d.slow", "status, exception"))
	}
	t.Run("over HTTP", check)
	s.Proxy.Restart(t, "--http-listen=", "--http-upstream=")
	t.Run("over the native protocol", check)
	require.NotContains(t, s.Proxy.Log(t), password)
}

func TestAJobThatRunIfHoldsBackIsNotLate(t *testing.T) {
	s := tb.Start(t, tb.Config{}, "--trusted-users=default")
	s.Exec(`SELECT chrefresh_schedule('d.job', 'EVERY 1 SECOND SETTINGS run_if = \'SELECT 0\'', 'TRUNCATE TABLE d.src')`)
	require.Eventually(t, func() bool {
		list := visit(t, s.Proxy, "default", "").get("")
		return strings.Contains(list, "run_if") && strings.Contains(list, "has never run")
	}, tb.Timeout, tb.Timeout/1000)
	require.Contains(t, visit(t, s.Proxy, "default", "").get(page("d.job")), "TRUNCATE TABLE d.src")
}

func TestTheWayToClickHouse(t *testing.T) {
	s := tb.Start(t, tb.Config{
		ConfigXML: "<auth_use_forwarded_address>true</auth_use_forwarded_address>",
		Users:     []tb.User{{Name: "near", XML: "<networks><ip>192.0.2.7</ip></networks>", Grants: []string{"SELECT ON *.*"}}},
	})
	s.Exec(mv + "d.v" + yearly + "AS SELECT 1 AS x")
	visit(t, s.Proxy, "near", "").gets(http.StatusUnauthorized, "", "X-Forwarded-For", "192.0.2.7")

	// To ClickHouse all loopback addresses are one, so these requests are made up.
	// They name no view, which is refused only after the login.
	pages := dashboard.New(nil, proxy.Options{HTTPUpstream: &url.URL{Scheme: "http", Host: s.Server.HTTPAddr}})
	for addr, status := range map[string]int{"192.0.2.7:1": http.StatusBadRequest, "192.0.2.8:1": http.StatusUnauthorized} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/view", nil)
		r.RemoteAddr = addr
		r.SetBasicAuth("near", "")
		pages.ServeHTTP(w, r)
		require.Equal(t, status, w.Code, addr)
	}

	// The embedded server has no PROXY listener, so a relay takes the line for it.
	lines := make(chan string, 100)
	s.Proxy.Restart(t, "--proxy-protocol-upstream", tb.Relay(t, tb.Listen(t), s.Server.Addr, func(to io.Writer, from io.Reader, toServer bool) {
		buffered := bufio.NewReader(from)
		if toServer {
			line, _ := buffered.ReadString('\n')
			lines <- line
		}
		_, _ = io.Copy(to, buffered)
	}))
	other := visit(t, s.Proxy, "default", "")
	other.transport.DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 3)}}).DialContext
	require.Contains(t, other.get(""), "d.v")
	require.Regexp(t, `^PROXY TCP4 127\.0\.0\.3 127\.0\.0\.1 \d+ \d+\r\n$`, <-lines)

	certificate := tb.NewCertificate(t)
	encrypted := visit(t, s.Proxy, "default", "")
	encrypted.base, encrypted.transport.TLSClientConfig = "https://"+s.Proxy.AdminAddr+"/", certificate.Client
	for _, way := range [][]string{
		{"--http-upstream=https://" + certificate.Before(t, s.Server.HTTPAddr)},
		{"--http-listen=", "--http-upstream=", tb.Upstream(certificate.Before(t, s.Server.Addr)) + "?secure=true"},
	} {
		s.Proxy.Restart(t, append(way, "--tls-cert", certificate.CertPath, "--tls-key", certificate.KeyPath, "--upstream-ca", certificate.CertPath)...)
		require.Contains(t, encrypted.get(""), "d.v")
		visit(t, s.Proxy, "default", "").gets(http.StatusBadRequest, "")
	}

	s.Server.Kill()
	require.Contains(t, encrypted.gets(http.StatusBadGateway, ""), "cannot reach ClickHouse")
	require.Contains(t, encrypted.get("metrics"), "\nchrefresh_upstream_up 0\n")
}
