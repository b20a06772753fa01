package control

import (
	"context"
	"strings"

	"github.com/chrefresh/chrefresh/internal/session"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

const showColumns = "SHOW COLUMNS"

func (r *request) showCreate(ctx context.Context, s *parser.ShowCreate) (session.Reply, error) {
	record, ours, err := r.findStanding(ctx, s.Name)
	if err != nil || !ours && !record.State.Detached {
		return forward(), err
	}
	d := record.Definition
	if err := r.user.need(ctx, showColumns, d.Name); err != nil {
		return session.Reply{}, err
	}
	if d.IsJob() {
		return session.Reply{Query: "SELECT " + view.Literal(scheduleStatement(d)) + " AS statement " + s.Tail}, nil
	}
	shape, err := r.shape(ctx, record)
	statement := view.Literal(createStatement(d, shape))
	if !r.conn.Lacks().Grants {
		statement = "formatQuery(" + statement + ")"
	}
	return session.Reply{Query: "SELECT " + statement + " AS statement " + s.Tail}, err
}

// shape is a view's column list and storage clause. Its own table may have been
// altered since they were stored.
func (r *request) shape(ctx context.Context, record view.Record) (string, error) {
	d := record.Definition
	if !d.To.IsZero() {
		return d.Body.Table, nil
	}
	model, err := r.model(ctx, record)
	// The template of a Replicated table is not replicated itself.
	if table, unreadable := parser.ParseTable(model.Create); unreadable == nil && (record.PendingTemplate() == "" || !strings.Contains(d.Body.Table, "ENGINE = Replicated")) {
		return table.Shape(), err
	}
	return d.Body.Table, err
}

// existsView asks for a table instead, which is what the server takes most of our views for.
func (r *request) existsView(ctx context.Context, s *parser.ExistsView) (session.Reply, error) {
	record, ours, err := r.findStanding(ctx, s.Name)
	if err != nil || !ours {
		return forward(), err
	}
	return session.Reply{Query: "EXISTS TABLE " + record.Definition.Name.SQL() + " " + s.Tail}, nil
}

// createStatement is the view's definition on one line, as the built-in shows it.
func createStatement(d *view.Definition, shape string) string {
	words := []string{"CREATE MATERIALIZED VIEW", d.Name.String() + view.OnCluster(d.Cluster), d.Refresh.String()}
	if !d.To.IsZero() {
		words = append(words, "TO", d.To.String())
	}
	words = append(words, shape, d.Body.Security())
	if d.Body.Comment != "" {
		words = append(words, "COMMENT", view.Literal(d.Body.Comment))
	}
	return strings.Join(append(words, "AS", d.Body.Text), " ")
}

// tables is system.tables with our views as the built-in shows its own.
func (r *request) tables(ctx context.Context) (substitute, error) {
	r.Instance.TrySync(ctx)
	records := r.Catalog.All()
	if len(records) == 0 || r.conn.Lacks().Grants {
		return substitute{}, nil
	}
	allowed, err := r.user.reach(ctx, showColumns, namesOf(records))
	if err != nil {
		return substitute{}, err
	}
	table := session.Table{Name: "_chrefresh_tables", Columns: []string{"_db", "_view", "_id", "_mark", "_create", "_select"}}
	for _, record := range allowed.filter(records) {
		d := record.Definition
		table.Rows = append(table.Rows, []string{d.Name.Database, d.Name.Table, string(d.ID), d.ID.Mark(), createStatement(d, d.Body.Table), d.Body.Text})
	}
	if len(table.Rows) == 0 {
		return substitute{}, nil
	}
	const ours = "ifNull(_id != '' AND (toString(t.uuid) = _id OR startsWith(toString(t.uuid), _mark)), 0)"
	replace := func(column, value string) string {
		return "if(" + ours + ", assumeNotNull(" + value + "), t." + column + ") AS " + column
	}
	return substitute{
		query: "SELECT t.* REPLACE (" + strings.Join([]string{
			replace("engine", "'MaterializedView'"), replace("engine_full", "''"),
			replace("create_table_query", "_create"), replace("as_select", "_select"),
		}, ", ") + "), t.name AS `table` FROM system.tables AS t ANY LEFT JOIN " + table.Name + " ON t.database = _db AND t.name = _view",
		tables: []session.Table{table},
	}, nil
}
