package refresh

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/store"
)

// killPatience is how long an aborted attempt keeps its place while the server
// ends its query. One that hangs on a dead source can only fill its stage.
const killPatience = 500 * time.Millisecond

// request labels a statement for the server's query_log, and gives it the
// definer's limits.
func (a *attempt) request(sql string, settings map[string]string) upstream.Request {
	comment := "refresh of " + a.Definition.Name.String()
	if n := a.State.Attempt.Number; n > 1 {
		comment += fmt.Sprintf(" (attempt %d)", n)
	}
	body := a.Definition.Body
	r := upstream.Request{
		SQL: sql, ID: a.Term.QueryID(a.Definition.Name.String()), Settings: map[string]string{"log_comment": comment, "async_insert": "0"},
	}
	if body.TimesInID {
		r.ID += parser.TimesID(a.State.Attempt.Slot.Unix(), a.intent.Range.From.Unix(), a.intent.Range.To.Unix())
	}
	for name, limit := range body.Limits {
		if _, overridden := settings[name]; !overridden && !a.conn.Server().Caps(name, limit) {
			r.Needs = append(r.Needs, upstream.Need(name))
		}
	}
	maps.Copy(r.Settings, body.Limits)
	maps.Copy(r.Settings, settings)
	return r
}

// parameterNeeds are for reading a hidden view with parameters, whose definer the old analyzer ignores.
func (a *attempt) parameterNeeds() []upstream.Need {
	if body := a.Definition.Body; body.Inline || body.TimesInID || a.Trust.Trusts(body.Definer) {
		return nil
	}
	return []upstream.Need{upstream.NeedAnalyzer}
}

// insertRequest keeps the server from dropping rows as repeats, or refusing a first
// range that covers years.
func (a *attempt) insertRequest(sql string, settings map[string]string) upstream.Request {
	all := map[string]string{"insert_deduplicate": "0", "deduplicate_insert": "disable", "deduplicate_insert_select": "disable"}
	deduplicates := false
	for name, off := range all {
		deduplicates = deduplicates || !a.conn.Server().Allows(name, off)
	}
	if body := a.Definition.Body; body.Incremental && body.Limits["max_partitions_per_insert_block"] == "" {
		all["max_partitions_per_insert_block"] = "0"
	}
	maps.Copy(all, settings)
	r := a.request(sql, all)
	if deduplicates { // then blocks go by their numbers, which never repeat
		r.Settings[string(upstream.NeedToken)], r.Needs = r.ID, append(r.Needs, upstream.NeedToken)
	}
	return r
}

// do runs a statement that may take long, and ends it on the server if ctx ends.
func (a *attempt) do(ctx context.Context, r upstream.Request) error {
	defer a.killIfEnded(ctx, r.ID)
	return a.conn.Do(ctx, r)
}

// value is do for a query that gives one value.
func (a *attempt) value(ctx context.Context, sql string) (string, error) {
	r := a.request(sql, nil)
	defer a.killIfEnded(ctx, r.ID)
	return a.conn.Value(ctx, r)
}

func (a *attempt) killIfEnded(ctx context.Context, queryID string) {
	if ctx.Err() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killPatience)
	defer cancel()
	if a.conn.Kill(ctx, upstream.QueryID(queryID)) == nil {
		_ = a.conn.AwaitEnd(ctx, upstream.QueryID(queryID))
	}
}

// decide runs a statement that publishes. Whatever it returns, the statement no
// longer runs on the server, so the tables show what it did.
func (a *attempt) decide(ctx context.Context, sql string, settings map[string]string) error {
	r := a.request(sql, settings)
	r.ID += store.Decisive
	return a.decideAs(ctx, r)
}

func (a *attempt) decideAs(ctx context.Context, r upstream.Request) error {
	if err := a.Term.Confirm(ctx, a.conn); err != nil {
		return err
	}
	err := a.conn.Do(ctx, r)
	for err != nil && !chsql.IsException(err) && a.awaitServer(ctx) == nil {
		if a.conn.AwaitEnd(ctx, upstream.QueryID(r.ID)) == nil {
			break
		}
	}
	return err
}

// timed fills in the values of the time functions.
func (a *attempt) timed(sql string) string {
	if a.Definition.Body.Inline {
		return parser.FixTime(sql, a.State.Attempt.Slot.Unix(), a.intent.Range.From.Unix(), a.intent.Range.To.Unix())
	}
	seconds := func(t time.Time) string { return strconv.FormatInt(max(0, t.Unix()), 10) }
	return strings.NewReplacer(
		"{chrefresh_time:UInt32}", seconds(a.State.Attempt.Slot),
		"{chrefresh_from:UInt32}", seconds(a.intent.Range.From),
		"{chrefresh_to:UInt32}", seconds(a.intent.Range.To),
	).Replace(sql)
}

// copyTable creates an empty table like source, under a uuid that marks it as
// the view's.
func (a *attempt) copyTable(ctx context.Context, role string, source chsql.Name) (name chsql.Name, uuid string, err error) {
	name = a.scratch(role)
	uuid, err = a.createCopy(ctx, name, source, "")
	return name, uuid, err
}

// createCopy takes the source's storage clause, unless it is given another.
func (a *attempt) createCopy(ctx context.Context, name, source chsql.Name, storage string) (uuid string, err error) {
	if a.conn.Has(upstream.AtomicDatabases) { // or the copy has the source's marker
		uuid = a.Definition.ID.NewTable()
	}
	head := "CREATE TABLE " + name.SQL() + a.conn.Dialect().UUIDClause(uuid)
	return uuid, a.conn.Do(ctx, upstream.Request{
		SQL:      strings.TrimSpace(head + " AS " + source.SQL() + " " + storage),
		Settings: a.conn.Server().CopySettings(),
	})
}

// insertSelect names the columns, since INSERT … SELECT goes by position.
func insertSelect(to chsql.Name, columns []string, from string) string {
	list := chsql.List(columns, chsql.Identifier)
	return "INSERT INTO " + to.SQL() + " (" + list + ") SELECT " + list + " FROM " + from
}

func (a *attempt) partitions(ctx context.Context, table chsql.Name) ([]string, error) {
	return a.conn.Partitions(ctx, table)
}

func firstColumn(rows [][]string) []string {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = row[0]
	}
	return values
}
