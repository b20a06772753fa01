package versions

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// constraints makes settings read-only, beside other constraints.
func constraints(others string, readOnly ...string) string {
	for _, name := range readOnly {
		others += fmt.Sprintf("<%s><readonly/></%[1]s>", name)
	}
	return "<constraints>" + others + "</constraints>"
}

// hardened is a default profile that holds the settings which chrefresh would like to change.
func hardened() string {
	return "<async_insert>1</async_insert><max_result_rows>1000</max_result_rows><max_memory_usage>4000000000</max_memory_usage>" +
		constraints("<max_query_size><max>300000</max></max_query_size><max_partition_size_to_drop><min>1000</min></max_partition_size_to_drop>"+
			"<max_partitions_per_insert_block><min>1</min><max>500</max></max_partitions_per_insert_block><max_memory_usage><max>4000000000</max></max_memory_usage>",
			"log_queries", "log_comment", "async_insert", "max_table_size_to_drop", "insert_deduplicate", "print_pretty_type_names", "mutations_sync", "flatten_nested",
			"allow_suspicious_low_cardinality_types", "allow_suspicious_codecs", "show_table_uuid_in_table_create_query_if_not_nil", "max_result_rows")
}

func TestViewsWorkUnderAHardenedProfile(t *testing.T) { testHardened(t, tb.LTS) }

func testHardened(t *testing.T, versions ...tb.Version) {
	t.Parallel()
	for _, v := range versions {
		t.Run(string(v), func(t *testing.T) {
			c := tb.Config{Version: v, DefaultProfileXML: hardened(), ConfigXML: "<allow_feature_tier>2</allow_feature_tier>"}
			if v == "26.11" {
				c.DefaultProfileXML = strings.Replace(hardened(), "<constraints>", "<constraints><kill_throw_if_noop><readonly/></kill_throw_if_noop>", 1)
			}
			stack := start(t, c)
			for _, f := range viewFeatures() {
				t.Run(f.name, func(t *testing.T) { f.works(fresh(t, stack)) })
			}
			require.NotRegexp(t, `"level":"error"|needs the setting`, stack.Proxy.Log(t))
		})
	}
}

func TestAProfileThatCachesOrCutsResultsChangesNone(t *testing.T) {
	t.Parallel()
	for _, v := range []tb.Version{"24.8", tb.Embedded} {
		t.Run(string(v), func(t *testing.T) { refreshUnderACuttingProfile(t, v) })
	}
}

func refreshUnderACuttingProfile(t *testing.T, v tb.Version) {
	server := tb.StartServer(t, tb.Config{
		Version:     v,
		Users:       []tb.User{{Name: "cut", Profile: "cut", Grants: []string{"ALL ON *.*"}}},
		ProfilesXML: "<cut><use_query_cache>1</use_query_cache><limit>2</limit><max_result_rows>2</max_result_rows><result_overflow_mode>break</result_overflow_mode></cut>",
	})
	proxy := tb.StartProxy(t, server, "--upstream=clickhouse://cut@"+server.Addr)
	c := tb.Connect(t, proxy.Addr)
	c.Exec("CREATE DATABASE d")
	for _, name := range []string{"d.a", "d.b", "d.c"} {
		create(c, name, "SETTINGS publish_if = 'count() = 5' AS SELECT number AS x FROM numbers(5)")
	}
	proxy.Restart(t)
	c.Is("3 5", "SELECT count(), (SELECT count() FROM d.c) FROM system.view_refreshes")
}

