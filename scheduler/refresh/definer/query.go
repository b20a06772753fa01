package definer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// Text is SQL as a definition keeps it.
type Text struct {
	Shown string
	// Holder has it whole, if Shown is masked. Database is the one in which it was typed,
	// unless the server has put that into Shown.
	Holder, Database string
}

// Query is a query or an expression that is ready to run.
type Query struct {
	// SQL is whole, and so may have passwords.
	SQL string
	// Settings are the definer's, under the query's own.
	Settings map[string]string

	login  *Login
	text   Text
	lifted upstream.Lifted
	away   bool // from the server that has the view's database
}

// Prepare refuses SQL whose result could differ from the definer's own.
func (l *Login) Prepare(ctx context.Context, text Text) (q *Query, err error) {
	w, body := l.work, l.work.Plan.Definition.Body
	q = &Query{SQL: text.Shown, login: l, text: text}
	if q.Settings, err = l.under(parser.StatementSettings(text.Shown)); err != nil {
		return nil, err
	}
	if body.Inline {
		q.lifted = w.Conn.Server().Lift(q.Settings)
		q.lifted.Resets = nil // it runs as the service account
		return q, nil
	}
	if text.Holder != "" {
		q.SQL, err = w.Store.Unseal(ctx, w.Conn, text.Holder)
	} else if parser.IsMasked(text.Shown) {
		err = chsql.Errorf(chsql.NotImplemented, "An earlier release of chrefresh kept this SQL without its password, and it cannot run safely. "+
			"Give it again with its password: by ALTER TABLE … MODIFY QUERY or MODIFY REFRESH, which keep the rows, or by chrefresh_schedule")
	}
	if err != nil {
		return nil, err
	}
	q.lifted = w.Conn.Server().Lift(q.Settings)
	q.lifted.Settings["database"] = l.database()
	if l.strays {
		q.SQL = parser.FixDatabase(q.SQL, l.database())
	}
	if !l.isUs() {
		q.SQL = parser.FixUser(q.SQL, body.Definer)
	} else if !l.strays {
		return q, nil
	}
	return q, q.checkReach(ctx)
}

// Away is for another server, on which only Request may be used.
func (q *Query) Away() *Query {
	away := *q
	away.away, away.lifted.Settings = true, maps.Clone(q.lifted.Settings)
	delete(away.lifted.Settings, "database")
	return &away
}

// IsWhole reports whether no setting makes the result of one part of the rows depend on the others, or goes by a table's name.
func (q *Query) IsWhole(ctx context.Context) (bool, error) {
	for name := range strings.FieldsSeq("limit offset max_result_rows max_result_bytes max_rows_to_group_by additional_table_filters additional_result_filter distributed_group_by_no_merge") {
		if !slices.Contains([]string{"", "0", "{}"}, q.Settings[name]) {
			return false, nil
		}
	}
	limited, err := q.IsLimited(ctx)
	return !limited, err
}

// Lifted is what Request adds.
func (q *Query) Lifted() upstream.Lifted { return q.lifted }

// ShapeResult applies what the server applies only to a result that it sends to a client.
func (q *Query) ShapeResult() error {
	for _, name := range []string{"select", "filter", "order", "sort", "page"} {
		if value := q.Settings[name]; value != "" && value != "0" {
			return chsql.Errorf(chsql.NotImplemented, "The setting %s changes only what a client gets, and cannot apply to a refresh: write it into the query", name)
		}
	}
	if limit, offset := cmp.Or(q.Settings["limit"], "0"), cmp.Or(q.Settings["offset"], "0"); limit != "0" || offset != "0" {
		if strings.Trim(limit+offset, "0123456789") != "" {
			return chsql.Errorf(chsql.NotImplemented, "The settings limit and offset can apply to a refresh only as whole numbers: write them into the query")
		}
		if q.SQL = "SELECT * FROM (" + q.SQL + "\n)"; limit != "0" {
			q.SQL += " LIMIT " + limit
		}
		q.SQL += " OFFSET " + offset
	}
	filter := q.Settings["additional_result_filter"]
	if filter == "" {
		return nil
	}
	if err := parser.CheckQuery(filter); err != nil {
		return chsql.Within("additional_result_filter", err)
	}
	q.SQL = "SELECT * FROM (" + q.SQL + "\n) WHERE (" + parser.FixUser(filter, q.login.work.Plan.Definition.Body.Definer) + "\n)"
	return nil
}

