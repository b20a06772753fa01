package dashboard

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestTheFiguresAreTrue(t *testing.T) {
	for _, version := range []tb.Version{tb.Chosen(), tb.Old} {
		t.Run(string(version), func(t *testing.T) {
			s := tb.Start(t, tb.Config{Version: version})
			admin := visit(t, s.Proxy, "default", "")
			// Its refreshes fail while d.src has 1.
			s.Exec(mv + "d.v" + yearly + "SETTINGS max_retries = 74, backoff_min_timeout = 0.001, backoff_exponent = 1 AS SELECT throwIf(x = 1) AS x FROM d.src")
			s.Fails(730, "SYSTEM WAIT VIEW d.v")
			require.Contains(t, admin.get(page("d.v")), "Failed 75 times")
			if version == tb.Old { // whose log has whole seconds
				return
			}
			s.Exec("TRUNCATE TABLE d.src")
			s.Refresh("d.v")
			s.Exec("INSERT INTO d.src VALUES (1)")
			s.RefreshFails("d.v")
			s.RefreshFails("d.v")
			require.Regexp(t, `(?s)Failed 2 times.*Failed 75 times`, admin.get(page("d.v")))

			require.Len(t, regexp.MustCompile(`<li>\d{4}-01-01`).FindAllString(admin.get(page("d.v")), -1), 5)
			s.Exec("SYSTEM STOP VIEW d.v")
			require.Contains(t, admin.get(page("d.v")), "None, until the view is started")
		})
	}
}

func TestACancelDoesNotHideFailures(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.AtLeast("25.5")})
	for name, c := range map[string]*tb.Client{"ours": s.Client, "theirs": s.Direct} {
		gate := tb.NewGate(t)
		gate.Open()
		c.Exec(mv + "d." + name + yearly + "SETTINGS refresh_retries = 0 ENGINE = Memory AS SELECT throwIf(x = 7) AS x FROM " + gate.Table)
		c.Fails(730, "SYSTEM WAIT VIEW d."+name)
		gate.Close()
		reads, _ := gate.Counts()
		c.Exec("SYSTEM REFRESH VIEW d." + name)
		gate.AwaitReads(reads + 1)
		c.Exec("SYSTEM CANCEL VIEW d." + name)
		gate.Open()
		s.Await("Scheduled", tb.State("d."+name, "status"))
	}
	require.Contains(t, visit(t, s.Proxy, "default", "").get(""), "2 of 2 views are failing")
}

func TestWhatAViewsPageShows(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	admin := visit(t, s.Proxy, "default", "")
	s.Exec(mv+"d.sums"+yearly+"SETTINGS refresh_mode = 'auto', target_lag = 1 ORDER BY x AS SELECT x, count() AS n FROM d.src GROUP BY x", "SYSTEM WAIT VIEW d.sums",
		mv+"d.total"+yearly+"AS SELECT sum(n) AS n FROM d.sums", "SYSTEM WAIT VIEW d.total", "INSERT INTO d.src VALUES (3)")
	s.Await("1", "SELECT count() FROM system.view_refresh_log WHERE mode = 'Partial' AND lag_ms > 0")
	s.Exec("ALTER TABLE d.sums MODIFY SETTING target_lag = 3600")
	for range 65 {
		s.Refresh("d.sums")
	}
	body := admin.get(page("d.sums"))
	for _, want := range []string{
		"by the key x", "<td>Partial<td>Source", "<td>Full<td>Schedule", `<path class="lag"`, "target of 1 h", `id="saved"`,
		"Skipped, and not drawn: 6", "ALTER by default", "new clause:", `class="edge fresh inferred"`, "CREATE MATERIALIZED VIEW d.sums",
	} {
		require.Contains(t, body, want)
	}
	require.GreaterOrEqual(t, strings.Count(body, `<rect class="success`), 2)
	why := s.Text("SELECT reason FROM system.view_refresh_log WHERE view = 'sums' AND mode = 'Full' ORDER BY finish_time LIMIT 1")
	require.NotEmpty(t, why)
	require.Contains(t, body, why)
}

