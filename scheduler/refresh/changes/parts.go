package changes

import (
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// parts adds what an insert, a mutation or a drop changes.
func (f *fingerprint) parts(ctx context.Context, t upstream.Table) error {
	table, err := parser.ParseTable(t.Create)
	if err != nil {
		return err
	}
	if err := f.computedColumns(ctx, t, table); err != nil {
		return err
	}
	// The numbers of parts outlast a merge, but are used again once a table is attached anew.
	// Hashes are the opposite. Merged parts linger for some minutes, and so can vouch for the numbers.
	hashes, err := upstream.One[struct{ Now, Then uint64 }](ctx, f.conn, upstream.Request{
		SQL: fmt.Sprintf("SELECT sumIf(sipHash64(name, hash_of_all_files) AS hash, active), "+
			"sumIf(hash, toUInt32(modification_time) <= %d AND (active OR toUInt32(remove_time) > %[1]d)) "+
			"FROM system.parts WHERE rows > 0 AND %s", f.since, upstream.Is("table", t.Name)),
		Settings: map[string]string{"max_threads": "1"},
	})
	if err != nil {
		return err
	}
	if mergesChangeValues(table) {
		hashes.Then = hashes.Now
	}
	f.now, f.then = append(f.now, hashes.Now), append(f.then, hashes.Then)
	partitions, err := ReadPartitions(ctx, f.conn, t.Name)
	if err != nil {
		return err
	}
	fmt.Fprintln(f.sum, partitions)
	// Half a mutation can leave the same numbers as all of it, so this look comes last.
	busy, err := Mutating(ctx, f.conn, t.Name)
	if err == nil && busy {
		return errCannotTell
	}
	return err
}

// mergesChangeValues reports whether a merge may do so without changing the number of rows.
func mergesChangeValues(table parser.Table) bool {
	return table.Clause("TTL") != "" || table.Local().Engine == "GraphiteMergeTree" ||
		slices.ContainsFunc(table.Elements, func(e parser.Element) bool { return e.Definition().HasTTL })
}

// computedColumns adds the expressions that are evaluated when the table is read: those
// of aliases, and the defaults of columns that some part does not have.
func (f *fingerprint) computedColumns(ctx context.Context, t upstream.Table, table parser.Table) error {
	var names []string
	expressions := map[string]string{}
	for _, e := range table.Elements {
		if _, expression := e.Computed(); e.Column != "" && expression != "" {
			names, expressions[e.Column] = append(names, e.Column), expression
		}
	}
	if len(names) == 0 {
		return nil
	}
	active := " WHERE active AND rows > 0 AND " + upstream.Is("table", t.Name)
	lacking, err := upstream.Rows[string](ctx, f.conn, upstream.SQL("SELECT arrayJoin(["+chsql.List(names, chsql.Literal)+"]) AS computed WHERE "+
		"countEqual((SELECT groupArray(column) FROM system.parts_columns"+active+upstream.Among("column", names)+"), computed) != "+
		"(SELECT count() FROM system.parts"+active+")"))
	for _, name := range lacking {
		if parser.CheckExpression(expressions[name]) != nil || parser.HasBareTime(expressions[name]) {
			return errCannotTell
		}
		f.functions = append(f.functions, parser.Functions(expressions[name])...)
	}
	return err
}