// CheckSize applies the query's limits on its result, which an INSERT ignores.
func (q *Query) CheckSize(written view.Progress) error {
	for name, size := range map[string]uint64{"max_result_rows": written.WrittenRows, "max_result_bytes": written.WrittenBytes} {
		if limit, err := strconv.ParseUint(q.Settings[name], 10, 64); err == nil && limit > 0 && size > limit {
			return chsql.Errorf(chsql.TooManyRowsOrBytes, "Limit for result exceeded: the query has %s = %d, and gives %d", name, limit, size)
		}
	}
	return nil
}

// Request gives a statement that ends in a SELECT the definer's settings and database.
func (q *Query) Request(r upstream.Request) upstream.Request {
	r.Database, r.Deadline = q.login.database(), upstream.Endless
	if q.login.work.Plan.Definition.Body.Inline {
		r.Database = q.text.Database
	} else if q.away {
		r.Database = ""
	}
	if own := q.Settings["log_comment"]; own != "" && r.Settings["log_comment"] != "" { // then the text names the view
		r.SQL, r.Settings = r.SQL+"\n"+chsql.Comment(r.Settings["log_comment"]), maps.Clone(r.Settings)
		r.Settings["log_comment"] = own
	}
	return q.lifted.Onto(r)
}

// Source gives what follows FROM in the statement with the id, for the rows of a query made from
// q's SQL. A view would convert them to its columns' types, so that statement fails with
// chsql.CannotParseText unless they have those already.
func (q *Query) Source(ctx context.Context, id, query string, columns []chsql.Column) (string, error) {
	flat := func(text string) string { return "replaceRegexpAll(" + text + `, '\\s', '')` } // some types come in several lines
	var types, expected []string
	for _, c := range columns {
		types, expected = append(types, "toTypeName("+chsql.Identifier(c.Name)+")"), append(expected, c.Type)
	}
	same := flat("concat("+strings.Join(types, ", ';', ")+", '')") + " = " + flat(chsql.Literal(strings.Join(expected, ";")))
	return q.enclose(ctx, id, query, columns, []string{same}, "")
}

// Subquery gives a query with the rows of one whose columns need no names, and so go by a tuple.
func (q *Query) Subquery(ctx context.Context, id, query string) (string, error) {
	query = "SELECT tuple(*) AS chrefresh_row FROM (" + query + "\n)"
	columns, err := q.Describe(ctx, query, []string{"chrefresh_row"})
	if err != nil {
		return "", err
	}
	source, err := q.Source(ctx, id, query, columns)
	// Without the inner query, ClickHouse 25.8 looks for the tuple's elements among the view's columns.
	return "SELECT untuple(chrefresh_row) FROM (SELECT * FROM " + source + ")", err
}

// Number is Source for an expression that gives an integer, in the column n.
func (q *Query) Number(ctx context.Context, id, expression string) (string, error) {
	return q.enclose(ctx, id, "SELECT toInt64("+expression+") AS n", []chsql.Column{{Name: "n", Type: "Int64"}}, nil, "")
}

// Unlimited is Source for a query of our own, whose values are cast to the columns' types, and which no limit in the definer's profile cuts off.
func (q *Query) Unlimited(ctx context.Context, id, query string, columns []chsql.Column) (string, error) {
	return q.enclose(ctx, id, query, columns, nil, unlimited(inside(q.login.work.Conn, "limit", "offset")))
}

// IsLimited reports whether the definer has a limit or an offset that applies inside their views. Only a plan shows those.
func (q *Query) IsLimited(ctx context.Context) (bool, error) {
	w := q.login.work
	if w.Conn.Has(upstream.QueryConstruction) {
		return false, nil
	}
	r := w.Request("", nil)
	source, err := q.Number(ctx, r.ID, "1")
	if err != nil {
		return false, err
	}
	r.SQL = "EXPLAIN SELECT n FROM " + source
	steps, err := attempt.Rows[string](ctx, w, q.Request(r))
	return slices.ContainsFunc(steps, func(step string) bool { return strings.Contains(step, "Limit") || strings.Contains(step, "Offset") }), err
}

