package crash

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestAServerThatDiesAtPublishingHoldsBackOnlyAnAppend(t *testing.T) {
	for name, statement := range map[string]string{"replace": "REPLACE PARTITION", "append": "INSERT INTO `d`.`v`"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, replicas, killServer)
			mode := map[string]string{"append": "APPEND"}[name]
			r.Exec(mv + r.name("v") + yearly + mode + r.engine("v") + "ORDER BY x EMPTY AS SELECT 7 AS x")
			r.Proxy.Restart(t, r.flags(r.wire.Addrs)...) // so that the first server is the leader's
			disarm := r.wire.arm(func(s string) bool { return strings.Contains(s, statement) }, false, r.Server.Kill)
			r.As("default").Exec("SYSTEM REFRESH VIEW d.v")
			other := tb.Connect(t, r.servers[1].Addr)
			if name == "append" {
				r.As("default").Await("1", tb.State("d.v", "reason LIKE '%only the server on which it was writing%is down%'"))
				other.Is("0", "SELECT count() FROM d.v")
				r.Server.Restart(t)
			}
			r.As("default").Await("['Success']", "SELECT toString(groupArray(outcome)) FROM system.view_refresh_log WHERE outcome != 'Cancelled'")
			require.NotEmpty(t, disarm())
			other.Await("7", "SELECT x FROM d.v")
		})
	}
}
