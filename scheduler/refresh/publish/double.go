package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// sessionTimeout is how long the Keeper may take to notice that a server is gone.
const sessionTimeout = 45 * time.Second

// double replaces all rows of a partitioned table in a Replicated database. A table like it gets the stage's
// parts, and once each live replica has those, the two are exchanged through the database's log. That statement does
// not name the staging database. Its fence is the double's DROP, which the log puts before it or after.
type double struct{ versioned }

func suitsDouble(p attempt.Plan, _ *upstream.Server) bool { return p.Double != nil }

// PlanDouble gives nil where partitions have to be replaced one by one, or there is only one.
func PlanDouble(ctx context.Context, w *attempt.Work) (*view.Double, error) {
	p, shape := w.Plan, w.Plan.Target.Shape()
	if p.Log == nil || p.Mode != view.ReplacesAll || p.GoesAside() || shape.Clause("PARTITION BY") == "" || len(shape.EngineArgs) == 0 || !strings.Contains(shape.EngineArgs[0], "{uuid}") {
		return nil, nil //nolint:nilnil // a fixed path in the Keeper has room for one table
	}
	// Whoever may read the database could read the double past these.
	restricted, err := upstream.OnLive(ctx, w.Conn, p.Log, func(conn *upstream.Conn) (bool, error) {
		return upstream.One[bool](ctx, conn, upstream.Quiet(fmt.Sprintf("SELECT count() FROM (SELECT 1 FROM system.row_policies WHERE %s UNION ALL "+
			"SELECT 1 FROM system.grants WHERE is_partial_revoke AND database = %s AND table IS NOT NULL AND startsWith(%s, ifNull(table, '')))",
			upstream.Is("table", p.Target.Name), chsql.Literal(p.Target.Name.Database), chsql.Literal(p.Target.Name.Table))))
	})
	if err != nil || slices.Contains(restricted, true) {
		return nil, err
	}
	name := chsql.Name{Database: p.Target.Name.Database, Table: w.NewName("double").Table + w.Term.DoubleSuffix()}
	return &view.Double{Name: name, UUID: p.Definition.ID.NewTable(), Replaces: p.Target.Name}, nil
}

// CreateDouble makes the plan's, unless it is there.
func CreateDouble(ctx context.Context, w *attempt.Work) error {
	d := w.Plan.Double
	if err := w.Conn.SyncDatabase(ctx, d.Name.Database); err != nil {
		return err
	}
	exists, err := w.Conn.Exists(ctx, d.Name)
	if err == nil && !exists {
		w.Trail.Tables = append(w.Trail.Tables, d.Name)
		err = w.Create(ctx, "CREATE TABLE "+d.Name.SQL()+w.Conn.Dialect().UUIDClause(d.UUID)+" AS "+d.Replaces.SQL())
	}
	if err == nil {
		_, err = w.Conn.StartedReplica(ctx, d.Name)
	}
	return err
}

func (d *double) Prepare(ctx context.Context, w *attempt.Work, fill Fill) error {
	p, began := w.Plan, time.Now()
	if err := d.versioned.Prepare(ctx, w, fill); err != nil {
		return err
	}
	if err := CreateDouble(ctx, w); err != nil {
		return err
	}
	ids, err := w.Conn.Partitions(ctx, p.Stage)
	if err == nil {
		err = alterUnlogged(ctx, w, p.Double.Name, ids, func(id string) string { return "ATTACH PARTITION ID " + chsql.Literal(id) + " FROM " + p.Stage.SQL() })
	}
	if u, ok := errors.AsType[attempt.Unfinished](err); ok { // nobody reads the double
		err = u.Cause
	}
	if err != nil {
		return unlessAltered(ctx, w, err)
	}
	return awaitReplicas(ctx, w, ReplicaTimeout+3*time.Since(began))
}

// awaitReplicas returns once each of the table's has the double's rows, or is not live.
func awaitReplicas(ctx context.Context, w *attempt.Work, timeout time.Duration) error {
	return cmp.Or(loop.AtOnce(w.Plan.Log, func(_ int, shard upstream.Shard) error {
		if w.Plan.Routing != "" && !shard.HasLocal() { // it has a table of its own
			return nil
		}
		return awaitShard(ctx, w, shard, timeout)
	})...)
}

