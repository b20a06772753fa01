package deploy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/ddl"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/control/systables"
)

func effects(ctx context.Context, r *request.Request, q Question) ([]Effect, error) {
	definitions, names := make([]Definition, len(q.Statements)), make([]chsql.Name, len(q.Statements))
	for i, text := range q.Statements {
		statement, err := parser.Parse(string(text), nil)
		ok := false
		if err == nil {
			definitions[i], ok, err = Read(statement, r.User.Database)
		}
		if err != nil || !ok {
			return nil, cmp.Or(err, chsql.Errorf(chsql.BadArguments, "Statement %d defines no view and no job", i+1))
		}
		names[i] = definitions[i].Name
	}
	defined, err := r.User.Reach(ctx, access.ShowColumns, names)
	if err != nil {
		return nil, err
	}
	uuids, err := r.Conn.UUIDs(ctx, names, nil)
	if err != nil {
		return nil, err
	}
	assumed := map[chsql.Name][]chsql.Column{}
	for _, shape := range q.Assumed {
		assumed[shape.Name] = shape.Columns
	}
	all := make([]Effect, len(definitions))
	for i, d := range definitions {
		record, exists := r.Catalog.Named(d.Name)
		if exists && defined.Has(d.Name) && isUnchanged(r, d, record, uuids[d.Name], assumed) {
			all[i].Action = Unchanged
			continue
		}
		r.Text = string(q.Statements[i])
		if all[i], err = effect(ctx, r, d, mentioned(assumed, r.Text), defined.Has(d.Name)); chsql.IsException(err) && ctx.Err() == nil {
			all[i].Refusal = chsql.AsError(err)
		} else if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// mentioned are those that a statement may read.
func mentioned(assumed map[chsql.Name][]chsql.Column, text string) map[chsql.Name][]chsql.Column {
	some := maps.Clone(assumed)
	maps.DeleteFunc(some, func(name chsql.Name, _ []chsql.Column) bool {
		return !strings.Contains(text, name.Table) && chsql.ShortIdentifier(name.Table) == name.Table
	})
	return some
}

// isUnchanged needs no statement of its own, which is what makes a large plan quick.
func isUnchanged(r *request.Request, d Definition, record view.Record, tableUUID string, assumed map[chsql.Name][]chsql.Column) bool {
	old := record.Definition
	if d.View != nil {
		isFed := slices.ContainsFunc(old.Body.Sources, func(source chsql.Name) bool { return assumed[source] != nil })
		return !isFed && old.ID.Owns(tableUUID) && ddl.IsAsDefined(*d.View, record, r.User.Name, r.User.Database)
	}
	clause, malformed := parser.ParseJobClause(d.Job.Clause)
	return malformed == nil && old.IsJob() && old.Body.Query == "" && old.Body.Job.Database == r.User.Database &&
		clause.String() == old.Refresh.String() && d.Job.Statement == old.Body.Text
}

func effect(ctx context.Context, r *request.Request, d Definition, assumed map[chsql.Name][]chsql.Column, showsOld bool) (e Effect, err error) {
	var out ddl.Outcome
	if options := (ddl.Options{Assumed: assumed}); d.View != nil {
		d.View.OrReplace, d.View.IfNotExists = true, false
		out, err = ddl.Foresee(ctx, r, *d.View, options)
	} else {
		out, err = ddl.ForeseeJob(ctx, r, *d.Job, options)
	}
	switch {
	case err != nil:
		return e, err
	case !out.Changes:
		return Effect{Action: Unchanged}, nil
	case out.Old == nil:
		return Effect{Action: Create, Adopts: out.Adopts, Columns: out.Columns}, nil
	case out.Rebuilds:
		e.Action = Rebuild
	default:
		e.Action = Alter
	}
	if showsOld {
		if e.Old, err = systables.Formatted(ctx, r, out.Old, out.Old.Body.Table); err != nil {
			return e, err
		}
	}
	if e.New, err = systables.Formatted(ctx, r, out.Definition, out.Shape); err != nil || d.View == nil {
		return e, err
	}
	described, err := r.Conn.Columns(ctx, d.Name)
	present, _ := upstream.Plain(described)
	for _, c := range present {
		if out.Definition.Refresh.Append && !slices.ContainsFunc(out.Columns, func(coming chsql.Column) bool { return coming.Name == c.Name }) {
			out.Columns = append(out.Columns, c)
		}
	}
	if !slices.Equal(present, out.Columns) {
		e.Columns = out.Columns
	}
	return e, err
}
