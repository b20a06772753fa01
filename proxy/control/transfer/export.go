package transfer

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/control/systables"
)

var createHead = regexp.MustCompile(`^CREATE (TABLE|VIEW|MATERIALIZED VIEW|DICTIONARY) `)

// export collects statements, each after those that it needs.
type export struct {
	r          *request.Request
	seen       map[chsql.Name]bool // a database is a name without a table
	statements []string
	current    string // the database that the statements have chosen
}

// Chosen are the catalog's views and jobs that have one of the names, or are in a database among
// them, in order. Without any names they are all.
func Chosen(r *request.Request, names []chsql.Name) ([]view.Record, error) {
	records, met := r.Catalog.All(), map[chsql.Name]bool{}
	records = slices.DeleteFunc(records, func(record view.Record) bool {
		name, database := record.Definition.Name, chsql.Name{Table: record.Definition.Name.Database}
		met[name], met[database] = true, true
		return len(names) > 0 && !slices.Contains(names, name) && !slices.Contains(names, database)
	})
	if i := slices.IndexFunc(names, func(name chsql.Name) bool { return !met[name] }); i >= 0 {
		return nil, fmt.Errorf("%s is no view or job, and no database that has one", names[i])
	}
	slices.SortFunc(records, func(a, b view.Record) int { return a.Definition.Name.Compare(b.Definition.Name) })
	return records, nil
}

// Export gives the statements that make views and jobs, with all that those are known to read and
// write. Where their tables are there already, they go on from those rows.
func Export(ctx context.Context, r *request.Request, records []view.Record) ([]string, error) {
	e := &export{r: r, seen: map[chsql.Name]bool{}, current: "default"}
	err := e.all(ctx, view.Names(records))
	return e.statements, err
}

// File gives the statements of one view or job alone, as apply takes them.
func File(ctx context.Context, r *request.Request, record view.Record) (statements []string, err error) {
	d, shape := record.Definition, ""
	if database := databaseOf(d); database != "" {
		statements = append(statements, "USE "+chsql.ShortIdentifier(database))
	}
	if !d.IsJob() {
		if shape, err = systables.Shape(ctx, r, record); err != nil {
			return nil, err
		}
	}
	definition, err := systables.Formatted(ctx, r, d, shape)
	if err != nil {
		return nil, err
	}
	state, err := stateOf(ctx, r, record)
	return append(append(statements, definition), state...), err
}

// databaseOf is the one in which a definition must be sent, or "".
func databaseOf(d *view.Definition) string {
	if d.IsJob() {
		return d.Body.Job.Database
	}
	return d.Body.Database
}

// stateOf gives the statements that bring a new view to where this one is.
func stateOf(ctx context.Context, r *request.Request, record view.Record) (statements []string, err error) {
	d, state := record.Definition, record.Saved()
	if state.Stopped {
		statements = append(statements, "SYSTEM STOP VIEW "+d.Name.String())
	}
	if state.Watermark.IsZero() {
		return statements, nil
	}
	arguments := chsql.List([]string{d.Name.String(), state.Watermark.UTC().Format(time.DateTime + "Z07:00")}, chsql.Literal)
	if !d.IsJob() {
		target, err := r.Conn.Table(ctx, d.Target())
		if err != nil {
			return nil, err
		}
		tally, err := r.Conn.Tally(ctx, target)
		if err != nil || tally.Rows < 0 && !d.Body.Incremental {
			return statements, err
		} else if tally.Rows >= 0 {
			arguments += fmt.Sprint(", ", tally.Rows)
		}
	}
	return append(statements, "SELECT chrefresh_set_watermark("+arguments+")"), nil
}

func (e *export) all(ctx context.Context, names []chsql.Name) error {
	for _, name := range names {
		if e.seen[name] {
			continue
		}
		e.seen[name] = true
		add := e.table
		if _, ours := e.r.Catalog.Named(name); ours {
			add = e.view
		}
		if err := add(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (e *export) add(database string, statements ...string) {
	if whole := (chsql.Name{Database: database}); !e.seen[whole] {
		e.seen[whole] = true
		e.statements = append(e.statements, "CREATE DATABASE IF NOT EXISTS "+chsql.ShortIdentifier(database))
	}
	e.statements = append(e.statements, statements...)
}

func (e *export) table(ctx context.Context, name chsql.Name) error {
	if name.Database == "system" || strings.EqualFold(name.Database, "information_schema") {
		return nil
	}
	t, err := e.r.Conn.Table(ctx, name)
	if err != nil || t.UUID == "" {
		return err
	}
	sources, _ := parser.Sources(t.Select, name.Database)
	if err := e.all(ctx, sources); err != nil {
		return err
	}
	e.add(name.Database, createHead.ReplaceAllString(t.Create, "${0}IF NOT EXISTS "))
	return nil
}

func (e *export) view(ctx context.Context, name chsql.Name) error {
	record, _ := e.r.Catalog.Named(name)
	d := record.Definition
	needs := slices.Concat(d.Refresh.DependsOn, d.Body.Sources, []chsql.Name{d.Target()})
	for _, check := range []string{d.Refresh.Settings.PublishIf, d.Refresh.Settings.CompleteUntil, d.Refresh.Settings.RunIf} {
		sources, _ := parser.Sources("SELECT ("+cmp.Or(check, "1")+"\n)", name.Database)
		needs = append(needs, sources...)
	}
	if err := e.all(ctx, needs); err != nil {
		return err
	}
	if database := databaseOf(d); database != "" && database != e.current {
		e.add(database, "USE "+chsql.ShortIdentifier(database))
		e.current = database
	}
	state, err := stateOf(ctx, e.r, record)
	if err != nil {
		return err
	}
	if d.IsJob() {
		e.add(name.Database, append([]string{d.ScheduleStatement()}, state...)...)
		return nil
	}
	shape, err := systables.Shape(ctx, e.r, record)
	if err != nil {
		return err
	}
	// The client that runs it may be older than the server, and not know OR REPLACE.
	statement := parser.Replacing(systables.CreateStatement(d, d.Refresh.String(), systables.Declared(d, shape), false), len(state) > 0)
	e.add(name.Database, append([]string{"SELECT chrefresh(" + chsql.Literal(statement) + ")"}, state...)...)
	return nil
}
