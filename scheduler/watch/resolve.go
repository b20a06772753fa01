// Package watch owns the two questions that the leader asks about views' sources: which tables a
// query reads, and whether those have changed. Both are answered from system tables alone.
package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

const (
	// maxTables bounds those of one view. One that reads more is blind.
	maxTables = 200
	// tablesAtOnce bounds the length of one query.
	tablesAtOnce = 2000
)

// source is a query, or a name that one reads.
type source struct {
	behind []chsql.Name
	// guesses may be tables too, or columns or functions.
	guesses       []chsql.Name
	blind, holds  bool
	exists, local bool
}

func ofQuery(sql, database string) (s source) {
	var complete bool
	if s.behind, complete = parser.Sources(sql, database); complete {
		return s
	}
	reaches, _ := parser.Reaches(sql)
	for _, r := range reaches {
		if !r.IsDatabasePattern && !r.IsTablePattern && !r.Remote {
			s.guesses = append(s.guesses, r.Name.In(database))
		}
	}
	s.blind = true
	return s
}

// ofView counts what complete_until reads too, since the rows that it holds back are due when that changes.
func ofView(d *view.Definition) source {
	s := ofQuery(d.Body.Text, cmp.Or(d.Body.Database, d.Name.Database))
	if settings := &d.Refresh.Settings; settings.HasLag() && settings.CompleteUntil != "" {
		until := ofQuery(parser.AsQuery(settings.CompleteUntil), cmp.Or(d.Body.Checks.Database, d.Name.Database))
		s.behind, s.guesses = append(s.behind, until.behind...), append(s.guesses, until.guesses...)
		s.blind = s.blind || until.blind || len(until.behind) == 0 // then it goes by the clock
	}
	return s
}

func ofTable(t upstream.Table) (s source) {
	switch t.Engine {
	case "View":
		s = ofQuery(t.Select, t.Name.Database)
	case "MaterializedView":
		head, unreadable := parser.ParseMaterializedView(t.Create)
		s.behind, s.blind = []chsql.Name{cmp.Or(head.To, upstream.InnerTable(t.Name, t.UUID))}, unreadable != nil
	default:
		s.holds, s.blind = true, !parser.Table{Engine: t.Engine}.HasParts()
		s.local = !parser.Table{Engine: t.Engine}.IsReplicated()
	}
	s.exists = true
	return s
}

// Resolve follows the views' queries through plain and materialized views. It takes one query for each level of those.
func Resolve(ctx context.Context, conn *upstream.Conn, views []*view.Definition) ([]view.Reads, error) {
	queries, known := make([]source, len(views)), map[chsql.Name]source{}
	for i, d := range views {
		if !d.IsJob() && d.Body.Text != "" {
			queries[i] = ofView(d)
		}
	}
	for level := queries; len(level) > 0; {
		unknown := map[chsql.Name]bool{}
		for _, s := range level {
			for _, name := range slices.Concat(s.behind, s.guesses) {
				if _, ok := known[name]; !ok {
					unknown[name], known[name] = true, source{}
				}
			}
		}
		tables, err := describe(ctx, conn, slices.SortedFunc(maps.Keys(unknown), chsql.Name.Compare))
		if err != nil {
			return nil, err
		}
		distributed := map[chsql.Name]string{}
		for _, t := range tables {
			if t.Engine == "Distributed" && unknown[t.Name] {
				distributed[t.Name] = t.Create
			}
		}
		watched := lookAtShards(ctx, conn, distributed)
		level = nil
		for _, t := range tables {
			if _, ok := watched[t.Name]; ok {
				known[t.Name] = source{holds: true, exists: true}
			} else if unknown[t.Name] {
				known[t.Name] = ofTable(t)
				level = append(level, known[t.Name])
			}
		}
	}
	reads := make([]view.Reads, len(views))
	for i, query := range queries {
		reads[i] = flatten(query, known, views[i].Refresh.Settings.Host != "")
	}
	return reads, nil
}

// flatten takes a view that may run elsewhere to be blind, unless the tables that it reads are replicas.
func flatten(query source, known map[chsql.Name]source, elsewhere bool) (r view.Reads) {
	holders := 0
	for pending := []source{query}; len(pending) > 0; pending = pending[1:] {
		s := pending[0]
		if r.Blind = r.Blind || s.blind || elsewhere && s.local; s.holds {
			holders++
		}
		guesses := slices.DeleteFunc(slices.Clone(s.guesses), func(name chsql.Name) bool { return !known[name].exists })
		for _, name := range slices.Concat(s.behind, guesses) {
			if len(r.Tables) == maxTables {
				r.Blind = true
			} else if !slices.Contains(r.Tables, name) {
				r.Tables, pending = append(r.Tables, name), append(pending, known[name])
			}
		}
	}
	r.Single = holders == 1 && !r.Blind
	return r
}

// describe gives those of the names that exist, and perhaps more.
func describe(ctx context.Context, conn *upstream.Conn, names []chsql.Name) (tables []upstream.Table, err error) {
	if !conn.Has(upstream.AtomicDatabases) { // its system.tables lacks most of it
		for _, name := range names {
			if t, err := conn.Table(ctx, name); err != nil {
				return nil, err
			} else if t.UUID != "" {
				tables = append(tables, t)
			}
		}
		return tables, nil
	}
	type row struct {
		Name                         chsql.Name
		UUID, Engine, Create, Select string
	}
	for some := range slices.Chunk(names, tablesAtOnce) {
		rows, err := upstream.Rows[row](ctx, conn, upstream.Quiet("SELECT database, name, toString(uuid), engine, "+
			"if(engine IN ('MaterializedView', 'Distributed'), create_table_query, ''), as_select FROM system.tables WHERE "+among("name", some)))
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			tables = append(tables, upstream.Table{Name: r.Name, UUID: r.UUID, Engine: r.Engine, Create: r.Create, Select: r.Select})
		}
	}
	return tables, nil
}

// among may let more tables through. The server narrows its search by these two lists, and not by pairs.
func among(column string, names []chsql.Name) string {
	var databases, tables []string
	for _, name := range names {
		databases, tables = append(databases, name.Database), append(tables, name.Table)
	}
	slices.Sort(databases)
	slices.Sort(tables)
	return "1" + upstream.Among("database", slices.Compact(databases)) + upstream.Among(column, slices.Compact(tables))
}