func awaitShard(ctx context.Context, w *attempt.Work, shard upstream.Shard, timeout time.Duration) error {
	name := w.Plan.Double.Name
	return cmp.Or(loop.AtOnce(shard.Replicas, func(i int, m upstream.Member) (failure error) {
		err := loop.Until(ctx, loop.Pace{First: 10 * time.Millisecond, Longest: 500 * time.Millisecond, Limit: sessionTimeout}, func() (bool, error) {
			conn, err := w.Conn.Reach(ctx, m)
			if err == nil {
				err = conn.SyncDatabase(ctx, name.Database)
			}
			if err == nil {
				err = conn.CatchUp(ctx, name, timeout)
			}
			if failure = err; m.IsLocal || !chsql.IsLost(err) && !upstream.MayHaveReplicated(err) {
				return true, chsql.Reworded(err, name.String(), "the new "+w.Plan.Target.Name.String())
			}
			active, err := w.Conn.IsActive(ctx, name.Database, shard.Number, i+1)
			return !active, err
		})
		if errors.Is(err, loop.ErrGaveUp) {
			return chsql.Errorf(chsql.NetworkError, "The replica %s is live, but chrefresh cannot see whether it has the new rows: %v", m.Addr, failure)
		}
		return err
	})...)
}

func (d *double) Intent(ctx context.Context, w *attempt.Work) (view.Intent, error) {
	intent, err := d.versioned.Intent(ctx, w)
	intent.Double, intent.Anywhere, intent.Target = w.Plan.Double, true, w.Plan.Double.UUID
	if err != nil {
		return intent, err
	}
	if w.Plan.Definition.Target() != intent.Double.Replaces { // another table may have that name by now
		return intent, attempt.RunAgain("the view was renamed meanwhile")
	}
	made, err := w.Conn.ShowCreate(ctx, intent.Double.Name)
	now, failure := w.FindTarget(ctx)
	if err = cmp.Or(err, failure); err == nil && (!createSame(made.Create, now.Create) || (attempt.Target{Table: made}).Shape().Comment != now.Shape().Comment) {
		err = attempt.RunAgain("the view's table was altered meanwhile")
	}
	return intent, err
}

func (*double) Publish(ctx context.Context, w *attempt.Work) error {
	return ExchangeDouble(ctx, w, w.Plan.Double)
}

func (*double) Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	return SettleDouble(ctx, w, intent.Double)
}

// ExchangeDouble publishes on all shards.
func ExchangeDouble(ctx context.Context, w *attempt.Work, d *view.Double) error {
	refusal := w.Decide(ctx, w.Request("EXCHANGE TABLES "+d.Name.SQL()+" AND "+d.Replaces.SQL(), w.Conn.Server().CopySettings()))
	if refusal != nil && !chsql.IsException(refusal) {
		return refusal
	}
	err := SettleDouble(ctx, w, d)
	if refusal != nil && errors.As(err, new(attempt.Again)) {
		return refusal
	}
	return err
}

// SettleDouble drops whichever table has the double's name, and then sees which has the other. The DROP
// has no SYNC, with which a long reader on any server would hold up all DDL of the database.
func SettleDouble(ctx context.Context, w *attempt.Work, d *view.Double) error {
	database := d.Name.Database
	settings := w.Conn.Server().CopySettings()
	settings["max_table_size_to_drop"], settings["database_atomic_wait_for_drop_and_detach_synchronously"] = "0", "0"
	err := w.Conn.SyncDatabase(ctx, database)
	if err == nil {
		err = w.Conn.Do(ctx, w.Request("DROP TABLE IF EXISTS "+d.Name.SQL(), settings))
	}
	var target upstream.Table
	if err == nil {
		target, err = w.Conn.ShowCreate(ctx, d.Replaces)
	}
	switch {
	case chsql.HasCode(err, chsql.UnknownDatabase), err == nil && target.UUID != d.UUID:
		return attempt.RunAgain(notPublished)
	case chsql.IsException(err):
		return attempt.Unfinished{Cause: err}
	case err != nil:
		return err
	}
	awaitLog(ctx, w, database)
	return nil
}

// awaitLog lets a reader on any live server see what is published. One that fails gets it from the log later.
func awaitLog(ctx context.Context, w *attempt.Work, database string) {
	ctx, cancel := context.WithTimeout(ctx, ReplicaTimeout)
	defer cancel()
	shards, _ := w.Conn.Shards(ctx, database)
	_, _ = upstream.OnLive(ctx, w.Conn, shards, func(conn *upstream.Conn) (struct{}, error) { return struct{}{}, conn.SyncDatabase(ctx, database) })
}
