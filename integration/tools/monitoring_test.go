package tools

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	rarely = " REFRESH EVERY 50 YEAR "
)

func TestTheMirrorsHaveOurRows(t *testing.T) {
	var grants []string
	for _, statement := range tb.Examples(t, "docs/monitoring.md", "## Past the proxy")[0] {
		grants = append(grants, strings.TrimSuffix(strings.TrimPrefix(statement, "GRANT "), " TO monitor"))
	}
	s := tb.Start(t, tb.Config{Users: []tb.User{{Name: "monitor", Grants: grants}, {Name: "team", Grants: []string{"ALL ON d.*"}}}}, "--lease=2s")
	s.Exec(mv+"d.`a b`"+rarely+"SETTINGS priority = -3, max_concurrency = 2 APPEND ENGINE = MergeTree ORDER BY x AS SELECT x FROM d.src WHERE refresh_to() > 0",
		mv+"d.bad REFRESH EVERY 200 YEAR SETTINGS refresh_retries = 0 ENGINE = Memory EMPTY AS SELECT throwIf(x = 2) AS y FROM d.src",
		mv+"d.child REFRESH AFTER 1 HOUR DEPENDS ON d.bad ENGINE = Memory AS SELECT y FROM d.bad", "SYSTEM WAIT VIEW d.`a b`")
	require.Contains(t, s.RefreshFails("d.bad"), "(FUNCTION_THROW_IF_VALUE_IS_NON_ZERO)")
	monitor := tb.ConnectAs(t, s.Server.Addr, clickhouse.Auth{Username: "monitor"})
	for _, table := range []string{"view_refreshes", "view_refresh_log", "view_control_log"} {
		query := "SELECT toString(tuple(*)), toTypeName(tuple(*)) AS t FROM $." + table + " ORDER BY 1"
		monitor.Await(s.Text(strings.Replace(query, "$", "system", 1)), strings.Replace(query, "$", "chrefresh", 1))
	}

	// A reader's SQL must not run with the service account's rights.
	monitor.Is("3", "SELECT count() FROM chrefresh.view_refreshes SETTINGS additional_table_filters = {'chrefresh.state': 'throwIf((SELECT max(x) FROM d.src) = 3)'}")
	monitor.Fails(497, "SELECT count() FROM chrefresh.state")
	s.Exec("CREATE VIEW d.mon AS SELECT * FROM system.view_refreshes")
	require.Contains(t, s.As("team").Fails(497, "SELECT view FROM d.mon"), "chrefresh.view_refreshes")
	require.Contains(t, s.Fails(48, mv+"d.w"+rarely+"SETTINGS run_if = 'SELECT count() FROM system.view_refreshes' ENGINE = Memory AS SELECT 1"), "write chrefresh.view_refreshes")

	s.Proxy.Kill()
	monitor.Await("0", "SELECT countIf(exception = '' OR reason NOT LIKE 'No instance%') FROM chrefresh.view_refreshes")
	s.Direct.Exec("CREATE VIEW d.blind AS SELECT view FROM system.view_refreshes")
	s.Proxy.Restart(t)
	s.Proxy.AwaitLog(t, `d.blind.*create it again`)
}

func TestAClusterInWhichOneServerHasChrefresh(t *testing.T) {
	t.Parallel()
	r := tb.StartReplicas(t, tb.Standalone(), nil)
	c := tb.Connect(t, tb.StartProxy(t, r.A).Addr)
	c.Exec(mv+"d.ours"+rarely+"ENGINE = Memory AS SELECT 1 AS x", "SYSTEM WAIT VIEW d.ours")
	for name, server := range map[string]*tb.Server{"d.a": r.A, "d.b": r.B} {
		tb.Connect(t, server.Addr).Exec("SET allow_experimental_refreshable_materialized_view = 1", mv+name+rarely+"ENGINE = Memory AS SELECT 1 AS x")
	}
	const everywhere = "SELECT getMacro('replica') AS r, view FROM clusterAllReplicas(replicas, system.view_refreshes) ORDER BY r, view"
	c.Is("r0 a\nr0 ours\nr1 b", everywhere)
	c.Is("b", "SELECT view FROM remote('"+r.B.Addr+"', system, view_refreshes)")
	c.Is("r0 MaterializedView", "SELECT getMacro('replica'), engine FROM cluster(shards, system.tables) WHERE create_table_query LIKE '%d.ours REFRESH%'")
	c.Exec("CREATE VIEW d.mon AS " + everywhere)
	tb.Connect(t, r.A.Addr).Is("3", "SELECT count() FROM d.mon")
}

