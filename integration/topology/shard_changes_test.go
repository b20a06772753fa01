package topology

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestShardsGiveTheRowsThatOneServerWould(t *testing.T) {
	c := startCluster(t, tb.Layout{Shards: 2, Replicas: 1, Weights: []int{1, 2}}, "d")
	for _, name := range []string{"events", "added", "keyed", "automatic", "skipping"} {
		c.distributed(name, "user UInt64, n UInt64", "ORDER BY user", "user")
	}
	const byUser = " AS SELECT user, sum(n) AS n FROM events GROUP BY user"
	c.insert("events", "SELECT number, 1 FROM numbers(6)")

	// A cluster that the upstream is not in gets no login of ours.
	c.Shards[0][0].Reconfigure(t, "<remote_servers>", "<remote_servers><partner><shard>"+c.Shards[1][0].ReplicaXML()+"</shard></partner>")
	c.Exec("CREATE TABLE theirs AS events_local ENGINE = Distributed(partner, d, events_local)",
		mv+"reader REFRESH EVERY 1 SECOND SETTINGS skip_if_unchanged = 1 AS SELECT sum(n) AS n FROM theirs")
	c.Await("1", "SELECT count() > 1 FROM system.view_refresh_log WHERE outcome = 'Success'")
	c.on(1, 0).Is("0", "SELECT count() FROM system.user_processes WHERE user = 'chrefresh'")
	c.Exec("DROP VIEW reader")

	// An append that one shard's change sets off has all rows.
	c.Exec(mv+"tick"+yearly+"AS SELECT 1 AS x", mv+"v_added REFRESH DEPENDS ON tick SETTINGS skip_if_unchanged = 1 APPEND TO added"+byUser, "SYSTEM WAIT VIEW v_added")
	c.insert("events", "SELECT 1, 1")
	c.Refresh("tick")
	c.Await("2", "SELECT count() FROM system.view_refresh_log WHERE view = 'v_added' AND outcome = 'Success'")
	c.Is("12 13", "SELECT count(), sum(n) FROM added")
	c.Exec("DROP VIEW v_added")

	// The target's types do not hide a NULL.
	c.Exec("CREATE TABLE news (ts DateTime DEFAULT now() - 60, user Nullable(UInt64), n Nullable(UInt64)) ENGINE = Memory", "INSERT INTO news (user, n) VALUES (0, 5), (1, 5), (2, 5)",
		mv+"v_keyed"+yearly+"SETTINGS unique_key = 'user', delete_if = 'n IS NULL', lookback = '1 DAY', max_retries = 0 TO keyed "+
			"AS SELECT user, n FROM news WHERE ts >= refresh_from() AND ts < refresh_to()", "SYSTEM WAIT VIEW v_keyed")
	c.Exec("TRUNCATE TABLE news", "INSERT INTO news (user, n) VALUES (1, NULL), (2, 6)")
	c.Refresh("v_keyed")
	c.Exec("INSERT INTO news (user, n) VALUES (NULL, 7)")
	require.Contains(t, c.RefreshFails("v_keyed"), "NULL in unique_key")
	c.Exec("USE d") // an error ends the client's connection
	c.Is("0 5\n2 6", "SELECT * FROM keyed ORDER BY user")

	// New weights send the user 4 to the other shard, and it must not be on both.
	c.Exec(mv+"v_automatic"+yearly+"SETTINGS refresh_mode = 'auto' TO automatic"+byUser, "SYSTEM WAIT VIEW v_automatic",
		mv+"v_skipping REFRESH DEPENDS ON tick SETTINGS skip_if_unchanged = 1 TO skipping"+byUser, "SYSTEM WAIT VIEW v_skipping")
	c.Shards[0][0].Reconfigure(t, "<weight>2</weight>", "<weight>3</weight>")
	c.insert("events", "SELECT 4, 1")
	c.Refresh("v_automatic")
	c.Refresh("tick")
	for _, table := range []string{"automatic", "skipping"} {
		c.Await("6 8 2", "SELECT count(), sum(n), sumIf(n, user = 4) FROM "+table)
	}
}

