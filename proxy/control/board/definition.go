package board

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/systables"
)

const changesShown = 20

// Definition is what only a user may see who may read the view's. It is empty for any other.
type Definition struct {
	SQL     string
	Changes []Change // the newest first
	Shards  []Shard
}

// Change is a row of the control log.
type Change struct {
	At                    time.Time
	User, Action, Details string
}

// Shard is where one part of the view's rows stands.
type Shard struct {
	Number int
	// Server is the replica that has done its last refresh, and Rows are those that it then had.
	Server string
	Rows   int64
	State  ShardState
}

// ShardState is in the words of the page.
type ShardState string

// The states, of which the first that holds is shown.
const (
	ShardDown       ShardState = "down" // the replica of its last refresh is
	ShardPublishing ShardState = "publishing"
	ShardBehind     ShardState = "behind" // it lacks a result that other shards may show
	ShardUnfilled   ShardState = "no result yet"
	ShardPublished  ShardState = "published"
)

// Definition asks nothing of the user's session.
func (b *Board) Definition(ctx context.Context, v *View) (d Definition, err error) {
	if !v.Defined {
		return d, nil
	}
	if v.BuiltIn {
		table, err := b.r.Conn.Table(ctx, v.Definition.Name)
		return Definition{SQL: table.Create}, err
	}
	if v.Definition.Body.Text == "" { // a table that was restored without its view has no id by which to find its changes
		return d, nil
	}
	if d.SQL, err = b.statement(ctx, v); err != nil {
		return d, err
	}
	if d.Changes, err = b.changes(ctx, v); err != nil {
		return d, err
	}
	d.Shards, err = b.shards(ctx, v)
	return d, err
}

func (b *Board) statement(ctx context.Context, v *View) (shape string, err error) {
	if !v.Definition.IsJob() {
		if shape, err = systables.Shape(ctx, b.r, v.Record); err != nil {
			return "", err
		}
	}
	return systables.Formatted(ctx, b.r, v.Definition, shape)
}

func (b *Board) changes(ctx context.Context, v *View) ([]Change, error) {
	rows, err := upstream.Rows[struct {
		At                    int64
		User, Action, Details string
	}](ctx, b.r.Store.Conn(), upstream.Quiet(fmt.Sprintf("SELECT toInt64(toUInt32(event_time)), user, action, details FROM %s AND action != 'REFRESH' ORDER BY number DESC LIMIT %d",
		own(b.r.Store.AuditTable(), v), changesShown)))
	changes := make([]Change, len(rows))
	for i, row := range rows {
		changes[i] = Change{moment(1000 * row.At), row.User, row.Action, row.Details}
	}
	return changes, err
}

func (b *Board) shards(ctx context.Context, v *View) (shards []Shard, err error) {
	var addrs []string
	for _, s := range v.Storage.Shards {
		addrs = append(addrs, s.Server)
	}
	members, err := b.r.Conn.Members(ctx, addrs)
	for i, m := range members {
		conn, err := b.r.Conn.Peer(m)
		if err != nil {
			return nil, err
		}
		shard := Shard{Number: i + 1, Server: m.Addr, Rows: v.Storage.Shards[i].Rows, State: shardState(v.Record, i)}
		if !conn.IsUp() {
			shard.State = ShardDown
		}
		shards = append(shards, shard)
	}
	return shards, err
}

func shardState(r view.Record, i int) ShardState {
	intent, stored := r.Storage.Intent, r.Storage.Shards[i]
	switch unfinished := intent != nil && i < len(intent.Shards) && intent.Shards[i].Intent != nil && !intent.Shards[i].Done; {
	case unfinished && r.State.Attempt != nil:
		return ShardPublishing
	case unfinished || stored.Behind:
		return ShardBehind
	case !stored.Filled:
		return ShardUnfilled
	}
	return ShardPublished
}