func TestARefreshIsFoundInTheQueryLog(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.Standalone()})
	s.Exec(mv+"d.plain"+rarely+"ENGINE = Memory AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.plain",
		mv+"d.own"+rarely+"ENGINE = Memory AS SELECT x FROM d.src SETTINGS log_comment = 'team a'", "SYSTEM WAIT VIEW d.own", "SYSTEM FLUSH LOGS")
	query := tb.Examples(t, "docs/monitoring.md", "## The query log")[0][0]
	for _, name := range []string{"d.plain", "d.own"} {
		s.Is("1", "SELECT count() FROM ("+strings.ReplaceAll(query, "shop.daily", name)+") WHERE written_rows = 3")
	}
	s.Is("1", "SELECT count() FROM system.query_log WHERE log_comment = 'team a' AND type = 'QueryFinish' AND written_rows = 3")
}

// These are the statements of Grafana's plugin: its health check, its listings, and a panel with an ad hoc filter.
func TestGrafanasStatements(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.v"+rarely+"ENGINE = MergeTree ORDER BY x AS SELECT x FROM d.src", mv+"d.w"+rarely+"ENGINE = Memory EMPTY AS SELECT 1", "SYSTEM WAIT VIEW d.v")
	for _, sql := range []string{
		"SELECT timezone()", "SHOW DATABASES", `SHOW TABLES FROM "d"`, `DESC TABLE "d"."v"`, "SELECT name, type, table FROM system.columns WHERE database IN ('d') ORDER BY table, name",
		`SELECT x FROM "d"."v" ORDER BY x LIMIT 1000 SETTINGS additional_table_filters = {'d.v': ' x > 1 '}`,
	} {
		s.Is(s.Direct.Text(sql), sql)
	}
	s.Is("view_control_log\nview_refresh_log\nview_refreshes", `SHOW TABLES FROM "system" LIKE 'view%'`)
	s.Is("reason String", "SELECT name, type FROM system.columns WHERE database IN ('system') AND table = 'view_refreshes' AND position = 18")
	s.Is("v", `SELECT view FROM "system"."view_refreshes" SETTINGS additional_table_filters = {'system.view_refreshes': ' view = \'v\' AND scheduler = \'chrefresh\' '}`)
	s.Exec(`SET additional_table_filters = {'system.view_refresh_log': 'view != \'v\''}`)
	s.Is("0", "SELECT count() FROM system.view_refresh_log")
}

func TestAnErrorComesInTheOutputFormat(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	post := func(addr, params, sql string) (shape any, contentType string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+addr+"/?"+params, strings.NewReader(sql))
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		from, to := strings.Index(string(body), "Code: "), strings.LastIndex(string(body), ")")
		if json.Unmarshal(append(body[:from:from], body[to+1:]...), &shape) != nil {
			return "text", ""
		}
		return shape, response.Header.Get("Content-Type")
	}
	for _, format := range []string{"JSON", "JSONCompact", "JSONEachRow", "JSONCompactEachRow", "JSONObjectEachRow", "JSONColumns", "TSV"} {
		for _, setting := range []string{"", "&http_write_exception_in_output_format=0", "&http_write_exception_in_output_format=1"} {
			want, wantType := post(s.Server.HTTPAddr, "default_format="+format+setting, "CREATE TABLE d.src (x Int8) ORDER BY x")
			for params, sql := range map[string]string{"default_format=" + format: "SYSTEM REFRESH VIEW d.src", "user=default": "SELECT chrefresh_rollback('d.src') LIMIT 1 FORMAT " + format} {
				got, gotType := post(s.Proxy.HTTPAddr, params+setting, sql)
				require.Equal(t, []any{want, wantType}, []any{got, gotType}, params+setting)
			}
		}
	}
}
