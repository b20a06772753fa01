package crash

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// partsOf gives the directories of the parts that meet a condition.
func (g ground) partsOf(condition string) (paths []string) {
	for _, path := range strings.Fields(g.Direct.Text("SELECT path FROM system.parts WHERE " + condition)) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(g.Server.Dir(), path)
		}
		paths = append(paths, path)
	}
	return paths
}

// cutPower kills the server, which comes back without some parts.
func (r *rig) cutPower(parts []string) {
	require.NotEmpty(r.t, parts)
	r.Server.Kill()
	for _, part := range parts {
		require.NoError(r.t, os.RemoveAll(part))
	}
	r.Server.Restart(r.t)
	r.Direct = tb.Connect(r.t, r.Server.Addr)
}

const unmerged = " SETTINGS max_bytes_to_merge_at_max_space_in_pool = 0 "

func TestViewsWhoseTablesLostTheirNewestParts(t *testing.T) { testLostParts(t, current) }

func testLostParts(t *testing.T, s site) {
	r := newRig(t, s, cutConnection)
	const seconds = "AS SELECT refresh_from() + arrayJoin(range(toUInt64(refresh_to() - refresh_from()))) AS ts"
	since := "SETTINGS start_from = '" + r.Text("SELECT now() - 10") + "'"
	for name, rest := range map[string]string{
		"whole": "ORDER BY x AS SELECT x FROM d.src", "ranged": since + ", range_column = 'ts' PARTITION BY ts ORDER BY ts " + seconds,
		"older":    since + ", range_column = 'ts' PARTITION BY ts ORDER BY ts " + seconds,
		"appended": since + " APPEND ORDER BY ts" + unmerged + seconds, "slot": "APPEND ORDER BY x" + unmerged + "AS SELECT x FROM d.src",
		"half": "APPEND PARTITION BY x ORDER BY x" + unmerged + "AS SELECT x FROM d.src", "spared": "APPEND ORDER BY x AS SELECT x FROM d.src",
	} {
		r.Exec(mv+"d."+name+yearly+rest, "SYSTEM WAIT VIEW d."+name)
	}
	r.Await("1", "SELECT now() > max(watermark) FROM system.view_refreshes")
	for name := range strings.FieldsSeq("ranged older appended slot half") {
		r.Refresh("d." + name)
	}
	r.cutPower(r.partsOf("database = 'd' AND (table = 'older' AND min_block_number = 1 OR (table, max_block_number) IN " +
		"(SELECT table, max(max_block_number) FROM system.parts WHERE database = 'd' AND table NOT IN ('src', 'spared', 'older') GROUP BY table))"))
	r.revive()
	r.Await("3 6 3", "SELECT (SELECT count() FROM d.whole), (SELECT count() FROM d.slot), (SELECT count() FROM d.spared)")
	for _, name := range []string{"d.ranged", "d.appended"} {
		r.Await("1", "SELECT count() = uniqExact(ts) AND min(ts) + count() = ("+tb.State(name, "watermark")+") FROM "+name)
	}
	r.Await("[half older]", "SELECT arraySort(groupArray(view)) FROM system.view_refreshes WHERE status = 'Disabled'")
	require.Contains(t, r.Text(tb.State("d.half", "reason")), "lacks rows of the appends")
	require.Contains(t, r.Text(tb.State("d.older", "reason")), "Run chrefresh_backfill")
}

func TestAStoreThatLostItsNewestPartsAddsNothingTwice(t *testing.T) { testLostState(t, current) }

func testLostState(t *testing.T, s site) {
	r := newRig(t, s, killProxy)
	r.Direct.Exec("SYSTEM STOP MERGES chrefresh.state")
	r.Exec(mv+"d.v"+yearly+"SETTINGS start_from = '"+r.Text("SELECT now() - 10")+"' APPEND ORDER BY ts "+
		"AS SELECT refresh_from() + arrayJoin(range(toUInt64(refresh_to() - refresh_from()))) AS ts", "SYSTEM WAIT VIEW d.v")
	r.awaitNoStage(t)
	last := r.Direct.Text("SELECT max(max_block_number) FROM system.parts WHERE table = 'state'")
	refresh := func() {
		r.Await("1", "SELECT now() > watermark FROM system.view_refreshes")
		r.Refresh("d.v")
	}
	refresh()
	refresh()
	r.awaitNoStage(t)
	r.Proxy.Kill()
	r.cutPower(r.partsOf("table = 'state' AND min_block_number > " + last))
	r.revive()
	refresh()
	r.Is("1", "SELECT count() = uniqExact(ts) AND min(ts) + count() = ("+tb.State("d.v", "watermark")+") FROM d.v")
}
