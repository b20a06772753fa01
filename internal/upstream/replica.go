package upstream

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// tableIsReadOnly is the server's code for a replica that has lost its Keeper.
const tableIsReadOnly view.Code = 242

// Replica is a row of system.replicas. Its Path is "" if the table is not replicated.
type Replica struct {
	Path     string // the table's in the Keeper, which its replicas share
	Replicas int

	ownPath           string
	lastEntry, pulled uint64 // of the replicas' log
}

// Replica looks a table's replication up. It fails if the Keeper is out of reach.
func (c *Conn) Replica(ctx context.Context, name view.Name) (r Replica, err error) {
	rows, err := c.Query(ctx, Request{
		SQL: "SELECT zookeeper_path, total_replicas, replica_path, log_max_index, log_pointer, is_readonly OR is_session_expired " +
			"FROM system.replicas WHERE " + Is("table", name),
		Settings: map[string]string{"log_queries": "0"},
	})
	if err != nil || len(rows) == 0 {
		return r, err
	}
	row := rows[0]
	r.Path, r.ownPath = row[0], row[2]
	r.Replicas, _ = strconv.Atoi(row[1])
	r.lastEntry, _ = strconv.ParseUint(row[3], 10, 64)
	r.pulled, _ = strconv.ParseUint(row[4], 10, 64)
	if row[5] == "1" {
		err = view.Errorf(tableIsReadOnly, "The replica of %s on %s is read-only: it has no session with its Keeper", name, c.Addr())
	}
	return r, err
}

// CatchUp waits until the server's replica of a table has all that was written to
// any replica before. SYSTEM SYNC REPLICA would need one more grant, wait for
// merges too, and on old servers never give up.
func (c *Conn) CatchUp(ctx context.Context, name view.Name, patience time.Duration) error {
	start, err := c.Replica(ctx, name)
	if err != nil || start.Path == "" {
		return err
	}
	giveUp := time.Now().Add(patience)
	for now, pause := start, 5*time.Millisecond; time.Now().Before(giveUp); pause = min(2*pause, 200*time.Millisecond) {
		if behind, err := c.isBehind(ctx, name, now, start.lastEntry); err != nil || !behind {
			return err
		}
		if err := Pause(ctx, pause); err != nil {
			return err
		}
		if now, err = c.Replica(ctx, name); err != nil {
			return err
		}
	}
	return view.Errorf(view.TimeoutExceeded, "The replica of %s on %s lacks rows that another replica has, perhaps one that is down: "+
		"see system.replication_queue", name, c.Addr())
}

func (c *Conn) isBehind(ctx context.Context, name view.Name, r Replica, entry uint64) (bool, error) {
	// The queue in the Keeper moves with the pointer; the server's own copy comes later.
	waiting := fmt.Sprintf("path = %s AND name NOT IN (SELECT node_name FROM system.replication_queue WHERE %s AND type IN ('MERGE_PARTS', 'MUTATE_PART'))",
		view.Literal(r.ownPath+"/queue"), Is("table", name))
	switch {
	case r.pulled == 0 && entry == 0: // which an empty log gives too
		waiting = "path = " + view.Literal(r.Path+"/log")
	case r.pulled <= entry:
		return true, nil
	}
	count, err := c.Value(ctx, Request{SQL: "SELECT count() FROM system.zookeeper WHERE " + waiting, Settings: map[string]string{"log_queries": "0"}})
	return count != "0", err
}

// MayHaveReplicated reports whether a write to a replica failed for its Keeper.
// It may have taken effect, and a repeat may succeed.
func MayHaveReplicated(err error) bool {
	const noKeeper, unknownStatusOfInsert = 225, 319
	return view.HasCode(err, noKeeper, tableIsReadOnly, unknownStatusOfInsert, view.KeeperException)
}
