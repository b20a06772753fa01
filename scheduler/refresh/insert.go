package refresh

import (
	"context"
	"errors"
	"fmt"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/store"
)

// insert feeds the target's materialized views and replicas, as moving parts would
// not. A repeat adds the rows again unless the target has a deduplication window.
func (a *attempt) insert(ctx context.Context) error {
	described, err := a.conn.Columns(ctx, a.stage)
	if err != nil {
		return err
	}
	columns, names := upstream.Plain(described)
	into, err := a.route(ctx, columns)
	if err != nil {
		return err
	}
	r := a.insertRequest(insertSelect(into, names, a.stage.SQL()), map[string]string{"max_threads": "1", "max_insert_threads": "1"})
	if !a.hasTokens() { // the server would take a slot that equals the last for a repeat
		r.Settings["log_queries"] = "1"
	} else if fitsLog(columns) {
		delete(r.Settings, "deduplicate_insert_select")
		r.Settings["insert_deduplicate"], r.Settings["deduplicate_insert"], r.Settings[string(upstream.NeedToken)] = "1", "enable", a.stage.Table
		r.Needs = append(r.Needs, upstream.NeedToken, upstream.NeedOneReader, upstream.NeedOneWriter)
	}
	r.ID, r.RunsOn = a.insertID(), !a.conn.Has(upstream.LoggedCancel)
	return a.decideAs(ctx, r)
}

func (a *attempt) hasTokens() bool { return a.conn.Has(upstream.DeduplicationTokens) }

func (a *attempt) insertID() string { return a.intent.QueryID + ":insert" + store.Decisive }

// insertAgain is insert for one that may have been sent. A server without
// deduplication tokens is asked first what became of it.
func (a *attempt) insertAgain(ctx context.Context) error {
	if !a.hasTokens() || a.Definition.Body.Inline { // which may have been sent without one
		if done, err := a.wasInserted(ctx); done || err != nil {
			return err
		}
	}
	return a.insert(ctx)
}

// wasInserted errs toward a repeat, which doubles rows but loses none.
func (a *attempt) wasInserted(ctx context.Context) (bool, error) {
	end, err := a.loggedEnd(ctx, a.insertID())
	if errors.Is(err, errUnknown) || err == nil && end.failure != nil && !end.lostClient() {
		return false, nil
	} else if err != nil {
		return false, err
	}
	// One that its connection took along has read only a part.
	if staged, err := a.countStage(ctx); err != nil || end.readRows < staged {
		return false, err
	}
	if end.failure == nil || !hasParts(a.target.Engine) {
		return true, nil
	}
	// It ran on without its client, and the broken connection hides any other failure.
	written, err := a.value(ctx, fmt.Sprintf("SELECT count() FROM system.parts WHERE %s AND modification_time >= %s",
		upstream.Is("table", a.target.Name), "(SELECT min(query_start_time) FROM system.query_log WHERE "+upstream.QueryID(a.insertID())+")"))
	return written != "0", err
}
