package sharding

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// A group's place follows from its keys. So if each shard groups its own rows, and finds that every
// group belongs to it, then no group has rows on two, and together they have the query's result.
// Nothing rests on where the source's rows ought to be.

// Apart is a query that each shard can run on its own table.
type Apart struct {
	Query  string
	Source chsql.Name
}

// Together is why the shards cannot.
type Together string

func (t Together) Error() string { return string(t) }

// Proof is what that means for refresh_mode.
func (t Together) Proof() view.Proof {
	return view.Proof{Obstacle: "the shards cannot each compute their own rows, since " + string(t)}
}

// Apart fails with Together unless the view's query groups a Distributed table by the keys of both that and the target.
func (l *Layout) Apart(ctx context.Context, conn *upstream.Conn, d *view.Definition) (Apart, error) {
	g, ok := parser.ParseGrouping(d.Body.Text)
	switch settings := d.Refresh.Settings; {
	case !ok || d.Body.Query != "":
		return Apart{}, Together("its query is more than a GROUP BY on one table")
	case settings.PublishIf != "" || len(settings.UniqueKey) > 0:
		return Apart{}, Together("publish_if and unique_key are about the whole result")
	}
	table, err := conn.ShowCreate(ctx, g.Source)
	source, _ := parser.ParseTable(table.Create)
	from, ok := source.Distribution()
	if err != nil || !ok || from.Cluster != l.Cluster || from.Local.Database == "" {
		return Apart{}, cmp.Or(err, error(Together("its source is not a Distributed table on the same cluster")))
	}
	if !l.isGroupedBy(g, from.Key, d.Body) {
		return Apart{}, Together("its query does not group by the sharding keys of its source and its table")
	}
	for name, through := range map[chsql.Name]parser.Table{from.Local: source, l.Local: *l.Through} {
		if alike, err := hasColumns(ctx, conn, name, through); err != nil || !alike {
			return Apart{}, cmp.Or(err, error(Together(name.String()+" has other columns than its Distributed table")))
		}
	}
	policies, err := conn.RowPolicies(ctx, g.Source.Database)
	if err != nil || slices.ContainsFunc(policies, func(p upstream.RowPolicy) bool { return p.Covers(g.Source) && !p.Covers(from.Local) }) {
		return Apart{}, cmp.Or(err, error(Together(g.Source.String()+" has a row policy")))
	}
	clockless := slices.DeleteFunc(parser.Functions(d.Body.Text), func(name string) bool {
		return slices.Contains([]string{"now", "now64", "today", "yesterday"}, strings.ToLower(name))
	})
	if steady, err := conn.AreDeterministic(ctx, slices.Concat(clockless, parser.Functions(l.Key))); err != nil || !steady {
		return Apart{}, cmp.Or(err, error(Together("a function in its query or its sharding key may give another value on each server")))
	}
	return Apart{g.Reading(from.Local), from.Local}, nil
}

func (l *Layout) isGroupedBy(g parser.Grouping, sourceKey string, body *view.Body) bool {
	types := parser.Types(l.Through.Elements)
	var grouped []string
	for _, column := range parser.Mentions(l.Key) {
		i := slices.Index(body.Columns, column)
		expression, ok := g.Key(column)
		if !ok || i < 0 || i >= len(body.Types) || !parser.Same(body.Types[i], types[column]) {
			return false
		}
		grouped = append(grouped, parser.Mentions(expression)...)
	}
	wanted := parser.Mentions(sourceKey)
	return len(wanted) > 0 && !slices.ContainsFunc(wanted, func(column string) bool { return !slices.Contains(grouped, column) })
}

// hasColumns reports whether a shard's table has those of its Distributed table, with the same types and defaults.
func hasColumns(ctx context.Context, conn *upstream.Conn, name chsql.Name, through parser.Table) (bool, error) {
	table, err := conn.ShowCreate(ctx, name)
	local, _ := parser.ParseTable(table.Create)
	return !slices.ContainsFunc(through.Elements, func(e parser.Element) bool {
		kind, expression := e.Computed()
		return !slices.ContainsFunc(local.Elements, func(own parser.Element) bool {
			ownKind, ownExpression := own.Computed()
			return own.Column == e.Column && ownKind == kind && ownExpression == expression && (e.Column != "" || own.Text == e.Text)
		})
	}), err
}
