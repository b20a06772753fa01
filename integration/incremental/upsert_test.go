package incremental

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	keyed   = yearly + "SETTINGS unique_key = 'tenant, `id`', delete_if = 'n < 0', max_retries = 0, " + clocked
	latest  = " AS SELECT tenant, id, argMax(v, ts) AS n FROM d.changes WHERE" + inRange + "GROUP BY tenant, id"
	byValue = " ENGINE = MergeTree PARTITION BY n % 3 ORDER BY id"
	upserts = "SELECT tenant, id, n FROM d.v ORDER BY tenant, id, n"
)

func startChanges(t *testing.T, c tb.Config) bed {
	t.Helper()
	b := start(t, c)
	b.Direct.Exec("CREATE TABLE d.changes (ts DateTime('UTC'), tenant LowCardinality(String), id UInt32, v Int64) ORDER BY ts")
	return b
}

func TestUpsertsEqualTheirModel(t *testing.T) { testUpsertModel(t, tb.Chosen(), 1, 14) }

// testUpsertModel mixes changed records with users' own writes. A new value moves a row to another partition.
func testUpsertModel(t *testing.T, v tb.Version, seed uint64, rounds int) {
	b := startChanges(t, tb.Config{Version: v, Users: []tb.User{{Name: "ann", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *"}}}})
	b.Client = b.As("ann")
	b.create("d.v", keyed+byValue+latest)
	random, model, now := rand.New(rand.NewPCG(seed, 0)), map[string][]int{}, time.Date(2024, 2, 4, 0, 0, 0, 0, time.UTC)
	someKey := func() (key, values string) {
		tenant, id := []string{"a", "b"}[random.IntN(2)], random.IntN(6)
		return fmt.Sprint(tenant, " ", id), fmt.Sprintf("'%s', %d", tenant, id)
	}
	for range rounds {
		switch key, values := someKey(); random.IntN(4) {
		case 0:
			n := random.IntN(9)
			model[key] = append(model[key], n)
			b.Exec(fmt.Sprintf("INSERT INTO d.v VALUES (%s, %d)", values, n))
		case 1:
			if len(model) > 1 { // an empty table would start over
				delete(model, key)
				b.Exec("DELETE FROM d.v WHERE (tenant, id) = (" + values + ")")
			}
		}
		var changes []string
		for range random.IntN(6) {
			key, values := someKey()
			n := random.IntN(12) - 3
			if model[key], now = []int{n}, now.Add(time.Minute); n < 0 {
				delete(model, key)
			}
			changes = append(changes, fmt.Sprintf("(%d, %s, %d)", now.Unix(), values, n))
		}
		if len(changes) > 0 {
			b.Direct.Exec("INSERT INTO d.changes VALUES " + strings.Join(changes, ", "))
		}
		now = now.Add(time.Minute)
		b.clock(now.Format(time.DateTime))
		b.Refresh("d.v")
		var want []string
		for _, key := range slices.Sorted(maps.Keys(model)) {
			for _, n := range slices.Sorted(slices.Values(model[key])) {
				want = append(want, fmt.Sprint(key, " ", n))
			}
		}
		b.Is(strings.Join(want, "\n"), upserts)
	}
	b.Is("[Upsert]", "SELECT groupUniqArray(mode) FROM system.view_refresh_log")
	b.Direct.Await("0", tb.Staged)
}

func TestWhatAnUpsertCostsAndRefuses(t *testing.T) {
	b := startChanges(t, tb.Config{})
	b.Direct.Exec("INSERT INTO d.changes SELECT toDateTime('2024-02-01', 'UTC'), 'a', number, number FROM numbers(9)")
	b.create("d.v", keyed+byValue+latest)
	const parts = "SELECT groupArray(hash_of_all_files) FROM system.parts WHERE table = 'v' AND active AND partition = '2'"
	untouched := b.Direct.Text(parts)
	b.Direct.Exec("INSERT INTO d.changes VALUES ('2024-02-04 00:00:00', 'a', 0, 4)")
	b.clock("2024-02-05 00:00:00")
	b.Refresh("d.v")
	b.Is("9 40", "SELECT count(), sum(n) FROM d.v")
	b.Direct.Is(untouched, parts)
	require.Contains(t, b.Text("SELECT chrefresh_explain('d.v')"), "mode Upsert\nkey tenant, id")

	b.Direct.Exec("ALTER TABLE d.changes UPDATE v = v + 100 WHERE ts < '2024-02-02' SETTINGS mutations_sync = 1")
	b.backfill("d.v", "2024-02-01", "2024-02-02")
	b.Exec("SYSTEM WAIT VIEW d.v")
	b.Is("9 840", "SELECT count(), sum(n) FROM d.v")
	b.Exec("TRUNCATE TABLE d.v")
	b.clock("2024-02-06 00:00:00")
	b.Refresh("d.v")
	b.Is("9 840", "SELECT count(), sum(n) FROM d.v")

	const raw = " FROM d.changes WHERE" + inRange
	b.Exec(mv + "d.twice" + keyed + " ENGINE = ReplacingMergeTree ORDER BY (tenant, id) EMPTY AS SELECT tenant, id, v AS n" + raw)
	require.Contains(t, b.RefreshFails("d.twice"), "1 values of unique_key (tenant, id) are in the result more than once")
	b.Exec(mv + "d.nulls" + keyed + " EMPTY AS SELECT tenant, nullIf(id, 3) AS id, v AS n" + raw + "AND v > 9")
	require.Contains(t, b.RefreshFails("d.nulls"), "NULL in unique_key")
	for rest, code := range map[string]int{
		"unique_key = 'x' AS SELECT x FROM d.src":                               36,
		"unique_key = 'nope'" + latest:                                          8,
		"unique_key = 'id + 1'" + latest:                                        36,
		"unique_key = 'id' APPEND" + latest:                                     36,
		"unique_key = 'id', range_column = 'id'" + latest:                       36,
		"unique_key = 'id', keep_versions = 1" + latest:                         36,
		"unique_key = 'id' ENGINE = Memory" + latest:                            36,
		"unique_key = 'id' ENGINE = SummingMergeTree ORDER BY tenant" + latest:  36,
		"delete_if = 'n < 0' APPEND" + latest:                                   36,
		"unique_key = 'id', delete_if = 'nope'" + latest:                        47,
		"unique_key = 'id', delete_if = 'id IN (SELECT x FROM d.src)'" + latest: 36,
		"unique_key = 'id', delete_if = 'dictHas(''d.secrets'', id)'" + latest:  497,
	} {
		b.Fails(code, mv+"d.w"+yearly+"SETTINGS "+rest)
	}
}

func TestAnUpsertIsRebuilt(t *testing.T) { testUpsertRebuild(t, tb.Chosen()) }

func TestAReaderFollowsARepairAndKeepsItsHistory(t *testing.T) {
	b := start(t, tb.Config{})
	b.create("d.p", byDay+daily)
	b.create("d.c", byDay+", max_retries = 0 AS SELECT day, k, n FROM d.p WHERE day >= toDate(refresh_from()) AND day <= toDate(refresh_to() - 1)")
	b.Direct.Exec("INSERT INTO d.events VALUES ('2024-01-30 01:00:00', 0, 100)")
	b.backfill("d.p", "2024-01-30", "2024-01-31")
	b.Exec("SYSTEM WAIT VIEW d.p", "SYSTEM WAIT VIEW d.c")
	b.current("d.c")
	before := b.Text("SELECT sum(n) FROM d.c")
	b.Direct.Exec("DELETE FROM d.events WHERE ts < '2024-01-30'")
	b.backfill("d.p", "2024-01-01", "2024-02-01")
	b.Await("1", tb.State("d.c", "reason LIKE '%gave up its backfill%may have lost them%'"))
	b.Is(before, "SELECT sum(n) FROM d.c")

	b.create("d.lagging", byDay+", target_lag = 1"+daily)
	b.clock("2024-02-05 00:00:00")
	b.Await("2024-02-05 00:00:00", tb.State("d.lagging", "watermark"))
}

func testUpsertRebuild(t *testing.T, v tb.Version) {
	b := startChanges(t, tb.Config{Version: v})
	b.Direct.Exec("INSERT INTO d.changes VALUES ('2024-02-01 01:00:00', 'a', 1, 1), ('2024-02-02 01:00:00', 'a', 1, 2), ('2024-02-01 01:00:00', 'a', 2, 7), ('2024-02-03 01:00:00', 'a', 3, 3)")
	redefine := func(settings, value string) error {
		b.Exec("CREATE OR REPLACE MATERIALIZED VIEW d.v" + keyed + settings + byValue + strings.Replace(latest, "argMax(v, ts) AS n", value, 1))
		return b.Try("SYSTEM WAIT VIEW d.v")
	}
	require.NoError(t, redefine("", "argMax(v, ts) AS n"))
	require.NoError(t, redefine("", "argMax(v, ts) * 10 AS n"))
	b.Is("a 1 20\na 2 70\na 3 30", upserts)

	b.Exec("INSERT INTO d.v VALUES ('own', 9, 9)")
	require.ErrorContains(t, redefine("", "argMax(v, ts) * 100 AS n"), "1 rows of d.v have no key that its result has")
	b.Is("a 1 20\na 2 70\na 3 30\nown 9 9", upserts)
	// The first step now removes a key, and the table gains a column.
	require.NoError(t, redefine(", start_from = '2024-02-01', max_step = '1 DAY'", "5 - argMax(v, ts) AS n, 'new' AS note"))
	b.Is("a 1 3 new\na 3 2 new\nown 9 9 ", "SELECT * FROM d.v ORDER BY tenant, id")
	b.Is("1", "SELECT countIf(reason LIKE 'a step of a rebuild%') >= 2 FROM system.view_refresh_log")

	b.Exec("SELECT chrefresh_rebuild('d.v', 'discard')", "SYSTEM WAIT VIEW d.v")
	b.Is("a 1 3\na 3 2\nown 9 9", upserts)
	b.Exec("ALTER TABLE d.v RESET SETTING start_from, max_step", "SELECT chrefresh_rebuild('d.v', 'discard')", "SYSTEM WAIT VIEW d.v")
	b.Is("a 1 3\na 3 2", upserts)
	b.Direct.Await("0", tb.Staged)
}
