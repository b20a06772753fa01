package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestAChainOverThreeDatabases(t *testing.T) {
	s := tb.Start(t, tb.Config{Users: []tb.User{
		{Name: "team", Grants: []string{"ALL ON raw.*", "ALL ON core.*", "ALL ON mart.*", "TABLE ENGINE ON *"}},
	}})
	create(s.Client, "d.private", "AS SELECT x FROM d.src")
	team := s.As("team")
	team.Exec("CREATE DATABASE raw", "CREATE DATABASE core", "CREATE DATABASE mart",
		"CREATE TABLE raw.events (id UInt64, shop String, amount UInt64) ORDER BY id",
		"INSERT INTO raw.events SELECT number % 100, 'shop' || toString(number % 2), 1 FROM numbers(200)",
		mv+`raw.clean`+rarely+`(id UInt64, shop String, amount UInt64, INDEX by_shop shop TYPE bloom_filter GRANULARITY 1)
			ENGINE = MergeTree ORDER BY id AS SELECT DISTINCT * FROM raw.events WHERE NOT throwIf(amount = 0, 'no amount')`,
		mv+`core.shops REFRESH DEPENDS ON raw.clean (shop String, total UInt64, INDEX by_total total TYPE minmax GRANULARITY 1)
			ENGINE = ReplacingMergeTree PRIMARY KEY shop AS SELECT shop, sum(amount) AS total FROM raw.clean GROUP BY shop`,
		mv+`mart.top REFRESH DEPENDS ON core.shops (shop String, total UInt64, INDEX by_name shop TYPE set(10) GRANULARITY 1)
			ORDER BY total AS SELECT shop, total FROM core.shops ORDER BY total DESC, shop LIMIT 1`)
	team.Await("shop0 50", "SELECT * FROM mart.top")

	team.Exec("INSERT INTO raw.events SELECT 500, 'shop1', 7", "SYSTEM REFRESH VIEW raw.clean")
	team.Await("shop1 57", "SELECT * FROM mart.top")
	team.Is("shop1", "SELECT shop FROM core.shops WHERE total > 55 SETTINGS force_data_skipping_indices = 'by_total'")
	s.Direct.Is("clean by_shop id\nshops by_total shop\ntop by_name total", `SELECT i.table, i.name, t.sorting_key
		FROM system.data_skipping_indices AS i JOIN system.tables AS t ON t.name = i.table WHERE i.data_compressed_bytes > 0
		AND i.database IN ('raw', 'core', 'mart') ORDER BY ALL`)

	// The last view names the first as the cause.
	team.Exec("INSERT INTO raw.events SELECT 501, 'shop0', 0")
	team.RefreshFails("raw.clean")
	require.Regexp(t, "core.shops.*raw.clean.*no amount", team.Text(tb.State("mart.top", "reason")))
	team.Is("shop1 57", "SELECT * FROM mart.top")

	// The user sees these views, and nothing else.
	team.Is("[core.shops mart.top raw.clean]", views)
	team.Is("core\nmart\nraw", "SELECT DISTINCT database FROM system.view_refresh_log ORDER BY ALL")
	team.Fails(497, "ALTER TABLE mart.top MODIFY QUERY SELECT '' AS shop, x AS total FROM d.src")
	team.Exec("DROP DATABASE mart", "DROP DATABASE core", "DROP DATABASE raw")
	s.Is("[d.private]", views)
	awaitNoLeftovers(s, "1")
}
