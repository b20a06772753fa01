// Package upsert owns how a result with unique_key becomes the two things that a publisher needs:
// the rows to store, in the stage, and the keys whose old rows go.
package upsert

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/definer"
)

// Deleted is the column in which rows that are sent to shards have the value of delete_if.
const Deleted = "chrefresh_deleted"

// Upsert is one attempt's.
type Upsert struct {
	*attempt.Work
	Query *definer.Query
	// Compute runs the query for the plan's range. Check judges the stage.
	Compute func(ctx context.Context, into chsql.Name) error
	Check   func(context.Context) error
	// Whole, if Compute gives one shard's rows, adds the keys of all to a table. A key may have been on any.
	Whole func(ctx context.Context, keys chsql.Name) error
}

// Fill is a publish.Fill.
func (u Upsert) Fill(ctx context.Context) (partitions []string, err error) {
	if u.Plan.Rebuild() != nil {
		err = u.fillRebuild(ctx)
	} else {
		err = u.fillRange(ctx)
	}
	if err != nil || u.Plan.GoesAside() {
		return nil, err
	}
	return u.Conn.Partitions(ctx, u.Plan.Stage)
}

func (u Upsert) fillRange(ctx context.Context) error {
	result, err := u.result(ctx)
	if err != nil {
		return err
	}
	return u.split(ctx, result.SQL())
}

// Gather fills a stage that has the target's types and the column Deleted, for shards to fetch from. The
// keys and delete_if are judged first, since those types may turn a NULL into a value.
func (u Upsert) Gather(ctx context.Context) error {
	result, err := u.result(ctx)
	if err != nil {
		return err
	}
	deleted, err := u.deleted(ctx)
	if err != nil {
		return err
	}
	columns := append(slices.Clone(u.Plan.Definition.Body.Columns), Deleted)
	return u.Do(ctx, u.Query.Request(u.Insert(u.Plan.Stage, columns, fmt.Sprintf("(SELECT *, %s AS %s FROM %s)", deleted, Deleted, result.SQL()), nil)))
}

// columns are those of a result, but for that of its step.
func (u Upsert) columns() []string {
	columns := slices.Clone(u.Plan.Definition.Body.Columns)
	if u.Whole != nil {
		return append(columns, Deleted)
	}
	return columns
}

func (u Upsert) result(ctx context.Context) (chsql.Name, error) {
	result, err := u.newResult(ctx)
	if err == nil {
		err = u.compute(ctx, result)
	}
	return result, err
}

// newResult makes a table for the rows as the query gives them, which no engine folds and no TTL removes.
func (u Upsert) newResult(ctx context.Context) (chsql.Name, error) {
	p, types := u.Plan, parser.Types(u.Plan.Shape.Elements)
	var columns []string
	for i, name := range p.Definition.Body.Columns {
		kind := p.Types[i]
		if kind == "Nullable(Nothing)" { // no table takes Nothing
			kind = "Nullable(String)"
		} else if parser.HasType(kind, "Nothing") {
			kind = types[name]
		}
		columns = append(columns, chsql.Column{Name: name, Type: kind}.SQL())
	}
	if u.Whole != nil {
		columns = append(columns, Deleted+" UInt8")
	}
	if p.Rebuild() != nil {
		columns = append(columns, stepColumn+" UInt32")
	}
	return u.create(ctx, u.Scratch("result"), columns, "")
}

func (u Upsert) create(ctx context.Context, table chsql.Name, columns []string, settings string) (chsql.Name, error) {
	if err := u.Create(ctx, "CREATE TABLE "+table.SQL()+" ("+strings.Join(columns, ", ")+") ENGINE = MergeTree ORDER BY tuple()"+settings); err != nil {
		return table, err
	}
	if len(u.Plan.Policies) == 0 {
		return table, nil
	}
	return table, u.Close(ctx, table)
}

