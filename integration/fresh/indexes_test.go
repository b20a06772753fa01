package fresh

import (
	"testing"

	"github.com/chrefresh/chrefresh/internal/chsql"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestIndexesFollowTheColumns(t *testing.T) { testIndexes(t, tb.Chosen()) }

func testIndexes(t *testing.T, v tb.Version) {
	s := tb.Start(t, tb.Config{Version: v, Users: []tb.User{{Name: "ann", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *"}}}})
	ann := s.As("ann")
	const templates = yearly + "SETTINGS index_templates = 'test_*: MinMax;\n *_id: bloom_filter(0.01) GRANULARITY 2; later_*: set(5);' "
	has := func(table, want string) {
		t.Helper()
		s.Direct.Is(want, "SELECT arraySort(groupArray(concat(expr, ':', type))) FROM system.data_skipping_indices WHERE database = 'd' AND table = '"+table+"'")
	}
	for _, mode := range []string{"", "APPEND"} {
		definition := "CREATE OR REPLACE MATERIALIZED VIEW d.v" + templates + mode + stored + "AS SELECT toUInt8(x) AS test_a, x AS test_id, x AS user_id, x FROM d.src"
		ann.Exec(definition, "SYSTEM WAIT VIEW d.v")
		has("v", "[test_a:minmax test_id:minmax user_id:bloom_filter]")
		require.NotContains(t, ann.Text("SHOW CREATE TABLE d.v"), "INDEX")
		ann.Exec(definition, "SYSTEM WAIT VIEW d.v")
		s.Is("0", "SELECT count() FROM system.view_refresh_log WHERE trigger = 'Rebuild'")

		ann.Exec("ALTER TABLE d.v MODIFY QUERY SELECT x * 1000 AS test_a, toString(x) AS later_b, x FROM d.src")
		ann.Refresh("d.v")
		if mode != "" { // whose columns stay
			ann.Exec("ALTER TABLE d.v DROP COLUMN test_id", "ALTER TABLE d.v RENAME COLUMN user_id TO other")
		}
		has("v", "[later_b:set test_a:minmax]")
		s.Is("1", "SELECT count() FROM d.v WHERE test_a = 3000 SETTINGS force_data_skipping_indices = '"+
			s.Direct.Text("SELECT name FROM system.data_skipping_indices WHERE table = 'v' AND type = 'minmax'")+"'")
		ann.Exec("ALTER TABLE d.v RESET SETTING index_templates")
		ann.Refresh("d.v")
		has("v", "[]")
		ann.Exec("DROP VIEW d.v")
	}

	s.Direct.Exec("CREATE TABLE d.t (x UInt64, own_id UInt8, INDEX mine x TYPE minmax GRANULARITY 1)" + stored)
	create(ann, "d.v", templates+"APPEND TO d.t AS SELECT x FROM d.src")
	s.Direct.Exec("ALTER TABLE d.t ADD COLUMN test_new UInt8, ADD COLUMN odd_id Decimal(9, 2)")
	ann.Refresh("d.v")
	has("t", "[own_id:bloom_filter test_new:minmax x:minmax]")
	s.Is("1", "SELECT count() FROM system.view_refresh_log WHERE reason LIKE 'The column odd_id has no index%'")

	for _, wrong := range []string{
		"", ";", "minmax", "x", "x:", "[x: minmax", "a b: minmax", "x: nosuch", "none*: nosuch", "none*: bloom_filter(7)", "x: tokenbf_v1(256, 2, 0)",
		"x: minmax, DROP COLUMN x", "x: minmax) ENGINE = Log --", "x: set(dictGet('d.secrets', 'n', 1))",
	} {
		err := ann.Try(mv + "d.w" + yearly + "SETTINGS index_templates = " + chsql.Literal(wrong) + stored + "AS SELECT x FROM d.src")
		require.ErrorContains(t, err, "index_templates", wrong)
	}
	ann.Fails(36, mv+"d.w"+templates+"ENGINE = Memory AS SELECT x FROM d.src")
}