func TestAShardThatRefusesItsRowsAndThenFails(t *testing.T) {
	c := startCluster(t, tb.Layout{Shards: 2, Replicas: 1}, "d", "--lease=4s")
	const stages = "SELECT count() FROM system.tables WHERE database LIKE 'chrefresh_shard%stage%' AND name LIKE '%stage%'"
	second := c.Shards[1][0]
	stall := func(name, settings, rows string) (part string) {
		c.distributed(name, "x UInt64", "ORDER BY x", "x")
		c.Exec(mv+"v_"+name+yearly+settings+" APPEND TO "+name+" DEFINER = chrefresh AS SELECT number AS x FROM numbers(2)"+rows, "SYSTEM WAIT VIEW v_"+name)
		there := c.on(1, 0)
		there.Exec("ALTER TABLE d." + name + "_local MODIFY SETTING max_parts_in_total = 1")
		nextSecond := "SELECT now() > " + there.Text("SELECT toUnixTimestamp(now())")
		there.Await("1", nextSecond)
		c.Exec("SYSTEM REFRESH VIEW v_" + name)
		c.Await("1", tb.State("d.v_"+name, "reason LIKE '%the server refuses%'"))
		return filepath.Join(second.Dir(), there.Text("SELECT path FROM system.parts WHERE active AND table = '"+name+"_local'"))
	}

	// Its tries leave no pile of stages, and the loss of its earlier rows does not repeat the other's.
	part := stall("lost", "SETTINGS start_from = '2020-01-01'", " WHERE refresh_from() < refresh_to()")
	c.on(1, 0).Await("1", "SELECT max(value) > 6 FROM system.errors WHERE name = 'TOO_MANY_PARTS'")
	c.on(1, 0).Is("1", "SELECT ("+stages+") <= 2")
	second.Kill()
	require.DirExists(t, part)
	require.NoError(t, os.RemoveAll(part))
	second.Restart(t)
	c.Await("Disabled", tb.State("d.v_lost", "status"))
	require.Contains(t, c.Text(tb.State("d.v_lost", "reason")), "shard 2 has lost earlier rows")
	c.on(0, 0).Is("2", "SELECT count() FROM d.lost_local")
	page, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+c.proxy.AdminAddr+"/view?database=d&view=v_lost", nil)
	require.NoError(t, err)
	require.Regexp(t, `(?s)>published<.*>behind<`, tb.Send(t, page))

	// The next leader does not stage a shard again by other weights than those that split the rows.
	stall("split", "", "")
	c.proxy.Kill()
	for _, table := range strings.Fields(c.on(1, 0).Text(strings.Replace(stages, "count()", "concat(database, '.`', name, '`')", 1))) {
		c.on(1, 0).Exec("DROP TABLE IF EXISTS " + table)
	}
	c.Shards[0][0].Reconfigure(t, "<main><shard>", "<main><shard><weight>2</weight>")
	c.proxy.Restart(t)
	c.Client = tb.Connect(t, c.proxy.Addr)
	c.Await("Disabled", tb.State("d.v_split", "status"))
	require.Contains(t, c.Text(tb.State("d.v_split", "reason")), "other shards by now")
	c.Shards[0][0].Reconfigure(t, "<weight>2</weight>", "")
	c.Exec("USE d")

	// A server that is taken out of the cluster is not waited for.
	stall("left", "", "")
	second.Kill()
	c.Await("1", tb.State("d.v_left", "reason LIKE '%hard 2%' AND reason NOT LIKE '%Too many parts%'"))
	c.Shards[0][0].Reconfigure(t, "<shard><internal_replication>true</internal_replication>"+second.ReplicaXML()+"</shard>", "")
	c.Await("Disabled", tb.State("d.v_left", "status"))
	c.Exec("DROP VIEW v_left")
}

func TestARenameDuringARefreshHitsNoOtherTable(t *testing.T) {
	for name, l := range map[string]tb.Layout{"one shard": {Shards: 1, Replicas: 1}, "two": {Shards: 2, Replicas: 1}} {
		t.Run(name, func(t *testing.T) {
			c, gate := startCluster(t, l, "r"), tb.NewGate(t)
			const shape = yearly + "SETTINGS max_retries = 0 PARTITION BY x ORDER BY x "
			c.Exec(mv+"other"+shape+"AS SELECT toUInt64(1) AS x", "SYSTEM WAIT VIEW other", mv+"v"+shape+"AS SELECT x FROM "+gate.Table)
			gate.AwaitReads(l.Shards)

			// Nor does a view that fails for a missing database end the refresh of another.
			c.Exec("CREATE DATABASE gone ON CLUSTER main", "CREATE TABLE gone.t ON CLUSTER main (x UInt64) ENGINE = Memory",
				mv+"failing"+shape+"EMPTY AS SELECT x FROM gone.t", "DROP DATABASE gone ON CLUSTER main")
			require.Contains(t, c.RefreshFails("failing"), "gone")
			c.Exec("USE r") // an error ends the client's connection
			c.Refresh("other")
			c.shardsHave("SELECT count() FROM system.processes WHERE query_id LIKE '%r.v:%' AND NOT is_cancelled", "1")

			c.Exec("EXCHANGE TABLES v AND other")
			gate.Open()
			c.Exec("SYSTEM WAIT VIEW other")
			c.shardsHave("SELECT (SELECT groupArray(x) FROM r.v), (SELECT groupArray(x) FROM r.other)", "[1] [7]")
		})
	}
}