func TestAUsersWholeListCostsOneQuery(t *testing.T) {
	for _, version := range []tb.Version{"24.8", tb.LTS} {
		t.Run(string(version), func(t *testing.T) {
			s := tb.Start(t, tb.Config{Version: version, DefaultProfileXML: "<allow_experimental_refreshable_materialized_view>1</allow_experimental_refreshable_materialized_view>"}, "--trusted-users=default")
			s.Direct.Exec("CREATE ROLE team", "CREATE USER ann IDENTIFIED BY 'sesame' DEFAULT ROLE team SETTINGS limit = 1", "GRANT SELECT ON system.view_refreshes TO ann",
				"GRANT SELECT, SYSTEM VIEWS ON d.a TO team", "GRANT SELECT ON d.b TO team", "GRANT SELECT ON d.job TO team")
			for _, name := range []string{"a", "b", "secret"} {
				s.Exec(mv+"d."+name+yearly+"AS SELECT 1 AS x", "SYSTEM WAIT VIEW d."+name)
			}
			for _, name := range []string{"one", "two"} {
				s.Direct.Exec(mv + "d." + name + yearly + "ENGINE = Memory AS SELECT 1 AS x")
			}
			s.Exec("SELECT chrefresh_schedule('d.job', 'EVERY 1 YEAR', 'SELECT 1')", "SELECT chrefresh_schedule('d.secret_job', 'EVERY 1 YEAR', 'SELECT 1')")
			s.Direct.Exec("GRANT SELECT ON d.one TO ann", "GRANT SELECT ON d.two TO ann")
			tb.ConnectAs(t, s.Proxy.Addr, clickhouse.Auth{Username: "ann", Password: "sesame"}).Is("[a b job one two]", "SELECT arraySort(groupArray(view)) FROM system.view_refreshes")

			sent := func() int {
				s.Direct.Exec("SYSTEM FLUSH LOGS")
				n, err := strconv.Atoi(s.Direct.Text("SELECT uniqExact(query_id) FROM system.query_log WHERE user = 'ann'"))
				require.NoError(t, err)
				return n
			}
			check := func(t *testing.T) {
				ann := visit(t, s.Proxy, "ann", "sesame")
				renew := func(path string) string { return ann.gets(http.StatusOK, path, "Chrefresh-Renewal", "1") }
				for _, path := range []string{"", "graph", page("d.a"), page("d.b"), page("d.one")} {
					ann.get(path)
					before := sent()
					require.NotContains(t, renew(path), "secret")
					require.Equal(t, 1, sent()-before, path)
				}
				require.Equal(t, 5, strings.Count(renew(""), `<td class="name">`))
				require.Regexp(t, `<button disabled title="[^"]*SYSTEM VIEWS[^"]*">Stop`, renew(page("d.b")))
				require.Regexp(t, `(?s)<button>Stop.*<button disabled[^>]*>Rebuild`, renew(page("d.a")))
				visit(t, s.Proxy, "ann", "wrong").gets(http.StatusUnauthorized, "", "Chrefresh-Renewal", "1")

				for right, gone := range map[string]string{"SELECT ON d.b %s team": "view=b", "SELECT ON system.view_refreshes %s ann": "view=one", "team %s ann": "view=a"} {
					s.Direct.Exec("REVOKE " + fmt.Sprintf(right, "FROM"))
					require.NotContains(t, renew(""), gone)
					s.Direct.Exec("GRANT "+fmt.Sprintf(right, "TO"), "ALTER USER ann DEFAULT ROLE ALL")
					require.Contains(t, renew(""), gone)
				}
			}
			t.Run("over HTTP", check)
			s.Proxy.Restart(t, "--http-listen=", "--http-upstream=")
			t.Run("over the native protocol", check)
		})
	}
}
