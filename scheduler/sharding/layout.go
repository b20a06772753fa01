// Package sharding owns what a view's table means on a cluster: which shards have its rows, which of
// them gets a row, and whether each can compute its own.
package sharding

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// Layout is a table whose rows are on shards.
type Layout struct {
	parser.Distribution
	Shards []upstream.Shard
	// Through is the Distributed table. Without one, the table is in a Replicated database, and each
	// shard has what the view's query gives there.
	Through *parser.Table
}

var sharedMacro = regexp.MustCompile(`\{(uuid|database|table)\}`)

// Of gives nil for a table that all servers have whole. log has the shards of its database, if that is Replicated.
func Of(ctx context.Context, conn *upstream.Conn, name chsql.Name, table parser.Table, log []upstream.Shard) (_ *Layout, err error) {
	d, ok := table.Distribution()
	if !ok {
		if len(log) < 2 || !table.IsReplicated() || len(table.EngineArgs) == 0 || !strings.Contains(sharedMacro.ReplaceAllString(table.EngineArgs[0], ""), "{") {
			return nil, nil //nolint:nilnil // see above
		}
		return &Layout{Distribution: parser.Distribution{Cluster: name.Database, Local: name}, Shards: log}, nil
	}
	refuse := func(cause string) (*Layout, error) {
		return nil, chsql.Errorf(chsql.NotImplemented, "A view cannot write to the Distributed table %s: %s", name, cause)
	}
	if !conn.Has(upstream.Definers) {
		return refuse("that needs ClickHouse 24.8 or later")
	}
	l := &Layout{Distribution: d, Through: &table}
	switch l.Shards, err = conn.Shards(ctx, d.Cluster); {
	case err != nil:
		return nil, err
	case d.Local.Database == "":
		return refuse("it must name the database of its shards' tables")
	case !slices.ContainsFunc(l.Shards, upstream.Shard.HasLocal):
		return refuse("the upstream " + conn.Addr() + " is not in its cluster, " + chsql.Literal(d.Cluster))
	case d.Key == "" && len(l.Shards) > 1:
		return refuse("it has no sharding key, and so takes no rows")
	case l.start(len(l.Shards)) == 0:
		return refuse("all shards of its cluster have the weight 0")
	}
	return l, nil
}

// start is the first of a shard's slots, of which it has as many as its weight.
func (l *Layout) start(shard int) (slot uint64) {
	for _, s := range l.Shards[:shard] {
		slot += s.Weight
	}
	return slot
}

// Route is an expression that gives the same number for all rows of one shard. The server takes
// a key for an unsigned number of 32 or 64 bits, and its remainder for the slot.
func (l *Layout) Route() string {
	if len(l.Shards) == 1 {
		return "toUInt64(0)"
	}
	var starts []uint64
	for i, s := range l.Shards {
		if s.Weight > 0 {
			starts = append(starts, l.start(i))
		}
	}
	return fmt.Sprintf("toUInt64(roundDown(if(position(toTypeName(%[1]s), '64') > 0, toUInt64(%[1]s), toUInt64(toUInt32(%[1]s))) %% %d, [%s]))",
		l.Key, l.start(len(l.Shards)), chsql.List(starts, func(n uint64) string { return strconv.FormatUint(n, 10) }))
}

// Holds is the condition for a shard's rows, given their Route. Shards count from 0.
func (l *Layout) Holds(shard int, route string) string {
	if l.Shards[shard].Weight == 0 {
		return "materialize(0)"
	}
	return fmt.Sprintf("%s = %d", route, l.start(shard))
}

// Sent gives the columns that an INSERT into the Distributed table takes to the shards.
func (l *Layout) Sent(ctx context.Context, conn *upstream.Conn, name chsql.Name) (names, types []string, err error) {
	columns, err := conn.Columns(ctx, name)
	for _, c := range columns {
		if c.Default == "" || c.Default == "DEFAULT" {
			names, types = append(names, c.Name), append(types, c.Type)
		}
	}
	return names, types, err
}

// Digest changes whenever rows would go elsewhere.
func (l *Layout) Digest() string {
	return l.Local.SQL() + l.Route() + strconv.Itoa(len(l.Shards))
}
