package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
)

// tableIsReadOnly is the server's code for a replica that has lost its Keeper.
const tableIsReadOnly chsql.Code = 242

// Replica is a row of system.replicas. Its Path is "" if the table is not replicated.
type Replica struct {
	Path              string // the table's in the Keeper, which its replicas share
	Replicas          int
	OwnPath           string
	LastEntry, Pulled uint64 // of the replicas' log
	ReadOnly          bool
	Keeper            string // its name in the server's configuration
}

const mainKeeper = "default"

// FullPath is the Path as an engine takes it.
func (r Replica) FullPath() string {
	if r.Keeper == mainKeeper {
		return r.Path
	}
	return r.Keeper + ":" + r.Path
}

// Replica looks a table's replication up. It fails if the Keeper is out of reach.
func (c *Conn) Replica(ctx context.Context, name chsql.Name) (Replica, error) {
	keeper := "zookeeper_name"
	if !c.Has(AtomicDatabases) { // it has only one
		keeper = chsql.Literal(mainKeeper)
	}
	rows, err := Rows[Replica](ctx, c, Request{
		SQL: "SELECT zookeeper_path, total_replicas, replica_path, log_max_index, log_pointer, is_readonly OR is_session_expired, " + keeper +
			" FROM system.replicas WHERE " + Is("table", name),
		Settings: map[string]string{"log_queries": "0"},
	})
	if len(rows) == 0 {
		return Replica{}, err
	}
	if rows[0].ReadOnly {
		err = chsql.Errorf(tableIsReadOnly, "The replica of %s on %s is read-only: it has no session with its Keeper", name, c.Addr())
	}
	return rows[0], err
}

// StartedReplica is Replica for a table that a Replicated database may just have made, and then starts in the background.
func (c *Conn) StartedReplica(ctx context.Context, name chsql.Name) (r Replica, refusal error) {
	err := loop.Until(ctx, loop.Pace{First: 10 * time.Millisecond, Longest: 100 * time.Millisecond, Limit: 2 * time.Second}, func() (bool, error) {
		r, refusal = c.Replica(ctx, name)
		return !r.ReadOnly, nil
	})
	return r, cmp.Or(refusal, err)
}

// CatchUp waits until the server's replica of a table has all that was written to
// any replica before. SYSTEM SYNC REPLICA would need one more grant, wait for
// merges too, and on old servers never give up.
func (c *Conn) CatchUp(ctx context.Context, name chsql.Name, timeout time.Duration) error {
	// What is written from now on is not waited for, or a busy table would never do.
	var start Replica
	var last string
	err := loop.Until(ctx, loop.Pace{First: 5 * time.Millisecond, Longest: 200 * time.Millisecond, Limit: timeout}, func() (bool, error) {
		now, err := c.Replica(ctx, name)
		switch start = cmp.Or(start, now); {
		case err != nil || start.Path == "":
			return true, err
		case now.Pulled > start.LastEntry:
			last, err = c.lastQueued(ctx, name, now, last)
			return last == "", err
		case now.Pulled == 0 && start.LastEntry == 0: // which an empty log gives too
			entries, err := c.keeper(ctx, now, "toString(count())", now.Path+"/log", "1")
			return entries == "0", err
		}
		return false, nil
	})
	if !errors.Is(err, loop.ErrGaveUp) {
		return err
	}
	return chsql.Errorf(chsql.TimeoutExceeded, "The replica of %s on %s lacks rows that another replica has, perhaps one that is down: "+
		"see system.replication_queue", name, c.Addr())
}

// lastQueued names the last entry, up to limit if there is one, that brings the replica
// rows. It asks the Keeper, whose queue moves with the pointer: the server's copy comes later.
func (c *Conn) lastQueued(ctx context.Context, name chsql.Name, r Replica, limit string) (string, error) {
	condition := "name NOT IN (SELECT node_name FROM system.replication_queue WHERE " + Is("table", name) + " AND type IN ('MERGE_PARTS', 'MUTATE_PART'))"
	if limit != "" {
		condition += " AND name <= " + chsql.Literal(limit)
	}
	return c.keeper(ctx, r, "max(name)", r.OwnPath+"/queue", condition)
}

func (c *Conn) keeper(ctx context.Context, r Replica, value, path, condition string) (string, error) {
	if r.Keeper != mainKeeper {
		condition += " AND zookeeperName = " + chsql.Literal(r.Keeper)
	}
	found, err := One[string](ctx, c, Request{
		SQL:      fmt.Sprintf("SELECT %s FROM system.zookeeper WHERE path = %s AND %s", value, chsql.Literal(path), condition),
		Settings: map[string]string{"log_queries": "0"},
	})
	if chsql.HasCode(err, chsql.UnknownIdentifier) {
		err = chsql.Errorf(chsql.NotImplemented, "This server cannot show what is queued in the auxiliary Keeper %s, "+
			"so chrefresh cannot tell whether a replica there has all rows", chsql.Literal(r.Keeper))
	}
	return found, err
}

// MayHaveReplicated reports whether a write to a replica failed for its Keeper.
// It may have taken effect, and a repeat may succeed.
func MayHaveReplicated(err error) bool {
	const noKeeper, unknownStatusOfInsert = 225, 319
	return chsql.HasCode(err, noKeeper, tableIsReadOnly, unknownStatusOfInsert, chsql.KeeperException)
}
