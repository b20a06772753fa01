package clients

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

const everyType = `SELECT number AS n, toInt256(number) AS wide, toBFloat16(number) AS brain, toDecimal128(number, 3) AS exact,
	number % 2 = 0 AS truth, toFixedString('ab', 3) AS fixed, toLowCardinality(toNullable(toString(number % 5))) AS low,
	toDate32(number) AS day, toDateTime64(number, 6, 'Asia/Tokyo') AS moment, CAST(number AS Time) AS clock,
	toUUID('00000000-0000-0000-0000-000000000001') AS id, toIPv6('::1') AS address, CAST('a' AS Enum('a', 'b')) AS choice,
	[[number], []] AS nested, map('k', (number, 'v')) AS pairs, CAST((1., 2.) AS Point) AS point,
	if(number % 1000 = 0, number, 0) AS sparse, if(number % 1000 = 0, toString(number), NULL) AS sparse_text,
	CAST(concat('{"a":', toString(number), ',"b', toString(number % 3), '":["x"]}') AS JSON) AS json,
	if(number % 2 = 0, CAST(number AS Dynamic), CAST('odd' AS Dynamic)) AS dynamic,
	CAST(number AS Variant(UInt64, String)) AS variant,
	initializeAggregation('uniqExactState', number) AS state, CAST(number AS SimpleAggregateFunction(sum, UInt64)) AS simple
	FROM numbers(20000)`

// The server's remote() is the current C++ client, at the newest revision.
func TestRemoteWithEveryType(t *testing.T) {
	s := startWith(t, testbed.Config{Version: testbed.AtLeast(testbed.Embedded)}) // the others lack some of the types
	s.admin.Exec("CREATE TABLE d.typed ENGINE = MergeTree ORDER BY n AS "+everyType, "CREATE TABLE d.copy AS d.typed")
	s.admin.Is("Sparse", "SELECT DISTINCT serialization_kind FROM system.parts_columns WHERE table = 'typed' AND column = 'sparse'")
	digest := func(from string) string {
		return "SELECT count(), sum(cityHash64(formatRow('TSV', *))) FROM (SELECT * FROM " + from + " LIMIT 100000)"
	}
	want := s.admin.Text(digest("d.typed"))
	for _, addr := range []string{s.direct.addr, s.proxied.addr, testbed.Shuffler(t, s.proxied.addr, 1)} {
		remote := func(table string) string { return fmt.Sprintf("remote('%s', %s)", addr, table) }
		for _, method := range []string{"lz4", "zstd"} {
			settings := " SETTINGS prefer_localhost_replica = 0, network_compression_method = '" + method + "'"
			s.admin.Is(want, digest(remote("d.typed"))+settings)
			s.admin.Exec("TRUNCATE d.copy", "INSERT INTO FUNCTION "+remote("d.copy")+" SELECT * FROM d.typed"+settings)
			s.admin.Is(want, digest("d.copy"))
		}
		s.admin.Is("20000", "SELECT uniqExactMerge(state) FROM "+remote("d.typed"))
		s.admin.Is("3", "SELECT count() FROM "+remote("d.typed")+" WHERE n GLOBAL IN (SELECT n FROM d.t)")
		s.admin.Is("4", "SELECT count() FROM "+remote("d.typed")+" WHERE n < (SELECT length(groupArray(n)) + 1 FROM d.t)")
		s.admin.Is("0", "SELECT number FROM "+remote("system.numbers")+" LIMIT 1")
		s.admin.Fails(395, "SELECT throwIf(n = 19000) FROM "+remote("d.typed")+" FORMAT Null")
	}

	// After all that, the same pooled connections still show our statements.
	testbed.Connect(t, s.proxied.addr).Exec("CREATE MATERIALIZED VIEW d.v REFRESH EVERY 1 YEAR ENGINE = Memory AS SELECT 1")
	require.Equal(t, "v", s.admin.Text(fmt.Sprintf("SELECT view FROM remote('%s', system.view_refreshes)", s.proxied.addr)))
	s.admin.Is("", "SELECT view FROM system.view_refreshes")
}