// storedKey gives the key's columns of the result as the table would store them.
func (u Upsert) storedKey() []string {
	types := parser.Types(u.Plan.Shape.Elements)
	var key []string
	for _, name := range u.Plan.Definition.Refresh.Settings.UniqueKey {
		key = append(key, "CAST(assumeNotNull("+chsql.Identifier(name)+") AS "+parser.BaseType(types[name])+")")
	}
	return key
}

// compute fills a result, and refuses one in which a key does not name one row.
func (u Upsert) compute(ctx context.Context, result chsql.Name) error {
	p, types := u.Plan, parser.Types(u.Plan.Shape.Elements)
	key := p.Definition.Refresh.Settings.UniqueKey
	for _, name := range key {
		if !slices.Contains(p.Definition.Body.Columns, name) || types[name] == "" {
			return chsql.Errorf(chsql.ThereIsNoColumn, "unique_key %s is not a column of both the query and its table", chsql.ShortIdentifier(name))
		}
	}
	if err := u.Compute(ctx, result); err != nil || u.Whole != nil {
		return err
	}
	return u.checkKeys(ctx, result)
}

func (u Upsert) checkKeys(ctx context.Context, result chsql.Name) error {
	key := u.Plan.Definition.Refresh.Settings.UniqueKey
	isNull := chsql.List(key, func(name string) string { return "isNull(" + chsql.Identifier(name) + ")" })
	found, err := attempt.One[struct{ Nulls, Repeated uint64 }](ctx, u.Work, u.Query.Request(u.Request(fmt.Sprintf(
		"SELECT sum(chrefresh_null), countIf(chrefresh_rows > 1) FROM (SELECT count() AS chrefresh_rows, countIf(has([%s], 1)) AS chrefresh_null FROM %s GROUP BY %s)",
		isNull, result.SQL(), strings.Join(u.storedKey(), ", ")), nil)))
	switch names := chsql.List(key, chsql.ShortIdentifier); {
	case found.Nulls > 0:
		return chsql.Errorf(chsql.BadArguments, "%d result rows have NULL in unique_key (%s): filter them out, or give them a value", found.Nulls, names)
	case found.Repeated > 0:
		return chsql.Errorf(chsql.BadArguments, "%d values of unique_key (%s) are in the result more than once. "+
			"Have the query pick one row for each, as with argMax or LIMIT 1 BY", found.Repeated, names)
	}
	return err
}

// split gives the stage and the keys their rows.
func (u Upsert) split(ctx context.Context, result string) error {
	p, types := u.Plan, parser.Types(u.Plan.Shape.Elements)
	d, settings := p.Definition, p.Definition.Refresh.Settings
	var columns []string
	for _, name := range settings.UniqueKey {
		columns = append(columns, chsql.Column{Name: name, Type: parser.BaseType(types[name])}.SQL())
	}
	var durable string
	if u.Conn.Has(upstream.PartChecksums) { // without them, recovery would leave old rows beside the new
		durable = " SETTINGS fsync_after_insert = 1"
	}
	keys, err := u.create(ctx, u.Own(p.Keys().Table), columns, durable)
	if err != nil {
		return err
	}
	if err := u.Do(ctx, u.Query.Request(u.Insert(keys, settings.UniqueKey, result, nil))); err != nil {
		return err
	}
	if u.Whole != nil {
		if err := u.Whole(ctx, keys); err != nil {
			return err
		}
	}
	if settings.DeleteIf != "" {
		deleted, err := u.deleted(ctx)
		if err != nil {
			return err
		}
		result += " WHERE NOT " + deleted
	}
	if err := u.Do(ctx, u.Query.Request(u.Insert(p.Stage, d.Body.Columns, result, nil))); err != nil {
		return err
	}
	return u.Check(ctx)
}

// deleted is the condition for the rows of a result that remove their key.
func (u Upsert) deleted(ctx context.Context) (string, error) {
	d := u.Plan.Definition
	condition := d.Refresh.Settings.DeleteIf
	if condition == "" {
		return "0", nil
	}
	err := u.Trust.Condition(ctx, u.Conn, d.Body.Definer, condition)
	return "ifNull((" + u.Plan.Timed(condition) + "\n) != 0, 0)", chsql.Within("delete_if", err)
}