// Readers are the definer and their roles.
func (q *Query) Readers() []string { return slices.Sorted(slices.Values(q.login.names())) }

// enclose makes the view. Its guard keeps out whoever else may select from the staging database.
// Given its columns, it is created without being analysed with our rights.
func (q *Query) enclose(ctx context.Context, id, query string, columns []chsql.Column, conditions []string, settings string) (string, error) {
	w, body := q.login.work, q.login.work.Plan.Definition.Body
	if err := parser.CheckQuery(query); err != nil {
		return "", err
	}
	isOld := slices.Contains(slices.Collect(maps.Values(w.Conn.Server().Analyzer(q.Settings))), "0")
	if isOld { // it would copy the guard into the query, where its names mean other things
		query = "SELECT * FROM (" + query + "\n) LIMIT 9223372036854775807"
	}
	selected := "SELECT " + chsql.List(columns, func(c chsql.Column) string { return chsql.Identifier(c.Name) })
	query = selected + " FROM (" + w.Plan.Timed(query) + "\n)"
	if !body.Inline {
		conditions = append(conditions, "currentUser() = "+chsql.Literal(w.Conn.User()), "initialQueryID() = "+chsql.Literal(id))
	}
	if len(conditions) > 0 {
		query += " WHERE " + chsql.Guard(strings.Join(conditions, " AND "))
	}
	if body.Inline {
		return "(" + query + ")", nil
	}
	if isOld && parser.ReadsFunction(query) { // in a definer's view it takes one in no other subquery
		query = selected + " FROM (SELECT 1 AS chrefresh_one) AS chrefresh_left CROSS JOIN (" + query + ") AS chrefresh_right"
	}
	query, _ = parser.SealLogins(query)
	name := w.Scratch(attempt.QueryRole)
	return name.SQL(), w.Conn.Do(ctx, upstream.Request{
		SQL:      fmt.Sprintf("CREATE VIEW %s (%s) %s AS (%s%s)", name.SQL(), chsql.List(columns, chsql.Column.SQL), body.Security(), query, settings),
		Database: cmp.Or(q.text.Database, q.login.database()), Settings: w.Conn.Server().ViewSettings(q.Settings),
	})
}

// Describe gives the types that the columns of a query made from q's SQL have now.
func (q *Query) Describe(ctx context.Context, query string, names []string) ([]chsql.Column, error) {
	w := q.login.work
	r := w.Request("", nil)
	if w.Plan.Definition.Body.Inline {
		r.SQL = "DESCRIBE (SELECT " + chsql.List(names, chsql.Identifier) + " FROM (" + w.Plan.Timed(query) + "\n))"
		return attempt.Rows[chsql.Column](ctx, w, q.Request(r))
	}
	// The old analyzer would take a column named toTypeName(x) for that call, so the columns get other names.
	var renamed, calls []string
	for i, name := range names {
		renamed, calls = append(renamed, fmt.Sprintf("%s AS chrefresh_%d", chsql.Identifier(name), i)), append(calls, fmt.Sprintf("toTypeName(chrefresh_%d)", i))
	}
	// Nothing can be described with a definer's rights. WITH FILL gives a row without reading one.
	source, err := q.enclose(ctx, r.ID, fmt.Sprintf(
		"SELECT [%s] AS chrefresh_types FROM (SELECT *, toUInt8(0) AS chrefresh_n FROM (SELECT %s FROM (%s\n) LIMIT 0) ORDER BY chrefresh_n WITH FILL FROM 0 TO 1)",
		strings.Join(calls, ", "), strings.Join(renamed, ", "), query),
		[]chsql.Column{{Name: "chrefresh_types", Type: "Array(String)"}}, nil, unlimited(inside(w.Conn, "limit", "offset")))
	if err != nil {
		return nil, err
	}
	r.SQL = "SELECT chrefresh_types FROM " + source
	types, err := attempt.One[[]string](ctx, w, q.Request(r))
	columns := make([]chsql.Column, len(types))
	for i, kind := range types {
		columns[i] = chsql.Column{Name: names[i], Type: chsql.OneLine(kind)}
	}
	return columns, err
}
