package parser

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// reads maps a statement to its rewriting. % stands for system.view_refreshes.
func reads() map[string]string {
	table := map[string]string{
		"SELECT * FROM % -- %":                           "SELECT * FROM (R) AS view_refreshes -- %",
		"select 1 from `system` . \"view_refreshes\"r;":  "select 1 from (R) r;",
		"SELECT 1 FROM % AS r WHERE %.view = '%'":        "SELECT 1 FROM (R) AS r WHERE r.view = '%'",
		"SELECT %.view, %.* FROM %\nFORMAT JSON":         "SELECT view_refreshes.view, view_refreshes.* FROM (R) AS view_refreshes\nFORMAT JSON",
		"SELECT 1 FROM t LEFT JOIN % USING x, % b":       "SELECT 1 FROM t LEFT JOIN (R) AS view_refreshes USING x, (R) b",
		"SELECT 1 IN %, 2 NOT IN (%)":                    "SELECT 1 IN (R), 2 NOT IN ((R))",
		"DESC TABLE %":                                   "DESC TABLE (R)",
		"DESCRIBE (SELECT 1 FROM %)":                     "DESCRIBE (SELECT 1 FROM (R) AS view_refreshes)",
		"(WITH a AS (FROM % SELECT 1) SELECT 1 FROM a)":  "(WITH a AS (FROM (R) AS view_refreshes SELECT 1) SELECT 1 FROM a)",
		"EXPLAIN PLAN header = 1 SELECT a, FROM % r":     "EXPLAIN PLAN header = 1 SELECT a, FROM (R) r",
		"SELECT t.distinct FROM % r":                     "SELECT t.distinct FROM (R) r",
		"SELECT 1 AS on FROM % r":                        "SELECT 1 AS on FROM (R) r",
		"INSERT INTO t SELECT format x FROM % r":         "INSERT INTO t SELECT format x FROM (R) r",
		"CREATE TABLE t ENGINE = Log AS SELECT 1 FROM %": "CREATE TABLE t ENGINE = Log AS SELECT 1 FROM (R) AS view_refreshes",

		"SELECT {n:Int8} FROM {sys:Identifier}.{vr:Identifier} r":        "SELECT {n:Int8} FROM (R) r",
		"SELECT as_select FROM system.tables t, system.view_refresh_log": "SELECT as_select FROM (T) t, (L) AS view_refresh_log",
		"SELECT name FROM system.tables, % r":                            "SELECT name FROM system.tables, (R) r",
		"SELECT %.x FROM % a UNION ALL SELECT %.x FROM % b":              "SELECT a.x FROM (R) a UNION ALL SELECT b.x FROM (R) b",
		"INSERT INTO t WITH 1 AS values SELECT format x FROM % r":        "INSERT INTO t WITH 1 AS values SELECT format x FROM (R) r",
		"SELECT tables.as_select FROM system.tables t":                   "SELECT t.as_select FROM (T) t",
		"SELECT tables.as_select FROM system.tables t, u AS tables":      "SELECT tables.as_select FROM (T) t, u AS tables",
		"SELECT 1 FROM view_refreshes":                                   "SELECT 1 FROM (bare) AS view_refreshes",
		"WITH view_refreshes AS (SELECT 1 FROM view_refreshes v) SELECT 1 FROM view_refreshes": "WITH view_refreshes AS " +
			"(SELECT 1 FROM (bare) v) SELECT 1 FROM view_refreshes",
		"INSERT INTO t SELECT * FROM input('s String') WHERE s IN % FORMAT TSV\nSELECT 1 FROM % r\n": "INSERT INTO t SELECT * " +
			"FROM input('s String') WHERE s IN (R) FORMAT TSV\nSELECT 1 FROM % r\n",
	}
	expanded := map[string]string{}
	for sql, want := range table {
		expanded[expand(sql)] = expand(want)
	}
	return expanded
}

func expand(sql string) string { return strings.ReplaceAll(sql, "%", "system.view_refreshes") }

func TestRewrite(t *testing.T) {
	for sql, want := range reads() {
		read := mustParse[*Read](t, sql)
		assert.Equal(t, want, read.Rewrite(standIns(read, map[string]string{"system.view_refreshes": "(R)", "system.view_refresh_log": "(L)", "system.tables": "(T)", "view_refreshes": "(bare)"})))
		assert.Equal(t, sql, read.Rewrite(nil))
	}
}

func standIns(read *Read, byName map[string]string) map[Place]string {
	texts := map[Place]string{}
	for _, place := range read.Places() {
		texts[place] = byName[place.Name.String()]
	}
	return texts
}

