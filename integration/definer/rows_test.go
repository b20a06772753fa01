package definer

import (
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	yearly = " REFRESH EVERY 1 YEAR "
	once   = yearly + "SETTINGS max_retries = 0 "
)

func create(c *tb.Client, name, rest string) { c.Exec(mv+name+once+rest, "SYSTEM WAIT VIEW "+name) }

func TestNoValueIsNarrowed(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	const (
		query = "AS SELECT ts, x, z, e FROM d.t"
		widen = " MODIFY COLUMN x UInt64, MODIFY COLUMN z Decimal(10, 3), MODIFY COLUMN e Enum8('a' = 1, 'b' = 2)"
	)
	s.Exec("CREATE TABLE d.t (ts DateTime, x UInt8, z Decimal(10, 1), e Enum8('a' = 1)) ORDER BY ts", "CREATE TABLE d.target AS d.t", "INSERT INTO d.t SELECT 100, 1, 1, 'a'")
	create(s.Client, "d.own", "ORDER BY x COMMENT 'kept' "+query)
	create(s.Client, "d.to", "TO d.target "+query)
	create(s.Client, "d.appended", "APPEND "+query)
	create(s.Client, "d.ranged", ", range_column = 'ts', lookback = '100 YEAR' "+query+" WHERE ts >= refresh_from() AND ts < refresh_to()")
	create(s.Client, "d.declared", "(x UInt8, z Decimal(10, 1)) AS SELECT x, z FROM d.t")
	create(s.Client, "d.altered", "AS SELECT toUInt64(x) AS x FROM d.t")
	s.Exec("ALTER TABLE d.altered MODIFY COLUMN x UInt8", "ALTER TABLE d.own MODIFY COLUMN z CODEC(ZSTD)", "ALTER TABLE d.to MODIFY COMMENT 'kept'",
		"ALTER TABLE d.t"+widen, "ALTER TABLE d.target"+widen, "INSERT INTO d.t SELECT 200, 1000, 1.234, 'b'")
	for _, name := range []string{"d.own", "d.to", "d.appended", "d.ranged"} {
		s.Refresh(name)
		s.Is("1000 1.234 b", "SELECT x, z, e FROM "+name+" WHERE ts = 200")
	}
	s.Is("3", "SELECT count() FROM d.appended")
	s.Direct.Is("[kept kept]", "SELECT groupArray(comment) FROM system.tables WHERE database = 'd' AND name IN ('own', 'to')")
	s.Is("CODEC(ZSTD(1))", "SELECT compression_codec FROM system.columns WHERE table = 'own' AND name = 'z'")
	s.Refresh("d.declared")
	s.Refresh("d.altered")
	s.Is("232 1.2 232", "SELECT max(x), max(z), (SELECT max(x) FROM d.altered) FROM d.declared")

	// A new query widens too, and rows that stay are never put at risk.
	s.Exec("ALTER TABLE d.appended MODIFY QUERY SELECT ts, toUInt128(x) * 1000000000000000000 AS x, z, e FROM d.t")
	s.Refresh("d.appended")
	s.Is("1000000000000000000000", "SELECT toString(max(x)) FROM d.appended")
	s.Exec("ALTER TABLE d.t MODIFY COLUMN x String")
	s.Refresh("d.own")
	s.Is("String", "SELECT DISTINCT toTypeName(x) FROM d.own")
	require.Contains(t, s.RefreshFails("d.ranged"), "MODIFY COLUMN")
	s.Exec("ALTER TABLE d.ranged MODIFY COLUMN x String")
	s.Refresh("d.ranged")
	s.Direct.Await("0", tb.Staged)
}

