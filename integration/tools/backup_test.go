package tools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// saved is a table in a backup by Altinity's clickhouse-backup, whose statements and copies these tests repeat.
type saved struct{ name, engine, path, create, parts string }

// site is a connection, and the folder to which its server's paths are relative.
type site struct {
	*tb.Client
	dir string
}

func listTables(t *testing.T, c site, databases string) (tables []saved) {
	c.Is("1 1", "SELECT countIf(name='data_paths'), countIf(name='uuid') FROM system.columns WHERE database='system' AND table='tables'")
	rows, err := c.Conn.Query(t.Context(), "SELECT database, name, engine, data_paths, uuid, create_table_query, coalesce(total_bytes, 0) AS total_bytes FROM system.tables "+
		"WHERE is_temporary = 0 AND match(concat(database,'.',name),'^"+databases+"\\..*$') ORDER BY total_bytes DESC SETTINGS show_table_uuid_in_table_create_query_if_not_nil=1")
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var s saved
		var database, id string
		var paths []string
		require.NoError(t, rows.Scan(&database, &s.name, &s.engine, &paths, &id, &s.create, new(uint64)))
		if s.name = "`" + database + "`.`" + s.name + "`"; len(paths) > 0 {
			s.path = filepath.Join(c.dir, paths[0])
		}
		tables = append(tables, s)
	}
	require.NoError(t, rows.Err())
	return tables
}

func backUp(t *testing.T, c site, databases string) []saved {
	tables := listTables(t, c, databases)
	for i, s := range tables {
		if strings.HasSuffix(s.engine, "MergeTree") {
			c.Exec("ALTER TABLE " + s.name + " FREEZE WITH NAME 'backup'")
			root, rest, _ := strings.Cut(s.path, "/store/")
			tables[i].parts = filepath.Join(root, "shadow", "backup", "store", rest)
		}
	}
	return tables
}

func restoreRows(t *testing.T, c site, databases string, tables []saved) {
	paths := map[string]string{}
	for _, now := range listTables(t, c, databases) {
		paths[now.name] = now.path
	}
	for _, s := range tables {
		if s.parts == "" {
			continue
		}
		parts, err := filepath.Glob(filepath.Join(s.parts, "*_*_*_*"))
		require.NoError(t, err)
		for _, part := range parts {
			require.NoError(t, os.CopyFS(filepath.Join(paths[s.name], "detached", filepath.Base(part)), os.DirFS(part)))
		}
		for _, part := range parts {
			c.Exec("ALTER TABLE " + s.name + " ATTACH PART '" + filepath.Base(part) + "'")
		}
	}
}

func restore(t *testing.T, c site, databases string, tables []saved) {
	for _, s := range tables {
		c.Exec("DROP TABLE IF EXISTS " + s.name + " NO DELAY")
	}
	for _, views := range []bool{false, true} {
		for _, s := range tables {
			if strings.HasPrefix(s.create, mv) == views {
				c.Exec(strings.Replace(strings.Replace(s.create, mv, "ATTACH MATERIALIZED VIEW ", 1), " DEFINER", " EMPTY DEFINER", 1))
			}
		}
	}
	restoreRows(t, c, databases, tables)
}

const states = "SELECT view, uuid, status, watermark FROM system.view_refreshes ORDER BY view"

