//go:build slow

package incremental

import (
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
