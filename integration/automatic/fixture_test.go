package automatic

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	auto   = " REFRESH EVERY 50 YEAR SETTINGS refresh_mode = 'auto', refresh_retries = 0 "
	strict = " REFRESH EVERY 50 YEAR SETTINGS refresh_mode = 'incremental', refresh_retries = 0 "
	daily  = "SELECT toDate(ts) AS day, count() AS n, sum(amount) AS total FROM d.e GROUP BY day"

	// start is the first of 90 days with events.
	start   = "toDateTime('2024-01-01 00:00:00')"
	columns = "(ts DateTime, tenant UInt32, product UInt8, amount Int64, tag Nullable(String), unread UInt8 DEFAULT 0)"
	patches = " SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1"
	monthly = " ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY ts"
)

// events is a query for some rows on some days.
func events(rows, firstDay, days, salt int) string {
	return fmt.Sprintf("SELECT %s + (%d + number %% %d) * 86400 + cityHash64(number, %d) %% 86400 AS ts, cityHash64(ts, 1) %% 7, cityHash64(ts, 2) %% 5, "+
		"toInt64(cityHash64(ts, 3) %% 100) - 20, nullIf(['', 'a', 'b''c', 'none'][1 + cityHash64(ts, 4) %% 4], 'none'), 0 FROM numbers(%d)", start, firstDay, days, salt, rows)
}

// bed has the events d.e and d.f, the dimension d.products, the folding d.latest, and the view d.positive. Its views are team's.
type bed struct {
	*tb.Stack
	t    *testing.T
	team *tb.Client
}

func startBed(t *testing.T, v tb.Version, flags ...string) *bed {
	t.Helper()
	b := &bed{Stack: tb.Start(t, tb.Config{Version: v, Users: []tb.User{{Name: "team", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *", "CREATE TEMPORARY TABLE ON *.*"}}}}, flags...), t: t}
	b.team = b.As("team")
	b.Direct.Exec("CREATE TABLE d.e "+columns+monthly+patches, "INSERT INTO d.e "+events(900, 0, 90, 0),
		"CREATE TABLE d.f "+columns+" ENGINE = MergeTree ORDER BY (tenant, ts)", "INSERT INTO d.f "+events(200, 0, 90, 1),
		"CREATE TABLE d.latest "+columns+" ENGINE = ReplacingMergeTree ORDER BY (tenant, product)", "INSERT INTO d.latest "+events(20, 0, 90, 2),
		"CREATE TABLE d.products ORDER BY product AS SELECT toUInt8(number) AS product, 'kind' || toString(number % 2) AS kind FROM numbers(4)",
		"CREATE VIEW d.positive AS SELECT toDate(ts) AS day, tenant, amount FROM d.e WHERE amount > 0")
	return b
}

func (b *bed) define(name, storage, query string) {
	b.t.Helper()
	b.team.Exec(mv+name+auto+storage+" AS "+query, "SYSTEM WAIT VIEW "+name)
}

func contents(from string) string {
	return "SELECT count(), sum(cityHash64(toString(tuple(0, *)))) FROM " + from
}

// last is what the view's last attempt did, and why.
func (b *bed) last(name string) (did, reason string) {
	b.t.Helper()
	row := b.Conn.QueryRow(b.t.Context(), "SELECT argMax(if(outcome = 'Success', mode, outcome), finish_time), argMax(reason, finish_time) "+
		"FROM system.view_refresh_log WHERE database || '.' || view = '"+name+"'")
	require.NoError(b.t, row.Scan(&did, &reason))
	return did, reason
}

// check refreshes a view, and compares it with its query as the definer gets it.
func (b *bed) check(name, query, want, why string) {
	b.t.Helper()
	b.Refresh(name)
	did, reason := b.last(name)
	require.Equal(b.t, b.team.Text(contents("("+query+")")), b.Direct.Text(contents(name)), "%s\n%s: %s", query, did, reason)
	require.Equal(b.t, want, did, "%s\n%s", query, reason)
	require.Contains(b.t, reason, why, query)
}

// drain refreshes until nothing is left of what the server did in the background during a refresh.
func (b *bed) drain(name string) {
	b.t.Helper()
	for range 5 {
		b.Refresh(name)
		if did, _ := b.last(name); did == "Skipped" {
			return
		}
	}
	b.t.Fatal(name, "never comes to rest")
}
