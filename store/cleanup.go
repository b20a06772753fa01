package store

import (
	"context"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Compact removes the rows that nobody will read again. Those that stand
// for deletions stay for age.
func (t *Term) Compact(ctx context.Context, age time.Duration) error {
	if err := t.dropClaims(ctx); err != nil {
		return err
	}
	if err := t.expire(ctx); err != nil {
		return err
	}
	state := t.store.Name("state").SQL()
	now, err := upstream.One[int64](ctx, t.conn, upstream.SQL("SELECT toUnixTimestamp(now())"))
	if err != nil {
		return err
	}
	old := fmt.Sprintf("deleted AND at < toDateTime(%d) - %d", now, int(age.Seconds()))
	count, err := upstream.One[uint64](ctx, t.conn, upstream.SQL("SELECT count() FROM "+state+" WHERE "+old))
	if err != nil || count == 0 {
		return err
	}
	// It merges first, or an older row of the same key could come back.
	err = t.conn.Do(ctx, upstream.Request{SQL: "OPTIMIZE TABLE " + state + " FINAL", Deadline: upstream.WhileRunning, Needs: []upstream.Need{upstream.NeedWholeOptimize}})
	if err != nil {
		return err
	}
	return t.conn.Exec(ctx, "ALTER TABLE "+state+" DELETE WHERE "+old)
}

// expire stands for TTL on a server without it.
func (t *Term) expire(ctx context.Context) error {
	if t.conn.Dialect().HasTTL() {
		return nil
	}
	s := t.store
	for table, expiry := range map[chsql.Name]string{s.Name("commands"): commandExpiry, s.LogTable(): "expires", s.AuditTable(): "expires", s.notesTable(): "expires"} {
		ids, err := upstream.Rows[string](ctx, t.conn, upstream.SQL("SELECT _partition_id FROM "+table.SQL()+" GROUP BY _partition_id HAVING max("+expiry+") < now()"))
		for _, id := range ids {
			if err == nil {
				err = t.conn.Exec(ctx, "ALTER TABLE "+table.SQL()+" DROP PARTITION ID "+chsql.Literal(id))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Object is a hidden object, a table in the staging database, or what is left of an earlier term.
type Object struct {
	Name chsql.Name // without a table for a whole database
	Age  time.Duration
	// Stale is for what an earlier term or any attempt left, whatever its age.
	Stale bool
}

// objects lists everything on a server that exists only while something stored refers to it.
func (t *Term) objects(ctx context.Context, conn *upstream.Conn) ([]Object, error) {
	if err := t.Enter(ctx, conn); err != nil {
		return nil, err
	}
	earlier, err := t.earlierStagings(ctx, conn)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, epoch := range earlier {
		objects = append(objects, Object{Name: chsql.Name{Database: t.store.staging(epoch)}, Stale: true})
	}
	database, staging := chsql.Literal(t.store.database), chsql.Literal(t.Staging())
	type row struct {
		Name    chsql.Name
		Seconds int64
		Stale   bool
	}
	rows, err := upstream.Rows[row](ctx, conn, upstream.SQL(fmt.Sprintf(
		"SELECT database, name, now() - metadata_modification_time, "+
			"database = %[1]s AND startsWith(name, '%[4]s') AND toUInt64OrZero(substring(name, %[5]d)) < %[6]d AS stale FROM system.tables "+
			"WHERE database IN (%[1]s, %[2]s) AND (stale OR if(database = %[1]s, startsWith(name, '%[3]s') OR startsWith(name, '%[7]s'), 1))",
		database, staging, hiddenPrefix, termPrefix, len(termPrefix)+1, t.Epoch(), view.WitnessPrefix)))
	if err == nil && conn == t.conn && t.home == nil && conn.Has(upstream.Definers) {
		var doubles []row
		doubles, err = upstream.Rows[row](ctx, conn, upstream.Quiet("SELECT database, name, 0, 1 FROM system.tables WHERE database IN "+
			"(SELECT name FROM system.databases WHERE engine = '"+upstream.ReplicatedDatabase+"') AND endsWith(name, "+chsql.Literal(t.DoubleSuffix())+")"))
		rows = append(rows, doubles...)
	}
	isOurs := conn != t.conn || t.home != nil
	for _, r := range rows {
		if r.Name == t.stateView() {
			isOurs = true
		} else {
			objects = append(objects, Object{r.Name, time.Duration(r.Seconds) * time.Second, r.Stale || r.Name.Database == t.Staging()})
		}
	}
	if err == nil && !isOurs {
		return nil, ErrDeposed
	}
	return objects, err
}
