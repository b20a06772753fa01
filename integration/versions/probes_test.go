package versions

import (
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

func probe(t *testing.T, addr string, auth clickhouse.Auth) (*upstream.Conn, error) {
	t.Helper()
	conn, err := upstream.Open(clickhouse.Options{Addr: []string{addr}, Auth: auth})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn, conn.Probe(t.Context())
}

// inManual reports whether the manual says that a version has the feature.
func inManual(t *testing.T, v tb.Version, f upstream.Feature) bool {
	t.Helper()
	table := manualTable(t, "What chrefresh asks of a server")
	require.Len(t, table, len(upstream.Probes()))
	require.Contains(t, table, string(f))
	return !v.Before(tb.Version(table[string(f)]["from"]))
}

func TestTheProbesFindWhatTheManualSays(t *testing.T) {
	t.Parallel()
	for _, v := range append(tb.Current(), tb.Old) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			server := tb.StartServer(t, tb.Config{Version: v, Users: []tb.User{{Name: "nobody", Grants: []string{"SELECT ON d.x"}}}})
			conn, err := probe(t, server.Addr, clickhouse.Auth{})
			require.NoError(t, err)
			for _, p := range upstream.Probes() {
				assert.Equal(t, inManual(t, v, p.Feature), conn.Has(p.Feature), p.Feature)
			}
			if v == tb.Old {
				return
			}

			// This goes by the version, so here it is held to what the server does.
			c := tb.Connect(t, server.Addr)
			c.Exec("CREATE DATABASE d", "CREATE TABLE d.t (x UInt8) ENGINE = Memory", mv+"d.fed ENGINE = Memory AS SELECT x FROM d.t",
				mv+"d.through TO d.t AS SELECT toUInt8(0) AS x WHERE 0", "INSERT INTO d.through SELECT 1")
			assert.Equal(t, c.Text("SELECT count() FROM d.fed") == "1", conn.Has(upstream.InsertThroughViews))

			_, err = probe(t, server.Addr, clickhouse.Auth{Username: "nobody"})
			require.ErrorContains(t, err, "Not enough privileges", "a missing grant is not a missing feature")
		})
	}
}
