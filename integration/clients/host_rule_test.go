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
	s := startForwarding(t)
	s.admin.Exec("CREATE USER near HOST IP '"+near+"'", "GRANT ALL ON d.* TO near", "GRANT TABLE ENGINE ON Memory TO near",
		"GRANT SELECT ON system.view_refreshes TO near", "CREATE USER local HOST LOCAL")

	useAView(connectFrom(t, s.proxied.addr, near, "near"))
	connectFrom(t, s.proxied.addr, far, "near").Fails(516, "SYSTEM STOP VIEW d.v")
	connectFrom(t, s.proxied.addr, "127.0.0.1", "local").Is("1", "SELECT 1")
	connectFrom(t, s.proxied.addr, far, "local").Fails(516, "SELECT 1") // though the proxy is local
	require.Equal(t, http.StatusOK, visit(t, s.proxy, near, "near"))
	require.Equal(t, http.StatusUnauthorized, visit(t, s.proxy, far, "near"))
}
