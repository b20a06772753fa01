package transfer

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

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

// Export gives the statements that make the catalog's views and jobs on an empty
// server, with the tables that the views are known to read and write.
func Export(ctx context.Context, r *request.Request) ([]string, error) {
	e := &export{r: r, seen: map[chsql.Name]bool{}, current: "default"}
	records := r.Catalog.All()
	slices.SortFunc(records, func(a, b view.Record) int { return a.Definition.Name.Compare(b.Definition.Name) })
	err := e.all(ctx, view.Names(records))
	return e.statements, err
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
	halt := record.State.Halt
	stopped := record.State.Detached || halt != "" && halt != view.HaltAtStartup
	database := cmp.Or(d.Body.Database, e.current)
	if d.IsJob() {
		database = d.Body.Job.Database
	}
	if database != e.current {
		e.add(database, "USE "+chsql.ShortIdentifier(database))
		e.current = database
	}
	if d.IsJob() {
		e.add(name.Database, d.ScheduleStatement())
	} else {
		shape, err := systables.Shape(ctx, e.r, record)
		if err != nil {
			return err
		}
		if stopped {
			shape += " EMPTY"
		}
		statement := systables.CreateStatement(d, d.Refresh.String(), shape, false)
		if systables.NeedsWrapping(e.r, d) { // the client may be older than the server
			statement = "SELECT chrefresh(" + chsql.Literal(statement) + ")"
		}
		e.add(name.Database, statement)
	}
	if stopped {
		e.add(name.Database, "SYSTEM STOP VIEW "+name.String())
	}
	return nil
}
