//go:build slow

package history

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowADeploymentMovesWithoutComputing(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"script", "files"} {
		t.Run(way, func(t *testing.T) {
			b, dir := start(t, tb.Config{}, "--trusted-users=default"), t.TempDir()
			b.stock()
			before := b.Text(statesOfAll)
			b.Proxy.Stop()
			export := []string{"export", "--upstream=clickhouse://default@" + b.Server.Addr}
			script, _ := run(t, export...)
			run(t, append(export, "--dir", dir)...)
			b.Proxy.Restart(t, "--database=chrefresh_next")
			if b.Client = tb.Connect(t, b.Proxy.Addr); way == "script" {
				b.Exec(strings.Split(strings.TrimSuffix(script, ";\n"), ";\n")...)
			} else {
				project{b, dir}.gives(0, "apply")
			}
			b.Is(before, statesOfAll)
			b.Is("0", "SELECT count() FROM system.view_refresh_log")
			b.goesOn("d")
		})
	}
}

func TestSlowADeploymentMovesToSeveralUpstreamsAndBack(t *testing.T) {
	t.Parallel()
	servers := tb.StartReplicas(t, tb.LTS, nil)
	direct := tb.Connect(t, servers.A.Addr)
	direct.Exec("CREATE TABLE d.events ON CLUSTER replicas (ts DateTime, v UInt32) ENGINE = ReplicatedMergeTree('/events', '{replica}') ORDER BY ts", fillEvents)
	one, several := []string{"--upstream=clickhouse://default@" + servers.A.Addr}, []string{"--upstream=clickhouse://default@" + servers.A.Addr + "," + servers.B.Addr, "--http-upstream=http://" + servers.A.HTTPAddr + ",http://" + servers.B.HTTPAddr}
	proxy := tb.StartProxy(t, servers.A)
	c := tb.Connect(t, proxy.Addr)
	c.Exec("CREATE MATERIALIZED VIEW d.copy ON CLUSTER replicas"+rarely+"APPEND ENGINE = ReplicatedMergeTree('/copy', '{replica}') ORDER BY ts"+copied, "SYSTEM WAIT VIEW d.copy")
	from := []string{one[0], "--database=chrefresh"}
	for i, to := range [][]string{append(several, "--database=second"), append(one, "--database=third")} {
		watermark := c.Text(tb.State("d.copy", "watermark"))
		proxy.Stop()
		script, exit := run(t, "export", from[0], from[len(from)-1])
		require.Zero(t, exit, script)
		proxy.Restart(t, to...)
		c, from = tb.Connect(t, proxy.Addr), to
		c.Exec(strings.Split(strings.TrimSuffix(script, ";\n"), ";\n")...)
		c.Is(watermark, tb.State("d.copy", "watermark"))
		direct.Exec(fmt.Sprint("INSERT INTO d.events SELECT now(), ", i))
		direct.Await("1", "SELECT now() > max(ts) FROM d.events")
		c.Refresh("d.copy")
		c.Await(fmt.Sprint(11+i), "SELECT count() FROM d.copy")
	}
}
