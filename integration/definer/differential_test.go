package definer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

var profiles = map[string]string{ //nolint:gochecknoglobals // a table
	"plain":    "",
	"tokyo":    "<session_timezone>Asia/Tokyo</session_timezone><final>1</final>",
	"nulls":    "<join_use_nulls>1</join_use_nulls><aggregate_functions_null_for_empty>1</aggregate_functions_null_for_empty>",
	"filtered": "<additional_table_filters>{'d.t': 'k != 2'}</additional_table_filters>",
	"old":      "<allow_experimental_analyzer>0</allow_experimental_analyzer>",
	"halved":   "",
	"owner":    "",
}

// world has sources that change, and a view of each generated query.
type world struct {
	t      *testing.T
	random *rand.Rand
	server *tb.Server
	proxy  *tb.Proxy
	admin  *tb.Client
	widths map[string]int
	rows   int
	// personal has the users with a row policy that asks who they are.
	personal map[string]bool
}

func newWorld(t *testing.T, v tb.Version, seed uint64) *world {
	// None of the service account's own settings may reach a query.
	service := tb.ServiceUser(t, v)
	service.Profile = "service"
	c := tb.Config{Version: v, Users: []tb.User{service}, ProfilesXML: "<service><join_use_nulls>0</join_use_nulls><transform_null_in>1</transform_null_in>" +
		"<session_timezone>America/Lima</session_timezone><additional_table_filters>{'d.u': 'k != 1'}</additional_table_filters></service>"}
	filters := map[string]string{"halved": "k % 2 = 1", "owner": "owner = currentUser()"}
	for name, settings := range profiles {
		if name == "old" && tb.Embedded.Before(v) { // which has no other
			settings = ""
		}
		u := tb.User{Name: name, Profile: name, Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *", "CREATE TEMPORARY TABLE ON *.*"}}
		if filters[name] != "" {
			u.XML = "<databases><d><t><filter>" + filters[name] + "</filter></t></d></databases>"
		}
		if name == "tokyo" || name == "halved" {
			u.XML += "<default_database>system</default_database>"
		}
		c.Users, c.ProfilesXML = append(c.Users, u), c.ProfilesXML+"<"+name+">"+settings+"</"+name+">"
	}
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), server: tb.StartServer(t, c), widths: map[string]int{}, personal: map[string]bool{"owner": true}}
	w.proxy, w.admin = tb.StartProxy(t, w.server, tb.Upstream(w.server.Addr)), tb.Connect(t, w.server.Addr)
	w.admin.Exec("CREATE DATABASE d",
		"CREATE TABLE d.t (k UInt8, owner String, ts DateTime, x UInt8, z Decimal(10, 1), s Enum8('a' = 1)) ENGINE = ReplacingMergeTree ORDER BY k", "SYSTEM STOP MERGES d.t",
		"CREATE TABLE d.u ENGINE = MergeTree ORDER BY k AS SELECT toUInt8(number) AS k, nullIf(number, 2) AS y FROM numbers(3)",
		"CREATE TABLE system.t AS d.t", "CREATE TABLE default.t AS d.t", "CREATE VIEW d.above AS SELECT * FROM d.t WHERE k > {m:UInt8}")
	if v.IsStandalone() {
		w.admin.Exec("CREATE USER changing", "GRANT ALL ON d.* TO changing", "GRANT TABLE ENGINE ON * TO changing", "GRANT CREATE TEMPORARY TABLE ON *.* TO changing")
	}
	return w
}

func pick[T any](w *world, among ...T) T { return among[w.random.IntN(len(among))] }

func (w *world) user() string {
	if w.server.Version.IsStandalone() && w.random.IntN(3) == 0 {
		return "changing"
	}
	return pick(w, "plain", "tokyo", "nulls", "filtered", "halved", "owner", "old")
}

func (w *world) query() string {
	from := pick(w, "t", "d.t", "merge('^t$')", "above(m = 1)", "(SELECT * FROM t WHERE k IN (SELECT k FROM u))")
	query := strings.ReplaceAll(pick(w,
		"SELECT k, x, z, s FROM %", "SELECT k, x + 1 AS x FROM %", "SELECT toDate(ts) AS day, count() AS n, max(x) AS x FROM % GROUP BY day", "SELECT toString(ts) AS at, x * 2, z + 1 FROM %",
		"SELECT a.k AS k, x, u.k AS other, y FROM % AS a LEFT JOIN u ON a.k = u.k", "SELECT max(z) AS z, currentDatabase() AS db, currentUser() AS who FROM % WHERE k > 3",
		"SELECT k, y IN (1, NULL) AS found, (SELECT max(x) FROM %) AS top FROM u", "SELECT k, [ifNull(x, 0)] AS xs, map('z', z) AS zs FROM %",
		"SELECT k, x FROM % UNION ALL SELECT k, 0 FROM u", "SELECT k, max(x) AS x FROM % GROUP BY k WITH ROLLUP",
	), "%", from)
	return query + pick(w, "", "", " SETTINGS session_timezone = 'Pacific/Auckland'", " SETTINGS join_use_nulls = true, group_by_use_nulls = 1",
		" SETTINGS final = 1, workload = 'automation'", " SETTINGS final = 0, join_use_nulls = 0", " SETTINGS transform_null_in = 1, max_threads = 0")
}

