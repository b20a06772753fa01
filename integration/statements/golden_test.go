package statements

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

var update = flag.Bool("update", false, "write the golden files") //nolint:gochecknoglobals // a flag

// way is a view, and the statement whose work is recorded. Without one, that is its second refresh.
type way struct {
	name, view, statement string
	setup                 []string
	// needsDefiners is for what 18.16 cannot do, and replicates for what is tried on replicas too.
	needsDefiners, replicates bool
}

func ways() []way {
	const (
		rows    = " AS SELECT ts, day FROM d.events"
		inRange = rows + " WHERE ts >= refresh_from() AND ts < refresh_to()"
		ranged  = "SETTINGS lookback = '1 DAY', range_column = "
		target  = "CREATE TABLE d.t CLUSTER (ts DateTime, day Date) STORAGE PARTITION BY day ORDER BY ts"
	)
	return []way{
		{name: "replace", view: "STORAGE ORDER BY ts" + rows, replicates: true},
		{name: "replace, TO", setup: []string{target}, view: "TO d.t" + rows, replicates: true},
		{name: "replace, with checks", view: "SETTINGS publish_if = 'count() > (SELECT 0)' STORAGE ORDER BY ts" + rows},
		{name: "replace, with new columns", view: "STORAGE ORDER BY ts" + rows, statement: "ALTER TABLE d.v MODIFY QUERY SELECT ts FROM d.events"},
		{name: "append", view: "APPEND STORAGE PARTITION BY day ORDER BY ts" + rows, replicates: true},
		{name: "append, TO a Log", setup: []string{"CREATE TABLE d.t (ts DateTime, day Date) ENGINE = Log"}, view: "APPEND TO d.t" + rows},
		{name: "range, beside other rows", view: ranged + "'ts' STORAGE ORDER BY ts" + inRange, replicates: true},
		{name: "range, of whole days", view: ranged + "'day' STORAGE PARTITION BY day ORDER BY ts" + inRange},
		{name: "range, keeping a version", view: ranged + "'ts', keep_versions = 1 STORAGE ORDER BY ts" + inRange, needsDefiners: true},
		{name: "upsert", view: "SETTINGS lookback = '1 DAY', unique_key = 'ts', delete_if = 'toYear(day) < 2000' STORAGE ORDER BY ts" + inRange, replicates: true},
		{name: "rollback", view: "SETTINGS keep_versions = 1 STORAGE ORDER BY ts" + rows, statement: "SELECT chrefresh_rollback('d.v')", needsDefiners: true},
		{name: "job", setup: []string{"SELECT chrefresh_schedule('d.v', 'EVERY 100 YEAR', 'ALTER TABLE d.events DELETE WHERE ts > refresh_time()')"}},
	}
}

func TestEachWayToPublishSendsItsGoldenSQL(t *testing.T) {
	t.Parallel()
	for _, v := range []tb.Version{tb.Embedded, "24.8", tb.Old} {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			config := tb.Config{Version: v, Users: []tb.User{{Name: "ann", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *"}}}}
			compare(t, string(v), tb.StartServer(t, config))
		})
	}
	t.Run("replicas", func(t *testing.T) {
		t.Parallel()
		r := tb.StartReplicas(t, tb.LTS, nil)
		compare(t, string(tb.LTS)+"-replicas", r.A, r.B)
	})
}

func compare(t *testing.T, name string, servers ...*tb.Server) {
	var r recorder
	var addrs []string
	for _, server := range servers {
		addrs = append(addrs, r.before(t, server))
	}
	replicas, old := len(servers) > 1, servers[0].Version == tb.Old
	proxy := tb.StartProxy(t, servers[0], "--upstream=clickhouse://default@"+strings.Join(addrs, ","), "--http-listen=", "--http-upstream=")
	stack := tb.Stack{Client: tb.Connect(t, proxy.Addr), Proxy: proxy}

	var got strings.Builder
	for i, w := range ways() {
		if replicas && !w.replicates || old && w.needsDefiners {
			continue
		}
		c, words := stack.Client, strings.NewReplacer(" CLUSTER", "", "STORAGE", "ENGINE = MergeTree")
		if replicas {
			words = strings.NewReplacer(" CLUSTER", " ON CLUSTER replicas", "STORAGE", fmt.Sprintf("ENGINE = ReplicatedMergeTree('/t%d', '{replica}')", i))
		} else if !old && w.view != "" { // who is not trusted
			c = stack.As("ann")
		}
		stack.Exec(words.Replace("DROP DATABASE IF EXISTS d CLUSTER"), words.Replace("CREATE DATABASE d CLUSTER"),
			"CREATE TABLE d.events (ts DateTime, day Date) ENGINE = MergeTree ORDER BY ts",
			"INSERT INTO d.events SELECT now() - 60 - number * 864000 AS ts, toDate(ts) FROM numbers(2)")
		if w.view != "" {
			w.setup = append(w.setup, "CREATE MATERIALIZED VIEW d.v CLUSTER REFRESH EVERY 100 YEAR "+w.view)
		}
		for _, sql := range w.setup {
			c.Exec(words.Replace(sql))
		}
		c.Exec("SYSTEM WAIT VIEW d.v")
		fmt.Fprintf(&got, "=== %s\n%s\n\n", w.name, record(c, &r, w.statement))
	}

	path := filepath.Join("testdata", name+".sql")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got.String()), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, inOneOrder(string(want)), inOneOrder(got.String()))
}

var (
	statement = regexp.MustCompile(`(?m)^(===|[A-Z]{4,}) `)
	// milestone is a statement beside which an attempt sends no other.
	milestone = regexp.MustCompile("^(===|EXCHANGE|RENAME|SYSTEM)|^CREATE TABLE \\S+_stage…` |(REPLACE|MOVE) PARTITION|MODIFY COMMENT|" +
		`system\.(mutations|asynchronous_inserts)|ATTACH PARTITION.*_(stage|others)…` + "`(\n|$)")
)

// inOneOrder sorts the statements between two milestones, since some of them run together.
func inOneOrder(text string) string {
	statements, from := strings.Split(statement.ReplaceAllString(text, "\x00$0"), "\x00"), 0
	for i := range statements {
		if statements[i] = strings.TrimSpace(statements[i]); milestone.MatchString(statements[i]) {
			slices.Sort(statements[from:i])
			from = i + 1
		}
	}
	slices.Sort(statements[from:])
	return strings.Join(statements, "\n")
}

func record(c *tb.Client, r *recorder, statement string) string {
	if strings.Contains(statement, "rollback") {
		c.Refresh("d.v")
		r.take()
		c.Exec(statement)
		return r.take()
	}
	if statement != "" {
		c.Exec(statement)
	}
	r.take()
	c.Refresh("d.v")
	return r.take()
}
