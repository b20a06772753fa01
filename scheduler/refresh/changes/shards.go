package changes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// shards adds the table behind a Distributed one, on every live replica: a query may read any, also one that lags.
func (f *fingerprint) shards(ctx context.Context, t upstream.Table) error {
	table, _ := parser.ParseTable(t.Create)
	d, ok := table.Distribution()
	if !ok || d.Local.Database == "" {
		return errCannotTell
	}
	if err := f.computedColumns(ctx, t, table); err != nil {
		return err
	}
	shards, err := f.conn.OwnShards(ctx, d.Cluster)
	if shards == nil {
		return cmp.Or(err, errCannotTell)
	}
	parts, err := upstream.OnLive(ctx, f.conn, shards, func(conn *upstream.Conn) (*fingerprint, error) {
		part := &fingerprint{conn: conn, sum: sha256.New(), seen: map[chsql.Name]bool{}, readers: slices.Clone(f.readers), since: f.since, isShard: true}
		fmt.Fprintln(part.sum, conn.Addr(), conn.Returns())
		return part, loop.Steps(ctx, func(ctx context.Context) error { return part.table(ctx, d.Local) }, part.rights, part.checkFunctions)
	})
	for _, part := range parts {
		fmt.Fprintf(f.sum, "%x\n", part.sum.Sum(nil))
		f.now, f.then = append(f.now, part.now...), append(f.then, part.then...)
	}
	return err
}

// awaitShards is AwaitReplicas for those behind a Distributed table, any of which a query may read. It
// fails only for one that is seen to lag, or has lost its Keeper: the account need not reach a cluster that is only read.
func awaitShards(ctx context.Context, conn *upstream.Conn, t upstream.Table, timeout time.Duration) error {
	table, _ := parser.ParseTable(t.Create)
	d, _ := table.Distribution()
	shards, err := conn.OwnShards(ctx, d.Cluster)
	if err != nil {
		return err
	}
	shards = slices.DeleteFunc(shards, func(s upstream.Shard) bool { return len(s.Replicas) == 1 })
	refusals, _ := upstream.OnLive(ctx, conn, shards, func(there *upstream.Conn) (*chsql.Error, error) {
		return chsql.AsError(there.CatchUp(ctx, d.Local, timeout)), nil
	})
	lags := func(e *chsql.Error) bool {
		return e != nil && (e.Code == chsql.TimeoutExceeded || upstream.MayHaveReplicated(e))
	}
	if i := slices.IndexFunc(refusals, lags); i >= 0 {
		return refusals[i]
	}
	return ctx.Err()
}