func (w *world) change() {
	types := map[string][]string{
		"x": {"UInt8", "UInt64", "Nullable(UInt64)"}, "z": {"Decimal(10, 1)", "Decimal(10, 3)"}, "s": {"Enum8('a' = 1)", "Enum8('a' = 1, 'b' = 2)", "String"},
	}
	if column := pick(w, "x", "z", "s"); w.widths[column]+1 < len(types[column]) {
		w.widths[column]++
		w.admin.Exec("SYSTEM START MERGES d.t", "ALTER TABLE d.t MODIFY COLUMN "+column+" "+types[column][w.widths[column]], "SYSTEM STOP MERGES d.t")
	}
	for range 3 {
		w.rows++
		w.admin.Exec(fmt.Sprintf("INSERT INTO d.t SELECT %d, '%s', toDateTime(%d), %s, %d.234, '%s'", w.random.IntN(6), w.user(), 1700000000+w.rows*20000,
			pick(w, []string{"7", "1000", "NULL"}[:w.widths["x"]+1]...), w.rows, pick(w, []string{"a", "b", "c"}[:w.widths["s"]+1]...)))
	}
	if w.server.Version.IsStandalone() {
		filter := pick(w, "1", "k < 4", "owner = currentUser()", "k IN (SELECT k FROM d.u)")
		w.personal["changing"] = filter == "owner = currentUser()"
		w.admin.Exec("CREATE ROW POLICY OR REPLACE p ON d.t USING "+filter+" TO changing",
			"ALTER USER changing DEFAULT DATABASE "+pick(w, "NONE", "default"), "ALTER USER changing SETTINGS "+pick(w, "NONE", "join_use_nulls = 1", "session_timezone = 'Europe/Oslo', final = 1", "additional_result_filter = 'rand() >= 0'"))
	}
}

func (w *world) as(addr, user string) *tb.Client {
	return tb.ConnectAs(w.t, addr, clickhouse.Auth{Username: user, Database: "d"})
}

func sorted(text string) []string { return slices.Sorted(strings.SplitSeq(text, "\n")) }

// compare reports whether there were rows to compare.
func (w *world) compare(name, user, query string) bool {
	direct := w.as(w.server.Addr, user)
	defer direct.Conn.Close()
	want, refused := direct.TryText(query)
	proxied := tb.Connect(w.t, w.proxy.Addr)
	defer proxied.Conn.Close()
	proxied.Exec("SYSTEM REFRESH VIEW " + name)
	switch failure := proxied.Try("SYSTEM WAIT VIEW " + name); {
	case refused != nil:
		require.Error(w.t, failure, "%s: %s: %v", user, query, refused)
	case w.personal[user]:
		require.ErrorContains(w.t, failure, "uses currentUser()", "%s: %s", user, query)
	default:
		require.NoError(w.t, failure, "%s: %s", user, query)
		require.Equal(w.t, sorted(want), sorted(w.admin.Text("SELECT * FROM "+name)), "%s: %s", user, query)
		return true
	}
	return false
}

func testDifferential(t *testing.T, v tb.Version, seed uint64, views, rounds int) {
	t.Parallel()
	w := newWorld(t, v, seed)
	type made struct{ name, user, query string }
	var all []made
	for tries := 0; len(all) < views; tries++ {
		m := made{fmt.Sprintf("d.v%d", len(all)), w.user(), w.query()}
		if _, refused := w.as(w.server.Addr, m.user).TryText(m.query); refused != nil {
			require.Less(t, tries, 2*views, "%v", refused)
			continue
		}
		w.as(w.proxy.Addr, m.user).Exec(mv + m.name + yearly + "SETTINGS max_retries = 0 EMPTY AS " + m.query)
		all = append(all, m)
	}
	compared := 0
	for range rounds {
		w.change()
		for _, m := range all {
			if w.compare(m.name, m.user, m.query) {
				compared++
			}
		}
	}
	require.Greater(t, compared, views*rounds/2)
}

func TestAViewEqualsItsDefinersQuery(t *testing.T) { testDifferential(t, tb.Standalone(), 1, 8, 4) }