func TestPlacesOfARead(t *testing.T) {
	ours, tables := name("system", "view_refreshes"), name("system", "tables")
	through := func(before, after string) []Place {
		return []Place{{Name: ours, Before: before + " ", After: after}}
	}
	stored, fixed := []Place{{Name: ours, Stored: true}}, []Place{{Name: ours, Fixed: true}}
	storedFixed := []Place{{Name: ours, Stored: true, Fixed: true}}
	for sql, want := range map[string][]Place{
		"SELECT `create_table_query` FROM tables, %, % b, other.tables, system.databases": {{Name: name("", "tables")}, {Name: ours}},

		"SELECT 1 FROM remote('h', %, 'u', 'p')":                                   through("remote('h',", ", 'u', 'p')"),
		"SELECT 1 FROM cluster(c, 'system', view_refreshes)":                       through("cluster(c,", ")"),
		"SELECT 1 FROM cluster(c, '%')":                                            through("cluster(c,", ")"),
		"SELECT 1 FROM clusterAllReplicas(c, view(SELECT 1 FROM %))":               through("clusterAllReplicas(c,", ")"),
		"SELECT 1 FROM cluster(c, merge(system, '^view_refreshes$'))":              through("cluster(c,", ")"),
		"SELECT 1 FROM merge(system, 'view_refreshes')":                            {{Name: ours}},
		"SELECT 1 FROM merge('system', '^view_')":                                  fixed,
		"SELECT 1 FROM merge(REGEXP('^system$'), 'view_refreshes')":                fixed,
		"SELECT 1 FROM remote(far, database = 'system', table = 'view_refreshes')": fixed,
		"SELECT 1 PARALLEL WITH CREATE VIEW v AS SELECT 1 FROM %":                  fixed,

		"CREATE VIEW v AS SELECT * FROM %, system.tables":                                        stored,
		mv + "TO t AS SELECT 1 FROM %":                                                           stored,
		"CREATE TABLE t AS % ENGINE = Distributed(c, system, view_refreshes)":                    fixed,
		"CREATE TABLE t (x Int8) ENGINE Merge(system, '^view')":                                  fixed,
		"CREATE DICTIONARY d (x Int8) PRIMARY KEY x SOURCE(CLICKHOUSE(QUERY 'SELECT 1 FROM %'))": storedFixed,

		"SELECT * FROM system.tables":                                      {{Name: tables}},
		"SELECT t.* FROM `system`.`tables` t":                              {{Name: tables}},
		"SELECT COLUMNS('query') FROM system.tables":                       {{Name: tables}},
		"SELECT name FROM system.tables WHERE engine = 'MaterializedView'": {{Name: tables}},
		"SHOW FULL TABLES IN system NOT LIKE 'a' LIMIT 1 FORMAT TSV":       {{Name: tables}},
		"SELECT name FROM system.columns WHERE database = 'system'":        {{Name: name("system", "columns")}},
		"SELECT table_name FROM INFORMATION_SCHEMA.VIEWS":                  {{Name: name("INFORMATION_SCHEMA", "VIEWS")}},
	} {
		assert.Equal(t, want, mustParse[*Read](t, expand(sql)).Places(), sql)
	}
}

func TestWhatIsNoRead(t *testing.T) {
	for _, sql := range []string{
		"SELECT '%' /* FROM % */", "SELECT * FROM other.view_refreshes", "SELECT name FROM system.tables",
		"SELECT 'as_select' FROM system.tables", "SELECT view_refreshes, a, view_refreshes FROM t ORDER BY a, view_refreshes",
		"SELECT 1 FROM t ARRAY JOIN view_refreshes, view_refresh_log", "SELECT extract(DAY FROM view_refreshes) FROM t",
		"SELECT a IS DISTINCT FROM view_refreshes FROM t", "SELECT 1 FROM System.View_Refreshes",
		"SELECT 1 FROM merge(system, '^query_log')", "WITH view_refreshes AS (SELECT 1) SELECT * FROM view_refreshes",
		"EXPLAIN CREATE VIEW v AS SELECT 1 FROM %", "CREATE VIEW v AS SELECT * FROM system.tables", "SHOW TABLES FROM systems",
		"SELECT count(*), sum(total_rows * 2) FROM system.tables WHERE database NOT IN ('system')", "SELECT * FROM d.views, d.tables",
		"CREATE TABLE t AS %", "CREATE TABLE t (x Int8 DEFAULT (SELECT 1 FROM %))", "GRANT SELECT ON % TO u",
		"INSERT INTO t FORMAT TSV SELECT 1 FROM %",
		"INSERT INTO t (select) FORMAT TSV SELECT 1 FROM %", "INSERT INTO format VALUES ((SELECT 1 FROM %))",
		"WITH 1 AS a INSERT INTO t SELECT * FROM input('s String') FORMAT TSV SELECT 1 FROM %",
		"INSERT INTO in VALUES ((SELECT 1 FROM %))", "INSERT INTO FUNCTION file((SELECT 'f')) FORMAT TSV SELECT 1 FROM %",
		"SELECT from, view_refreshes FROM t",
		"EXPLAIN AST INSERT INTO t FORMAT TSV SELECT 1 FROM %",
	} {
		statement, err := Parse(expand(sql), nil)
		assert.NoError(t, err, sql)
		assert.True(t, statement == nil, sql)
	}
}
