package upstream

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// tableIsReadOnly is the server's code for a replica that has lost its Keeper.
const tableIsReadOnly chsql.Code = 242

// Replica is a row of system.replicas. Its Path is "" if the table is not replicated.
type Replica struct {
	Path     string // the table's in the Keeper, which its replicas share
	Replicas int

	ownPath           string
	lastEntry, pulled uint64 // of the replicas' log
}

// Replica looks a table's replication up. It fails if the Keeper is out of reach.
func (c *Conn) Replica(ctx context.Context, name chsql.Name) (r Replica, err error) {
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
		err = chsql.Errorf(tableIsReadOnly, "The replica of %s on %s is read-only: it has no session with its Keeper", name, c.Addr())
	}
	return r, err
}

// CatchUp waits until the server's replica of a table has all that was written to
// any replica before. SYSTEM SYNC REPLICA would need one more grant, wait for
// merges too, and on old servers never give up.
func (c *Conn) CatchUp(ctx context.Context, name chsql.Name, patience time.Duration) error {
	start, err := c.Replica(ctx, name)
	if err != nil || start.Path == "" {
		return err
	}
	giveUp, pause := time.Now().Add(patience), 5*time.Millisecond
	// What is written from now on is not waited for, or a busy table would never do.
	for now, last := start, ""; time.Now().Before(giveUp); pause = min(2*pause, 200*time.Millisecond) {
		switch {
		case now.pulled > start.lastEntry:
			if last, err = c.lastQueued(ctx, name, now, last); err != nil || last == "" {
				return err
			}
		case now.pulled == 0 && start.lastEntry == 0: // which an empty log gives too
			if entries, err := c.keeper(ctx, "toString(count())", now.Path+"/log", "1"); err != nil || entries == "0" {
				return err
			}
		}
		if err := Pause(ctx, pause); err != nil {
			return err
		}
		if now, err = c.Replica(ctx, name); err != nil {
			return err
		}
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
	return c.keeper(ctx, "max(name)", r.ownPath+"/queue", condition)
}

func (c *Conn) keeper(ctx context.Context, value, path, condition string) (string, error) {
	return c.Value(ctx, Request{
		SQL:      fmt.Sprintf("SELECT %s FROM system.zookeeper WHERE path = %s AND %s", value, chsql.Literal(path), condition),
		Settings: map[string]string{"log_queries": "0"},
	})
}

// MayHaveReplicated reports whether a write to a replica failed for its Keeper.
// It may have taken effect, and a repeat may succeed.
func MayHaveReplicated(err error) bool {
	const noKeeper, unknownStatusOfInsert = 225, 319
	return chsql.HasCode(err, noKeeper, tableIsReadOnly, unknownStatusOfInsert, chsql.KeeperException)
}
