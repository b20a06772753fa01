package ddl

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/chrefresh/chrefresh/proxy/control/systables"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/store"
)

// fixTime gives the time functions a value while a query is described.
func (d *draft) fixTime(query string, seconds int64) string {
	return parser.Times{Slot: seconds, From: seconds, To: seconds, HasFractions: !d.def.Body.Inline}.Fix(query)
}

const probeTime = 1234567891

// checkInline refuses SQL that must not be stored as text.
func checkInline(sql string) error {
	if parser.HasSecret(sql) {
		return chsql.Errorf(chsql.NotImplemented, "This server cannot hide a password, so chrefresh keeps no SQL that may hold one: "+
			"create a table or a dictionary for that source, and read it instead")
	}
	return nil
}

// describe has the server check a query with the user's rights, and gives its columns.
func (d *draft) describe(ctx context.Context, query string) ([]chsql.Column, error) {
	before, after := "DESCRIBE view(", "\n) SETTINGS describe_include_subcolumns = 0, describe_include_virtual_columns = 0"
	if d.def.Body.Inline {
		before, after = "DESCRIBE (", "\n)"
		if err := checkInline(query); err != nil {
			return nil, err
		}
	} else {
		for name, value := range d.r.Conn.Server().Analyzer(parser.StatementSettings(query)) {
			after += ", " + name + " = " + strconv.FormatBool(value != "0") // 25.8 takes no string for it
		}
	}
	for name, columns := range d.assumed {
		query = parser.ReplaceTable(query, d.r.User.Database, name, d.def.Body.NoRows(columns))
	}
	// The query goes where the user had it, so that an error's position holds.
	blank := []byte(d.r.Text[:max(0, strings.Index(d.r.Text, query))])
	for i, c := range blank {
		if c != '\n' {
			blank[i] = ' '
		}
	}
	query, _ = parser.SealLogins(query)
	if strings.HasPrefix(query, "(") { // view((SELECT 1)) is a syntax error
		query = "SELECT * FROM (" + query + "\n)"
	}
	rows, err := d.r.User.Run(ctx, before+string(blank[min(len(before), len(blank)):])+d.fixTime(query, probeTime)+after)
	if chsql.IsException(err) {
		return nil, chsql.Reworded(err, after, "")
	}
	columns := make([]chsql.Column, len(rows))
	for i, row := range rows {
		columns[i] = chsql.Column{Name: row[0], Type: chsql.OneLine(row[1])}
	}
	return columns, err
}

// setQuery checks the query, and keeps it as the server shows it.
func (d *draft) setQuery(ctx context.Context, query string) (err error) {
	if query, err = systables.Stored(ctx, d.r, query); err != nil {
		return err
	}
	if d.columns, err = d.describe(ctx, query); err == nil {
		err = d.checkNames(ctx, query)
	} else if d.lacksSource(err) {
		d.columns, err = d.fallback, nil
	}
	if err != nil {
		return err
	}
	body := d.def.Body
	body.Timed, body.Incremental = parser.UsesTime(query)
	body.Columns, body.Types, body.Database = nil, nil, ""
	for _, c := range d.columns {
		body.Columns, body.Types, d.types[c.Name] = append(body.Columns, c.Name), append(body.Types, c.Type), c.Type
	}
	if body.Text, err = d.show(ctx, query); err != nil {
		return err
	}
	if body.Query, err = d.hold(ctx, query, body.Text); body.Query != "" || body.Inline {
		body.Database = d.r.User.Database
	}
	if body.Typed, body.Gist = "", ""; body.Query == "" {
		body.Gist = parser.Gist(query, d.r.User.Database)
	}
	body.Sources, _ = parser.Sources(body.Text, d.r.User.Database)
	return err
}

func (d *draft) lacksSource(err error) bool {
	return d.fallback != nil && chsql.HasCode(err, chsql.UnknownTable, chsql.UnknownDatabase)
}

// checkNames refuses a column whose name would be another at a refresh.
func (d *draft) checkNames(ctx context.Context, query string) (err error) {
	again := d.columns
	other := d.fixTime(query, probeTime+1)
	if !d.def.Body.Inline && d.def.Body.Definer != "" && d.def.Body.Definer != d.r.Conn.User() {
		other = parser.FixUser(other, d.def.Body.Definer)
	}
	if other != query {
		if again, err = d.describe(ctx, other); err != nil {
			return err
		}
	}
	for i, c := range d.columns {
		switch {
		case i >= len(again) || again[i].Name != c.Name:
			return chsql.Errorf(chsql.BadArguments, "A column that uses refresh_time(), refresh_from(), refresh_to() or currentUser() needs a name: add AS and an alias")
		case parser.NamesSubquery(c.Name, query):
			return chsql.Errorf(chsql.BadArguments, "A column that uses a subquery needs a name: add AS and an alias")
		case !utf8.ValidString(c.Name):
			return chsql.Errorf(chsql.BadArguments, "A column's name is not valid UTF-8: add AS and an alias")
		}
	}
	return nil
}

// show gives a query as the server does: with its tables qualified, and its passwords masked.
func (d *draft) show(ctx context.Context, query string) (string, error) {
	// The server's own text would not do: ClickHouse 18.16 drops a table's alias from it.
	if err := parser.CheckQuery(query); err != nil || d.def.Body.Inline {
		return query, err
	}
	sealed, unseal := parser.SealLogins(query)
	shown, err := d.tryView(ctx, "SQL SECURITY INVOKER", sealed, parser.StatementSettings(query))
	return unseal(shown), err
}

// tryView makes a view for a moment, and gives its query. Given columns, the server does not analyse it.
func (d *draft) tryView(ctx context.Context, security, query string, settings map[string]string) (string, error) {
	conn, name := d.r.Conn, d.r.Store.Name(store.NewHidden("trial"))
	err := conn.Do(ctx, upstream.Request{
		SQL: "CREATE VIEW " + name.SQL() + " (chrefresh_none UInt8) " + security + " AS (" + query + "\n)", Database: d.r.User.Database, Settings: conn.Server().ViewSettings(settings),
	})
	if err != nil {
		return "", err
	}
	made, err := conn.Table(ctx, name)
	return made.Select, errors.Join(err, conn.Drop(context.WithoutCancel(ctx), name))
}

// hold keeps SQL whole if what is shown of it is not, and names the holder.
func (d *draft) hold(ctx context.Context, whole, shown string) (string, error) {
	if d.def.Body.Inline || !parser.IsMasked(shown) {
		return "", nil
	}
	holder, err := d.hide(ctx, "VIEW", "text", d.r.Store.Holder(whole), nil)
	return holder.Name.Table, err
}

// checkConstraints refuses SETTINGS that the user's profile forbids.
func (d *draft) checkConstraints(ctx context.Context) error {
	for name, value := range parser.QuerySettings(d.def.Body.Text) {
		_, err := d.r.User.Run(ctx, "SELECT 1 SETTINGS "+chsql.Identifier(name)+" = "+value)
		if chsql.HasCode(err, chsql.SettingConstraintViolation, chsql.Readonly) || err != nil && !chsql.IsException(err) {
			return err
		}
	}
	return nil
}
