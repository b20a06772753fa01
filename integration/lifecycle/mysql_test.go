package lifecycle

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestAMySQLTableUnderADirectDictionary(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	maria := tb.StartMariaDB(t)
	maria.Exec("USE shop; CREATE TABLE prices (id BIGINT UNSIGNED PRIMARY KEY, price BIGINT UNSIGNED NOT NULL); INSERT INTO prices SELECT seq, 1 FROM seq_1_to_100")
	prices := fmt.Sprintf("mysql('%s', 'shop', 'prices', 'reader', '%s')", maria.Addr, tb.MariaPassword)
	s.Exec(mv+"d.prices REFRESH EVERY 1 SECOND ENGINE = EmbeddedRocksDB PRIMARY KEY id AS SELECT id, price FROM "+prices,
		"SYSTEM WAIT VIEW d.prices",
		"CREATE DICTIONARY d.price (id UInt64, price UInt64) PRIMARY KEY id SOURCE(CLICKHOUSE(DB 'd' TABLE 'prices')) LAYOUT(DIRECT())")
	const lookup = "SELECT min(p), max(p) FROM (SELECT dictGet('d.price', 'price', number + 1) AS p FROM numbers(100))"

	// A missing row would read as the price 0.
	var reader sync.WaitGroup
	var done atomic.Bool
	defer reader.Wait()
	defer done.Store(true)
	client := tb.Connect(t, s.Server.Addr) // it reads on while the proxy restarts
	reader.Go(func() {
		for !done.Load() {
			prices, err := client.TryText(lookup)
			if !assert.NoError(t, err) || !assert.Contains(t, []string{"1 1", "2 2", "3 3"}, prices) {
				return
			}
		}
	})
	for range 10 {
		s.Refresh("d.prices")
	}
	maria.Exec("UPDATE shop.prices SET price = 2")
	s.Await("2 2", lookup)

	// The settings that hold SQL, as people type them.
	condition := chsql.Literal(" count() = (SELECT count() FROM " + prices + ") -- all of them\n")
	until := chsql.Literal("SELECT toDateTime(max(id)) FROM " + prices + ";")
	s.Exec("ALTER TABLE d.prices MODIFY REFRESH EVERY 1 SECOND SETTINGS publish_if = "+condition,
		"ALTER TABLE d.prices MODIFY QUERY SELECT id, price FROM "+prices+" WHERE id > 0",
		"SELECT chrefresh("+chsql.Literal(mv+"d.log"+rarely+"SETTINGS complete_until = "+until+" APPEND AS SELECT refresh_to() AS until")+")",
		"SYSTEM WAIT VIEW d.log")
	s.Is("100", "SELECT toUInt32(until) FROM d.log")
	s.Refresh("d.prices")

	// Here the password is a part of an argument.
	gate := tb.NewGate(t)
	gate.Open()
	web := strings.Replace(gate.Table, "//", "//reader:"+tb.MariaPassword+"@", 1)
	create(s.Client, "d.web", "SETTINGS publish_if = "+chsql.Literal("(SELECT x FROM "+web+") = 7")+" AS SELECT x FROM "+web)

	maria.Kill()
	s.Await("1 1", tb.State("d.prices", "exception ILIKE '%mysql%', reason ILIKE '%mysql%'"))
	s.RefreshFails("d.log")
	s.Is("2 2", lookup)
	requireNoPassword(t, s)

	s.Proxy.Restart(t)
	maria.Start()
	maria.Exec("UPDATE shop.prices SET price = 3")
	s.Await("3 3", lookup)
	s.Await("", tb.State("d.prices", "exception"))
}

func requireNoPassword(t *testing.T, s *tb.Stack) {
	s.Direct.Exec("SYSTEM FLUSH LOGS")
	seen := map[string]string{"the log": s.Proxy.Log(t), "the metrics": get(t, "http://"+s.Proxy.AdminAddr+"/metrics")}
	for _, name := range []string{"d.prices", "d.log", "d.web"} {
		seen[name] = s.Text("SHOW CREATE " + name)
		assert.Contains(t, seen[name], "[HIDDEN]")
	}
	tables := strings.Fields(s.Direct.Text("SELECT database || '.' || name FROM system.tables WHERE database LIKE 'chrefresh%' AND name NOT LIKE 'hidden%' " +
		"AND engine != 'EmbeddedRocksDB' AND (database = 'chrefresh' OR name LIKE 'state%')"))
	require.Contains(t, tables, "chrefresh.state")
	for _, table := range append(tables, "system.view_refreshes", "system.view_refresh_log",
		"(SELECT create_table_query, as_select FROM system.tables WHERE database != 'system')", "(SELECT DISTINCT query, exception FROM system.query_log)") {
		seen[table] = s.Text("SELECT toString(tuple(*)) FROM " + table)
	}
	for place, text := range seen {
		for line := range strings.Lines(text) {
			assert.NotContains(t, line, tb.MariaPassword, place)
		}
	}
}

func get(t *testing.T, url string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}