func TestSettingsThatAViewIgnores(t *testing.T) {
	s := tb.Start(t, tb.Config{ProfilesXML: "<paged><limit>1</limit><offset>1</offset></paged>", Users: []tb.User{{Name: "paged", Profile: "paged", Grants: []string{"ALL ON d.*"}}}})
	create(s.Client, "d.paged", "DEFINER = paged AS SELECT x FROM d.src ORDER BY x")
	s.Is("2", "SELECT x FROM d.paged")
	for settings, want := range map[string]string{
		"additional_result_filter = 'x > 1'": "[2 3]", "limit = 2": "[1 2]", "limit = 1, offset = 1": "[2]", "max_result_rows = 3": "[1 2 3]",
		"allow_experimental_analyzer = 0": "[1 2 3]", "workload = 'automation', log_queries = 1": "[1 2 3]",
	} {
		if _, refused := s.Direct.TryText("SELECT 1 SETTINGS " + settings); tb.Code(refused) == 452 { // the newest has one analyzer
			continue
		}
		if refused := s.Direct.Try("CREATE OR REPLACE VIEW d.plain AS SELECT 1 SETTINGS " + settings); tb.Code(refused) == 48 { // nor a limit in any view
			s.Fails(48, mv+"d.v"+once+"AS SELECT x FROM d.src SETTINGS "+settings)
			continue
		}
		create(s.Client, "d.v", "AS SELECT x FROM d.src ORDER BY x SETTINGS "+settings)
		s.Is(want, "SELECT arraySort(groupArray(x)) FROM d.v")
		s.Exec("DROP VIEW d.v")
	}
	s.Exec("SYSTEM FLUSH LOGS")
	s.Is("1", "SELECT count() FROM system.query_log WHERE type = 'QueryFinish' AND query_kind = 'Insert' AND Settings['workload'] = 'automation'")

	s.Exec(mv + "d.v" + once + "AS SELECT x FROM d.src SETTINGS max_result_rows = 2")
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.v"), "Code: 396")
	s.Exec(mv + "d.days" + once + ", range_column = 'day' AS SELECT toDate(refresh_from()) AS day SETTINGS session_timezone = 'Asia/Tokyo'")
	require.Contains(t, s.Fails(730, "SYSTEM WAIT VIEW d.days"), "set timezone = 'Asia/Tokyo'")

	// Names and values that only look like something else.
	create(s.Client, "d.alike", "AS SELECT 1 AS by_subquery_1, 1234567891, '[HIDDEN]' AS text, refresh_time() AS t")
	s.Is("1 1234567891 [HIDDEN]", "SELECT * EXCEPT t FROM d.alike")
	s.Fails(36, mv+"d.unnamed"+once+"AS SELECT currentUser()")
}

func TestADefinersDefaultDatabaseDoesNotCount(t *testing.T) {
	s := tb.Start(t, tb.Config{Users: []tb.User{{Name: "away", Grants: []string{"ALL ON d.*"}, XML: "<default_database>system</default_database>"}}})
	s.Exec("CREATE TABLE d.j (k UInt64, v UInt64) ENGINE = Join(ANY, LEFT, k)", "INSERT INTO d.j SELECT 1, 7", "CREATE VIEW d.above AS SELECT x FROM d.src WHERE x > {m:UInt8}",
		"CREATE DICTIONARY d.dict (k UInt64, v UInt64 DEFAULT 9) PRIMARY KEY k SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0)", "CREATE VIEW d.here AS SELECT currentDatabase() AS db")
	c := tb.ConnectAs(t, s.Proxy.Addr, clickhouse.Auth{Database: "d"})
	create(c, "v", "DEFINER = away AS SELECT currentDatabase() AS db, joinGet('j', 'v', toUInt64(1)) AS joined, dictGet(concat('di', 'ct'), 'v', 1) AS got, "+
		"(SELECT count() FROM merge('^src$')) AS merged, sum(x) AS some, (SELECT count() FROM dictionary('dict')) AS none FROM above(m = 1)")
	c.Is("d 7 9 3 5 0", "SELECT * FROM v")
	for _, query := range []string{"SELECT db FROM here", "SELECT x FROM src SETTINGS additional_table_filters = {'src': 'x > 1'}"} {
		c.Exec(mv + "w" + once + "DEFINER = away AS " + query)
		require.Contains(t, c.Fails(730, "SYSTEM WAIT VIEW w"), "goes by the current database")
		c.Exec("DROP VIEW w")
	}
}
