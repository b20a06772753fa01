package attempt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/store"
)

// killTimeout is how long an aborted attempt keeps its place while the server
// ends its query. One that hangs on a dead source can only fill its stage.
const killTimeout = 500 * time.Millisecond

// NewQueryID gives an id by which the next leader finds a statement.
func (w *Work) NewQueryID() string { return w.Term.QueryID(w.Plan.Definition.Name.String()) }

// Limits picks those of a definer's settings that hold for the statements of our own that move
// their rows. The others could change which rows those are.
func Limits(settings map[string]string) (limits map[string]string) {
	for name := range strings.FieldsSeq("max_memory_usage max_temporary_data_on_disk_size_for_query max_threads max_insert_threads priority workload " +
		"max_partitions_per_insert_block min_insert_block_size_rows min_insert_block_size_bytes insert_null_as_default optimize_on_insert") {
		if value, ok := settings[name]; ok {
			if limits == nil {
				limits = map[string]string{}
			}
			limits[name] = value
		}
	}
	return limits
}

// Request labels a statement for the server's query_log, and gives it the definer's limits.
func (w *Work) Request(sql string, settings map[string]string) upstream.Request {
	d := w.Plan.Definition
	comment := "refresh of " + d.Name.String()
	if n := w.Plan.State.Attempt.Number; n > 1 {
		comment += fmt.Sprintf(" (attempt %d)", n)
	}
	r := upstream.Request{
		SQL: sql, ID: w.NewQueryID(), Deadline: upstream.WhileRunning, Settings: map[string]string{"log_comment": comment, "async_insert": "0"},
	}
	for name, limit := range w.Plan.Limits {
		if _, overridden := settings[name]; !overridden && !w.Conn.Server().Caps(name, limit) {
			r.Needs = append(r.Needs, upstream.Need(name))
		}
	}
	maps.Copy(r.Settings, w.Plan.Limits)
	maps.Copy(r.Settings, settings)
	return r
}

// Look is Request for a query that reads little, and so is quickest on one thread, and without being compiled.
func (w *Work) Look(sql string) upstream.Request {
	return w.Request(sql, map[string]string{"max_threads": "1", "compile_expressions": "0", "compile_aggregate_expressions": "0", "compile_sort_description": "0"})
}

// Insert keeps the server from dropping rows as repeats, or refusing a first range that
// covers years. It names the columns, since INSERT … SELECT goes by position.
func (w *Work) Insert(to chsql.Name, columns []string, from string, settings map[string]string) upstream.Request {
	all := map[string]string{"insert_deduplicate": "0", "deduplicate_insert": "disable", "deduplicate_insert_select": "disable"}
	deduplicates := false
	for name, off := range all {
		deduplicates = deduplicates || !w.Conn.Server().Allows(name, off)
	}
	if w.Plan.Definition.Body.Incremental && w.Plan.Limits["max_partitions_per_insert_block"] == "" {
		all["max_partitions_per_insert_block"] = "0"
	}
	maps.Copy(all, settings)
	r := w.Request(chsql.InsertSelect(to, columns, from), all)
	if deduplicates { // then blocks go by their numbers, which never repeat
		r.Settings[string(upstream.NeedToken)], r.Needs = r.ID, append(r.Needs, upstream.NeedToken)
	}
	return r
}

// Do runs a statement that may take long, and ends it on the server if ctx ends.
func (w *Work) Do(ctx context.Context, r upstream.Request) error {
	defer w.KillIfEnded(ctx, r.ID)
	return w.Conn.Do(ctx, r)
}

// Rows is Do for a query.
func Rows[T any](ctx context.Context, w *Work, r upstream.Request) ([]T, error) {
	defer w.KillIfEnded(ctx, r.ID)
	return upstream.Rows[T](ctx, w.Conn, r)
}

// One is Do for a query that gives one row.
func One[T any](ctx context.Context, w *Work, r upstream.Request) (T, error) {
	defer w.KillIfEnded(ctx, r.ID)
	return upstream.One[T](ctx, w.Conn, r)
}

// KillIfEnded is a courtesy: a query that it misses ends with its connection, or is killed by the next leader.
func (w *Work) KillIfEnded(ctx context.Context, queryID string) {
	if ctx.Err() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	if w.Conn.Kill(ctx, upstream.QueryID(queryID)) == nil {
		_ = w.Conn.AwaitEnd(ctx, upstream.QueryID(queryID))
	}
}

// Decide runs a statement that publishes. Unless ctx ends, it no longer runs on the
// server afterwards, so the tables show what it did.
func (w *Work) Decide(ctx context.Context, r upstream.Request) error {
	r.ID, r.Before = r.ID+store.Decisive, func(ctx context.Context) error { return w.Term.Confirm(ctx, w.Conn) }
	err := w.Conn.Do(ctx, r)
	if !chsql.IsLost(err) {
		return err
	}
	pace := loop.Pace{First: 100 * time.Millisecond, Longest: time.Second}
	loop.Pause(ctx, pace.First) // it may be on its way
	return cmp.Or(loop.Until(ctx, pace, func() (bool, error) { return w.Conn.AwaitEnd(ctx, upstream.QueryID(r.ID)) == nil, nil }), err)
}

// Create makes a table or a view that is like one that exists.
func (w *Work) Create(ctx context.Context, sql string) error {
	return w.Conn.Do(ctx, upstream.Request{SQL: sql, Settings: w.Conn.Server().CopySettings()})
}

// Copy creates an empty table like source, under a uuid by which the view knows it as its
// own. It takes the source's storage clause, unless it is given another.
func (w *Work) Copy(ctx context.Context, name, source chsql.Name, storage string) (uuid string, err error) {
	if w.Conn.Has(upstream.AtomicDatabases) { // or the copy has the source's marker
		uuid = w.Plan.Definition.ID.NewTable()
	}
	if err := w.Create(ctx, strings.TrimSpace("CREATE TABLE "+name.SQL()+w.Conn.Dialect().UUIDClause(uuid)+" AS "+source.SQL()+" "+storage)); err != nil {
		return "", err
	}
	return uuid, w.Protect(ctx, name)
}

// CountStage counts the staged rows.
func (w *Work) CountStage(ctx context.Context) (uint64, error) {
	return One[uint64](ctx, w, w.Request("SELECT count() FROM "+w.Plan.Stage.SQL(), nil))
}