func TestAnEssentialSettingIsNamedAtStartAndInTheError(t *testing.T) {
	s := fresh(t, start(t, tb.Config{Version: tb.LTS, DefaultProfileXML: "<max_threads>2</max_threads><allow_experimental_analyzer>0</allow_experimental_analyzer>" +
		constraints("", "max_threads", "allow_experimental_analyzer")}))
	s.Proxy.AwaitLog(t, `"warn".*needs the setting max_threads = '1'`)
	create(s.Client, "d.plain", "AS SELECT x FROM d.src")

	s.Exec(mv+"d.log"+yearly+"APPEND ENGINE = Log EMPTY AS SELECT x FROM d.src", mv+"d.timed"+yearly+"EMPTY AS SELECT refresh_time() AS at")
	require.Contains(t, s.RefreshFails("d.log"), "needs the setting max_threads = '1'")
	s.Refresh("d.timed")
}

func TestTheOldAnalyzerLendsNoRights(t *testing.T) {
	s := fresh(t, start(t, tb.Config{Version: tb.Standalone(), DefaultProfileXML: "<allow_experimental_analyzer>0</allow_experimental_analyzer>"}))
	s.Exec("CREATE TABLE d.half ORDER BY x AS SELECT x FROM d.src")
	create(s.As("ann"), "d.v", "SETTINGS publish_if = '(SELECT count() FROM d.half) = 2' AS SELECT x FROM d.half WHERE refresh_time() > 0")
	s.Is("4", "SELECT sum(x) FROM d.v")
}

// The account is made by the manual's own statements, and its profile then changes under it.
func TestTheServiceAccountOfTheManual(t *testing.T) {
	t.Parallel()
	for _, v := range []tb.Version{"24.8", tb.LTS} {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			server := tb.StartServer(t, tb.Config{Version: v})
			direct := tb.Connect(t, server.Addr)
			direct.Exec(tb.ServiceSQL(t, v)...)
			proxy := tb.StartProxy(t, server, "--upstream=clickhouse://chrefresh:password@"+server.Addr)
			s := fresh(t, &tb.Stack{Server: server, Proxy: proxy})
			s.Exec("CREATE USER ann", "GRANT ALL ON d.* TO ann", "GRANT TABLE ENGINE ON * TO ann")
			ann := s.As("ann")
			create(ann, "d.whole", "SETTINGS keep_versions = 1 AS SELECT sum(n) AS n FROM d.events")
			create(ann, "d.added", "APPEND AS SELECT n FROM d.events")
			create(ann, "d.ranged", "SETTINGS range_column = 'ts', lookback = '1 DAY' ORDER BY ts AS SELECT ts, n"+inRange)

			direct.Exec("ALTER USER chrefresh SETTINGS log_comment READONLY, max_query_size MAX 100000, log_queries READONLY")
			server.Restart(t) // so that every connection has the new profile
			ann = s.As("ann")
			for name, sum := range map[string]string{"d.whole": "55", "d.added": "110", "d.ranged": "55"} {
				ann.Refresh(name)
				ann.Is(sum, "SELECT sum(n) FROM "+name)
			}
		})
	}
}

func TestAStoreThatCannotBeUsedIsExplainedInTheServersWords(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ revoke, cause string }{
		"to open it":      {"CREATE DATABASE ON *.*", "CREATE DATABASE ON chrefresh"},
		"to begin a term": {"DROP DATABASE ON *.*", "DROP DATABASE"},
		"to write":        {"INSERT ON *.*", "INSERT"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := tb.StartServer(t, tb.Config{Version: tb.LTS})
			tb.Connect(t, server.Addr).Exec(append(tb.ServiceSQL(t, tb.LTS), "REVOKE "+c.revoke+" FROM chrefresh")...)
			proxy := tb.StartProxy(t, server, "--upstream=clickhouse://chrefresh:password@"+server.Addr)
			client := tb.Connect(t, proxy.Addr)
			proxy.AwaitLog(t, "cannot (use|write to) the store")
			err := client.Try(mv + "v" + yearly + "AS SELECT 1 AS x")
			require.ErrorContains(t, err, c.cause)
			require.NotContains(t, err.Error(), "context")
			require.Contains(t, web(t, http.MethodGet, proxy.AdminAddr+"/readyz", ""), c.cause)
			client.Is("1", "SELECT 1")
		})
	}
}
