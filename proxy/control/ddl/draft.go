package ddl

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

// probeTime stands for the time functions while a query is described.
const probeTime = 1234567891

// draft is a definition in the making, with the hidden objects made for it.
type draft struct {
	r     *request.Request
	def   view.Definition
	epoch uint64
	basis view.Basis
	// columns are the query's. types has those of the target too, with "" for
	// a type that is not known before the table exists.
	columns []chsql.Column
	types   map[string]string
	made    []string
}

// newDraft takes the epoch before anything hidden is made: see message.Change.
func newDraft(ctx context.Context, r *request.Request) (*draft, error) {
	epoch, err := r.Leader.Epoch(ctx)
	if err != nil {
		return nil, err
	}
	return &draft{r: r, epoch: epoch, types: map[string]string{}}, r.User.Identify(ctx)
}

// newBody says how the server can run a query as its definer.
func (d *draft) newBody() *view.Body {
	definers := d.r.Conn.Has(upstream.Definers)
	return &view.Body{Inline: !definers, TimesInID: definers && !d.r.Conn.Has(upstream.DefinerParameters)}
}

// bindTime gives a query the form in which a hidden view gets the times.
func (d *draft) bindTime(query string) string {
	if d.def.Body.TimesInID {
		return parser.BindTimeToID(query)
	}
	bound, _, _ := parser.BindTime(query)
	return bound
}

// commit hands the definition, and with it the hidden objects, to the leader.
func (d *draft) commit(ctx context.Context, how message.Redefinition, ddl ...string) error {
	how.Definition, how.Basis = new(d.def), d.basis
	begun, err := d.r.Change(ctx, message.Change{Epoch: d.epoch, Names: []chsql.Name{d.def.Name, d.def.Target()}, Define: &how, Anywhere: d.def.Cluster != ""}, ddl...)
	if begun {
		d.made = nil
	}
	return err
}

// discard drops the hidden objects that were not handed over. The leader sweeps
// up any that this misses.
func (d *draft) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, hidden := range d.made {
		_ = d.drop(ctx, d.r.Store.Name(hidden))
	}
}

func (d *draft) drop(ctx context.Context, hidden chsql.Name) (err error) {
	for _, conn := range d.r.Store.Servers().Up() {
		err = errors.Join(err, conn.Drop(ctx, hidden))
	}
	return err
}

// hide creates an object in the store's database, on every server. Unqualified names in its
// definition are those of the user's session.
func (d *draft) hide(ctx context.Context, kind, role, definition string, settings map[string]string) (upstream.Table, error) {
	name := d.r.Store.Name(store.NewHidden(role))
	d.made = append(d.made, name.Table)
	if err := d.needAllServers(ctx); err != nil {
		return upstream.Table{}, err
	}
	for _, conn := range d.r.Store.Servers() {
		sql := "CREATE " + kind + " IF NOT EXISTS " + name.SQL() + " " + definition
		if err := conn.Do(ctx, upstream.Request{SQL: sql, Database: d.r.User.Database, Settings: settings}); err != nil {
			return upstream.Table{}, err
		}
	}
	return d.r.Conn.Table(ctx, name)
}

// hideQuery makes a view that runs a query as the definer. Given its columns, or
// having parameters, it is created without being analysed with our rights.
func (d *draft) hideQuery(ctx context.Context, role string, columns []chsql.Column, query string) (upstream.Table, error) {
	if err := parser.CheckQuery(query); err != nil {
		return upstream.Table{}, err
	}
	var list string
	if len(columns) > 0 {
		list = "(" + chsql.List(columns, chsql.Column.SQL) + ") "
	}
	query, unseal := parser.SealLogins(query)
	hidden, err := d.hide(ctx, "VIEW", role, list+d.def.Body.Security()+" AS ("+query+"\n)", d.r.Conn.Server().CopySettings())
	hidden.Select = unseal(hidden.Select)
	return hidden, err
}

// setDefiner applies DEFINER and SQL SECURITY.
func (d *draft) setDefiner(ctx context.Context, s parser.Security) error {
	switch {
	case s.Mode == "INVOKER":
		return chsql.Errorf(chsql.NotSupportedInView, "SQL SECURITY INVOKER can't be specified for MATERIALIZED VIEW")
	case s.Mode == "NONE":
		d.def.Body.Definer = ""
	case s.Definer == "":
		d.def.Body.Definer = d.r.User.Name
	default:
		d.def.Body.Definer = s.Definer
	}
	if d.def.Body.Inline && d.def.Body.Definer != d.r.User.Name && !d.r.Trust.Trusts(d.def.Body.Definer) {
		return chsql.Errorf(chsql.NotImplemented, "This server has no definers, so a view cannot be held to the rights of %s", chsql.ShortIdentifier(d.def.Body.Definer))
	}
	return d.r.User.NeedToActAs(ctx, d.def.Body.Definer, d.def.Name)
}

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
	rows, err := d.r.User.Run(ctx, before+string(blank[min(len(before), len(blank)):])+parser.FixTime(query, probeTime, probeTime, probeTime)+after)
	if chsql.IsException(err) {
		return nil, chsql.Errorf(chsql.AsError(err).Code, "%s", strings.ReplaceAll(chsql.AsError(err).Message, after, ""))
	}
	columns := make([]chsql.Column, len(rows))
	for i, row := range rows {
		columns[i] = chsql.Column{Name: row[0], Type: chsql.OneLine(row[1])}
	}
	return columns, err
}

// setQuery checks the query and stores it in a hidden view.
func (d *draft) setQuery(ctx context.Context, query string) (err error) {
	if d.columns, err = d.describe(ctx, query); err != nil {
		return err
	}
	bound, timed, incremental := parser.BindTime(query)
	body := d.def.Body
	body.Timed, body.Incremental, body.Columns = timed, incremental, nil
	for _, c := range d.columns {
		if bound != query && strings.Contains(c.Name, strconv.Itoa(probeTime)) {
			return chsql.Errorf(chsql.BadArguments, "A column that uses refresh_time(), refresh_from() or refresh_to() needs a name: add AS and an alias")
		}
		if strings.Contains(c.Name, "_subquery_") { // a name that changes from one analysis to the next
			return chsql.Errorf(chsql.BadArguments, "A column that uses a subquery needs a name: add AS and an alias")
		}
		if !utf8.ValidString(c.Name) {
			return chsql.Errorf(chsql.BadArguments, "A column's name is not valid UTF-8: add AS and an alias")
		}
		body.Columns, d.types[c.Name] = append(body.Columns, c.Name), c.Type
	}
	if body.Inline {
		// The server's own text would not do: ClickHouse 18.16 drops a table's alias from it.
		body.Text, body.Database, err = query, d.r.User.Database, parser.CheckQuery(query)
	} else {
		var hidden upstream.Table
		hidden, err = d.hideQuery(ctx, "query", d.columns, d.bindTime(query))
		body.Query, body.Text = hidden.Name.Table, parser.UnbindTime(hidden.Select)
	}
	body.Sources, _ = parser.Sources(body.Text, d.r.User.Database)
	return err
}
