//go:build slow

package incremental

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowViewsEqualAFullRecompute(t *testing.T) {
	t.Run("by day", func(t *testing.T) { testHistory(t, 0, 25, "PARTITION BY toDate(hour)") })
	t.Run("unpartitioned", func(t *testing.T) { testHistory(t, 2, 25, "") })
}

func TestSlowBucketsOnTheOtherVersions(t *testing.T) {
	for i, version := range []tb.Version{"24.8", tb.LTS, "26.11"} {
		t.Run(string(version), func(t *testing.T) {
			b := start(t, tb.Config{Version: version})
			compareBuckets(t, b.Direct, uint64(2+i))
			b.refusesTablesThatFold()
		})
	}
}

func TestSlowSkipIfUnchangedOnTheOldest(t *testing.T) { testHashesAndRights(t, "24.8") }

// The newest takes no accounts by SQL, so this only shows that the service account sees those of others.
func TestSlowSkipIfUnchangedOnTheNewest(t *testing.T) {
	b := startTicking(t, tb.Config{Version: "26.11", Users: []tb.User{
		{Name: "al", Grants: []string{"SELECT ON d.*"}, XML: "<databases><d><src><filter>x != rand()</filter></src></d></databases>"},
	}})
	b.create("d.others", strings.Replace(follower, " AS ", " DEFINER = al AS ", 1)+"SELECT x FROM d.src")
	b.create("d.own", follower+"SELECT x FROM d.src")
	require.True(t, b.refreshes("d.others"))
	require.False(t, b.refreshes("d.own"))
	tb.ConnectAsService(t, b.Server.Addr).Is("1", "SELECT count() FROM system.grants WHERE user_name = 'al'")
}

func TestSlowFoldingOnTheOldServer(t *testing.T) {
	s := tb.StartOld(t)
	const query = " AS SELECT toDate(ts) AS day, toDateTime(1700000000 + x) AS ts, x FROM d.src WHERE" + inRange
	const days = mv + "d.v" + yearly + "SETTINGS range_column = 'ts', align = '1 DAY', timezone = 'UTC' ENGINE = SummingMergeTree"
	require.Contains(t, s.Fails(36, days+"(day, x, 8192)"+query), folds)
	s.Exec(days+"(day, (x, day), 8192)"+query, "SYSTEM WAIT VIEW d.v")
	s.Is("3", "SELECT count() FROM d.v")
}

func TestSlowUpsertsOnTheLTSAndTheNewest(t *testing.T) {
	for seed, v := range []tb.Version{tb.LTS, "26.11"} {
		t.Run(string(v)+"/model", func(t *testing.T) { testUpsertModel(t, v, uint64(seed)+2, 12) })
		t.Run(string(v)+"/rebuild", func(t *testing.T) { testUpsertRebuild(t, v) })
	}
}

func TestSlowAReplicatedUpsertIsRebuiltInSteps(t *testing.T) {
	t.Parallel()
	r := tb.StartReplicas(t, tb.LTS, nil)
	c := tb.Connect(t, tb.StartProxy(t, r.A).Addr)
	c.Exec("CREATE TABLE d.changes ORDER BY ts AS SELECT toDateTime('2024-02-01', 'UTC') + number * 86400 AS ts, 'a' AS tenant, number % 2 AS id, toInt64(number) AS v FROM numbers(3)")
	for factor, want := range []string{"a 0 0\na 1 0", "a 0 2\na 1 1"} {
		c.Exec("CREATE OR REPLACE MATERIALIZED VIEW d.v"+yearly+"SETTINGS unique_key = 'id', start_from = '2024-02-01', max_step = '1 DAY', complete_until = 'toDateTime(''2024-02-04'', ''UTC'')' "+
			"ENGINE = ReplicatedMergeTree('/v', '{replica}') PARTITION BY n % 3 ORDER BY id"+strings.Replace(latest, " AS n", fmt.Sprintf(" * %d AS n", factor), 1), "SYSTEM WAIT VIEW d.v")
		c.Is(want, upserts)
	}
}
