package systables

import (
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// ShowCreate gives the definition of a view or job of ours, and forwards any other.
func ShowCreate(ctx context.Context, r *request.Request, s *parser.ShowCreate) (session.Reply, error) {
	record, ours, err := r.FindStanding(ctx, s.Name)
	if err != nil || !ours && !record.State.Detached {
		return session.Reply{Forward: true}, err
	}
	d := record.Definition
	if err := r.User.Need(ctx, access.OnTable(access.ShowColumns, d.Name)); err != nil {
		return session.Reply{}, err
	}
	if d.IsJob() {
		return session.Reply{Query: "SELECT " + chsql.Literal(d.ScheduleStatement()) + " AS statement " + s.Tail}, nil
	}
	shape, err := Shape(ctx, r, record)
	if err != nil {
		return session.Reply{}, err
	}
	statement := chsql.Literal(shownStatement(r, d, shape))
	if NeedsWrapping(r, d) && !r.Conn.Has(upstream.RefreshWithoutSchedule) {
		statement = chsql.Literal("SELECT chrefresh(" + statement + ")")
	} else {
		statement = laidOut(r, d, shape)
	}
	return session.Reply{Query: "SELECT " + statement + " AS statement " + s.Tail}, nil
}

// laidOut is an expression for a view's definition on several lines.
func laidOut(r *request.Request, d *view.Definition, shape string) string {
	if !r.Conn.Has(upstream.FormatQuery) || !r.Conn.Has(upstream.Definers) {
		return chsql.Literal(shownStatement(r, d, shape))
	}
	// The server lays the statement out around a clause that it can parse.
	const standIn = "REFRESH EVERY 1 SECOND"
	rest := strings.TrimPrefix(CreateStatement(d, standIn, shape, false), createHead(d))
	return "replaceOne(formatQuery(concat(" + chsql.Literal(createHead(d)) + ", " + uuidClause(chsql.Literal(string(d.ID))) + ", " + chsql.Literal(rest) + ")), " +
		chsql.Literal("\n"+standIn) + ", " + chsql.Literal("\n"+d.Refresh.String()) + ")"
}

// Formatted is a view or a job as one would keep it in a file.
func Formatted(ctx context.Context, r *request.Request, d *view.Definition, shape string) (string, error) {
	if d.IsJob() {
		return d.ScheduleStatement(), nil
	}
	return upstream.One[string](ctx, r.Conn, upstream.Request{
		SQL: "SELECT " + laidOut(r, d, Declared(d, shape)), Settings: map[string]string{"max_query_size": "16777216", "log_queries": "0"},
	})
}

// Declared is a shape without its columns, if they are just the query's, which they then go on following.
func Declared(d *view.Definition, shape string) string {
	table, unreadable := parser.ParseShape(shape)
	columns := slices.DeleteFunc(slices.Clone(table.Elements), func(e parser.Element) bool { return e.Column == "" })
	if unreadable != nil || len(columns) != len(d.Body.Columns) || len(columns) != len(d.Body.Types) || !d.Body.Inferred && d.To.IsZero() {
		return shape
	}
	for i, e := range columns {
		if d.To.IsZero() && !parser.Same(e.Text, chsql.Column{Name: d.Body.Columns[i], Type: d.Body.Types[i]}.SQL()) {
			return shape
		}
	}
	if table.Elements = table.Elements[len(columns):]; len(table.Elements) == 0 {
		return table.Storage
	}
	return table.Shape()
}

// shownStatement is the view's definition on one line, as the server's built-in would show it.
func shownStatement(r *request.Request, d *view.Definition, shape string) string {
	return CreateStatement(d, d.Refresh.String(), shape, r.Conn.Has(upstream.CommentBeforeQuery))
}

// NeedsWrapping reports whether a clickhouse-client that knows REFRESH may refuse the view's
// clause, as those up to 26.3 do with one that has no period.
func NeedsWrapping(r *request.Request, d *view.Definition) bool {
	return d.Refresh.Schedule.Period.IsZero() && r.Conn.Has(upstream.BuiltInViews)
}

// Shape is a view's column list and storage clause. Its own table may have been
// altered since they were stored.
func Shape(ctx context.Context, r *request.Request, record view.Record) (string, error) {
	d := record.Definition
	if !d.To.IsZero() {
		return d.Body.Table, nil
	}
	model, err := r.Model(ctx, record)
	table, unreadable := parser.ParseTable(model.Create)
	defined, misread := parser.ParseShape(d.Body.Table)
	// The template of a Replicated table is not replicated itself.
	if unreadable == nil && (record.PendingTemplate() == "" || misread != nil || !defined.IsReplicated()) {
		return table.Declared().Shape(), err
	}
	return d.Body.Table, err
}

// ExistsView asks for a table instead, which is what the server takes most of our views for.
func ExistsView(ctx context.Context, r *request.Request, s *parser.ExistsView) (session.Reply, error) {
	record, ours, err := r.FindStanding(ctx, s.Name)
	if err != nil || !ours {
		return session.Reply{Forward: true}, err
	}
	return session.Reply{Query: "EXISTS TABLE " + record.Definition.Name.SQL() + " " + s.Tail}, nil
}

// CreateStatement puts a comment before the query, or after it, where every version takes it.
func CreateStatement(d *view.Definition, clause, shape string, commentFirst bool) string {
	words := []string{createHead(d) + chsql.OnCluster(d.Cluster), clause}
	if !d.To.IsZero() {
		words = append(words, "TO", d.To.String())
	}
	words = slices.DeleteFunc(append(words, shape, d.Body.Security()), func(word string) bool { return word == "" })
	switch comment := "COMMENT " + chsql.Literal(d.Body.Comment); {
	case d.Body.Comment == "":
		words = append(words, "AS", d.Body.Text)
	case commentFirst || d.Body.Inline: // whose text is as typed, and would keep the parentheses
		words = append(words, comment, "AS", d.Body.Text)
	default:
		words = append(words, "AS", "("+d.Body.Text+")", comment)
	}
	return strings.Join(words, " ")
}

func createHead(d *view.Definition) string { return "CREATE MATERIALIZED VIEW " + d.Name.String() }
