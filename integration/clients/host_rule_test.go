//go:build slow && linux

package clients

import (
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

// To ClickHouse's HOST rules, every address of its machine is localhost. So the test
// runs again in a network of its own, where a route makes two others local.
func TestSlowAHostRuleJudgesTheClient(t *testing.T) {
	const inside, near, far = "CHREFRESH_TEST_OWN_NETWORK", "192.0.2.7", "192.0.2.8"
	if os.Getenv(inside) == "" {
		testbed.LTS.Program(t, "server") // nothing can be downloaded in there
		testbed.Chrefresh(t)
		cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "--- PASS: "+t.Name())
		return
	}
	testbed.Run(t, "ip", "link", "set", "lo", "up")
	for _, ip := range []string{near, far} {
		testbed.Run(t, "ip", "route", "add", "local", ip, "dev", "lo")
	}
	t.Run("by the server", func(t *testing.T) {
		s := startForwarding(t)
		s.admin.Exec("CREATE USER only HOST IP '" + near + "'") // which would refuse the proxy itself
		connectFrom(t, s.proxied.addr, near, "only").Is("1", "SELECT 1")
		require.Equal(t, http.StatusOK, askFrom(t, s.proxy, near, "only"))
		checkHostRules(t, s, near, far)
	})
	t.Run("by the proxy", func(t *testing.T) {
		s := startWith(t, testbed.Config{Version: testbed.LTS})
		checkHostRules(t, s, near, far)
		require.Contains(t, s.proxy.Log(t), "a HOST rule refuses a login")
	})
	t.Run("on a server that shows no rules", func(t *testing.T) {
		p := testbed.StartProxy(t, testbed.StartServer(t, testbed.Config{Version: testbed.Old}), "--admit-unchecked", near)
		connectFrom(t, p.Addr, near, "default").Is("1", "SELECT 1")
		require.Contains(t, connectFrom(t, p.Addr, far, "default").Fails(516, "SELECT 1"), "--admit-unchecked")
		require.Equal(t, http.StatusOK, askFrom(t, p, near, "default"))
		require.Equal(t, http.StatusForbidden, askFrom(t, p, far, "default"))
		require.Equal(t, http.StatusUnauthorized, visit(t, p, far, "default"))
	})
}

// askFrom gives the status of a query over HTTP.
func askFrom(t *testing.T, p *testbed.Proxy, ip, user string) int {
	t.Helper()
	status, _ := get(t, &http.Transport{DialContext: dialerAt(ip).DialContext, DisableKeepAlives: true}, "http://"+p.HTTPAddr+"/?query=SELECT+1&user="+user)
	return status
}

func checkHostRules(t *testing.T, s setup, near, far string) {
	t.Helper()
	s.admin.Exec("CREATE USER near HOST LOCAL, IP '"+near+"'", "GRANT ALL ON d.* TO near", "GRANT TABLE ENGINE ON Memory TO near",
		"GRANT SELECT ON system.view_refreshes TO near", "CREATE USER local HOST LOCAL")

	useAView(connectFrom(t, s.proxied.addr, near, "near"))
	connectFrom(t, s.proxied.addr, far, "near").Fails(516, "SYSTEM STOP VIEW d.v")
	connectFrom(t, s.proxied.addr, "127.0.0.1", "local").Is("1", "SELECT 1")
	connectFrom(t, s.proxied.addr, far, "local").Fails(516, "SELECT 1") // though the proxy is local
	require.Equal(t, http.StatusOK, askFrom(t, s.proxy, near, "near"))
	require.Equal(t, http.StatusForbidden, askFrom(t, s.proxy, far, "near"))
	require.Equal(t, http.StatusOK, visit(t, s.proxy, near, "near"))
	require.Equal(t, http.StatusUnauthorized, visit(t, s.proxy, far, "near"))
	require.Equal(t, http.StatusUnauthorized, visit(t, s.proxy, far, ""))
}
