package refresh

import (
	"cmp"
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// The own name of a view with TO is a forwarding view to that table.

// syncName is for a Replicated database, in which another server may have run the last statements.
func (a *run) syncName(ctx context.Context) error {
	if d := a.work.Plan.Definition; d.Logged {
		return a.work.Conn.SyncDatabase(ctx, d.Name.Database)
	}
	return nil
}

// checkName stops a view with TO whose own name was dropped on the server.
func (a *run) checkName(ctx context.Context) (err error) {
	w, d := a.work, a.work.Plan.Definition
	if err := a.syncName(ctx); err != nil || d.To.IsZero() {
		return err
	}
	if a.forwarding, err = w.Conn.Table(ctx, d.Name); err != nil || d.ID.Owns(a.forwarding.UUID) {
		return err
	}
	// Without ON CLUSTER, only one of several servers has the name.
	if d.Cluster == "" && !d.Logged && w.Store.Servers().Several() {
		return nil
	}
	return chsql.Errorf(chsql.UnknownTable, "%s was dropped, renamed or detached directly on the server. Bring it back, or drop the view", d.Name)
}

// retypeName gives the forwarding view the table's types, since it would convert the rows to
// its own. It must have the permit to publish, which keeps users' statements from the name.
func (a *run) retypeName(ctx context.Context) error {
	w, d := a.work, a.work.Plan.Definition
	if d.Body.Inline || !d.ID.Owns(a.forwarding.UUID) {
		return nil
	}
	old, err := parser.ParseMaterializedView(a.forwarding.Create)
	if err != nil {
		return err
	}
	target, _ := parser.ParseTable(w.Plan.Target.Create) // a view has no types of its own
	types := parser.Types(target.Elements)
	isStale := func(e parser.Element) bool {
		return types[e.Column] != "" && !parser.Same(types[e.Column], e.Definition().Type)
	}
	if !slices.ContainsFunc(old.Elements, isStale) {
		return nil
	}
	if now, err := w.Conn.Table(ctx, d.Name); err != nil || now.UUID != a.forwarding.UUID || now.Create != a.forwarding.Create {
		return cmp.Or(err, attempt.RunAgain("the view was altered meanwhile"))
	}
	var columns []chsql.Column
	for _, e := range old.Elements {
		columns = append(columns, chsql.Column{Name: e.Column, Type: cmp.Or(types[e.Column], e.Definition().Type)})
	}
	if d.Logged { // which exchanges no table with another database's
		return a.alterTable(ctx, d.Name, "MODIFY QUERY "+chsql.NoRows(columns))
	}
	spare := w.Scratch("name")
	err = w.Create(ctx, "CREATE MATERIALIZED VIEW "+spare.SQL()+w.Conn.Dialect().UUIDClause(d.ID.NewTable())+" "+
		d.Body.ForwardingView(d.To, chsql.List(columns, chsql.Column.SQL), columns))
	if err == nil {
		err = w.Conn.Exec(ctx, "ALTER TABLE "+spare.SQL()+" MODIFY COMMENT "+chsql.Literal(d.Body.Comment))
	}
	if err != nil {
		return err
	}
	return w.Decide(ctx, w.Request("EXCHANGE TABLES "+spare.SQL()+" AND "+d.Name.SQL(), nil))
}