func TestABackupToolThroughTheProxy(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.Standalone()})
	const inRange = " FROM d.events WHERE ts >= refresh_from() AND ts < refresh_to()"
	s.Exec("CREATE TABLE d.events ORDER BY ts AS SELECT toDateTime('2024-01-01 12:00:00') + number * 86400 AS ts FROM numbers(10)", "CREATE TABLE d.t (ts DateTime) ORDER BY ts")
	views := map[string]string{
		"d.whole": "ORDER BY ts AS SELECT ts FROM d.events", "d.copy": "APPEND TO d.t AS SELECT ts" + inRange,
		"d.days": "SETTINGS range_column = 'day' ORDER BY day AS SELECT toDate(ts) AS day" + inRange,
	}
	for name, rest := range views {
		s.Exec(mv+name+rarely+rest, "SYSTEM WAIT VIEW "+name)
	}
	s.Exec("TRUNCATE TABLE d.events") // the views have the only copy
	before, all := s.Text(states), "(d|chrefresh.*)"
	tool := site{s.Client, s.Server.Dir()}
	restore(t, tool, all, backUp(t, tool, all))
	s.Await(before, states)
	s.Exec("INSERT INTO d.events SELECT now()")
	s.Await("1", "SELECT now() > max(ts) FROM d.events")
	for name, want := range map[string]string{"d.whole": "1", "d.copy": "11", "d.days": "11"} {
		s.Is("10", "SELECT count() FROM "+name)
		s.Refresh(name)
		s.Is(want, "SELECT count() FROM "+name)
	}
}

func TestAStoreThatIsRestoredUnderALeader(t *testing.T) {
	from := tb.Start(t, tb.Config{Version: tb.Standalone()})
	for range 2 { // its terms are ahead of the other's
		from.Proxy.Restart(t)
		tb.Connect(t, from.Proxy.Addr).Exec("SYSTEM START VIEWS")
	}
	tb.Connect(t, from.Proxy.Addr).Exec(mv+"d.v"+rarely+"ORDER BY x AS SELECT x FROM d.src", "SYSTEM WAIT VIEW d.v")
	from.Proxy.Stop()

	server := tb.StartServer(t, tb.Config{Version: tb.Standalone()})
	proxy, direct, source := tb.StartProxy(t, server), site{tb.Connect(t, server.Addr), server.Dir()}, site{from.Direct, from.Server.Dir()}
	c := tb.Connect(t, proxy.Addr)
	c.Exec("CREATE DATABASE d", "SYSTEM START VIEWS")
	restore(t, direct, "d", backUp(t, source, "d"))
	restoreRows(t, direct, "chrefresh", backUp(t, source, "chrefresh"))
	c.Await("Scheduled", tb.State("d.v", "status"))
	c.Exec("INSERT INTO d.src SELECT 4")
	c.Refresh("d.v")
	c.Is("4", "SELECT count() FROM d.v")
	c.Exec("SYSTEM STOP VIEW d.v")
	proxy.Restart(t)
	c.Await("Disabled", tb.State("d.v", "status"))
}

func TestADumpReplaysIntoTheSameViews(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE TABLE d.t (x UInt64) ORDER BY x", mv+"d.v"+rarely+"SETTINGS priority = 2 TO d.t AS SELECT x FROM d.src",
		mv+"d.`w (1)`"+rarely+"DEPENDS ON d.v APPEND ORDER BY x AS (SELECT x FROM d.v) COMMENT ' COMMENT ''a'''", "ALTER TABLE d.`w (1)` ADD COLUMN y String COMMENT 'added'")
	const dump = "SELECT create_table_query FROM (SELECT * FROM system.tables) WHERE database = 'd' ORDER BY name"
	for _, settings := range []string{"", " SETTINGS show_table_uuid_in_table_create_query_if_not_nil = 1"} {
		s.Exec("SYSTEM WAIT VIEW d.v")
		before := s.Text(dump + settings)
		require.Contains(t, before, "`y` String COMMENT 'added'")
		s.Exec("DROP DATABASE d SYNC", "CREATE DATABASE d")
		s.Exec(strings.Split(before, "\n")...)
		require.Equal(t, strings.Split(before, "\n")[2:], strings.Split(s.Text(dump+settings), "\n")[2:]) // d.t has a new uuid after each refresh
		s.Exec("INSERT INTO d.src SELECT 7")
		s.Refresh("d.v")
		s.Is("7", "SELECT x FROM d.t")
	}
}
