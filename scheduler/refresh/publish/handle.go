package publish

import (
	"context"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// A Replicated database with several shards sends an ALTER of partitions to all of them, where our stage
// is missing, and all later DDL would wait behind it. So the ALTER goes to a handle: one more replica of the shard's
// table, in the staging database, which lives for a moment and fetches nothing.

// handleInfix follows the stage's name in that of a handle.
const handleInfix = "_handle_"

// wouldBeLogged is the server's code UNKNOWN_FORMAT_VERSION: see upstream.NeedNoLog.
const wouldBeLogged chsql.Code = 287

// alterUnlogged is alter for a table that is like the target, and may be in a Replicated database.
func alterUnlogged(ctx context.Context, w *attempt.Work, table chsql.Name, ids []string, action func(id string) string) error {
	if len(w.Plan.Log) < 2 || len(ids) == 0 {
		if err := alter(ctx, w, table, ids, nil, action); !chsql.HasCode(err, wouldBeLogged) { // or a shard has just come
			return err
		}
	}
	handle, err := newHandle(ctx, w, table)
	if err != nil {
		return err
	}
	refusal := alter(ctx, w, handle, ids, map[string]string{"alter_sync": "0"}, action)
	if refusal != nil && !chsql.IsException(refusal) {
		return refusal
	}
	if err := w.Conn.CatchUp(ctx, table, ReplicaTimeout); chsql.IsException(err) { // only the handle has the parts
		return attempt.Unfinished{Cause: err}
	} else if err != nil {
		return err
	}
	_ = w.Conn.Drop(ctx, handle) // others' statements would wait for it. It also goes with the attempt.
	return refusal
}

func newHandle(ctx context.Context, w *attempt.Work, table chsql.Name) (chsql.Name, error) {
	handle := uniqueName(w, handleInfix)
	replica, err := w.Conn.Replica(ctx, table)
	if err != nil {
		return handle, err
	}
	if replica.Path == "" {
		return handle, chsql.Errorf(chsql.UnknownTable, "The Replicated table %s is gone", table)
	}
	if _, err := w.Copy(ctx, handle, table, w.Plan.Target.Shape().Replica(replica.FullPath(), "chrefresh_"+uuid.NewString()[:8]).Storage); err != nil {
		return handle, err
	}
	return handle, stopFetches(ctx, w, handle)
}

func stopFetches(ctx context.Context, w *attempt.Work, handle chsql.Name) error {
	return w.Conn.Exec(ctx, "SYSTEM STOP FETCHES "+handle.SQL())
}

// ownHandles is for a recovery. One may have parts that the table lacks, and after a restart it fetches again.
func ownHandles(ctx context.Context, w *attempt.Work) error {
	handles, err := ownTables(ctx, w, handleInfix)
	for _, handle := range handles {
		if err == nil {
			err = stopFetches(ctx, w, handle)
		}
	}
	return err
}
