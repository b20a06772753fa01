// Package ledger owns refreshing a view by its changes. A table has, for each part of the view's sources, a count
// and a checksum of its rows by key. A key is dirty if its total over the active parts differs from that at the last
// refresh. Rows are only ever added to that table, so what the view has is decided by a number that is stored with the result.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/definer"
)

// large is the number of source rows from which it pays to ask whether a full refresh is cheaper.
const large = 1_000_000

// Decision is what an attempt has to do.
type Decision struct {
	// Whole is why it computes everything, or "".
	Whole string
	// Keys is how many it computes otherwise. With none there is nothing to do.
	Keys uint64
}

// Book is one attempt's work on the ledger.
type Book struct {
	Decision
	w     *attempt.Work
	query *definer.Query
	// dry says that nobody will publish, so that only the decision matters.
	dry bool

	last view.Ledger // as it was stored, if that still holds
	next view.Ledger
	seen look
	// changes are those up to next's listing, if there is one.
	changes changes
}

// Open decides. Whatever the server refuses on the way is a reason to compute everything.
func Open(ctx context.Context, w *attempt.Work, query *definer.Query, dry bool) (*Book, error) {
	b := &Book{w: w, query: query, dry: dry}
	if w.Plan.Storage.Ledger != nil {
		b.last = *w.Plan.Storage.Ledger
	}
	err := b.decide(ctx)
	if cause, ok := errors.AsType[unknowable](err); ok || chsql.IsException(err) {
		b.Decision, b.changes = Decision{Whole: string(cause)}, changes{}
		if !ok {
			b.Whole = "the look for changes failed: " + chsql.AsError(err).Error()
		}
		if b.next.Recipe == b.last.Recipe { // its checksums stay good
			b.next = b.last
		} else {
			b.next = view.Ledger{Recipe: b.next.Recipe, Proof: b.next.Proof}
		}
		b.next.Redo, err = "the last refresh could not tell what had changed", nil
	}
	if p := b.next.Proof; err == nil && p.Obstacle != "" && w.Plan.Definition.Refresh.Settings.RefreshMode == view.Strict && !dry {
		err = p.Refusal()
	}
	return b, err
}

// unknowable is why an attempt cannot tell what has changed.
type unknowable string

func (u unknowable) Error() string { return string(u) }

// Ledger is what holds once the attempt has published, or has found nothing to do.
func (b *Book) Ledger() *view.Ledger { return new(b.next) }

func (b *Book) decide(ctx context.Context) error {
	cause, err := b.prove(ctx)
	if err != nil {
		return err
	}
	switch proof := b.next.Proof; {
	case proof.Blind:
		b.Whole = proof.Obstacle
		return nil
	case b.seen.Mutating != "":
		return unknowable(fmt.Sprintf("a mutation of %s has yet to finish: see system.mutations", b.seen.Mutating))
	}
	cause = cmp.Or(cause, b.whyWhole())
	b.next.Bounds = [2][]int64{b.seen.Bounds, b.seen.Bounds}
	if cause == "" && b.seen.Parts == b.last.Parts && !b.last.Pending && !b.last.Unscanned && len(b.movedWindows()) == 0 {
		b.next = b.last
		return nil
	}
	if cause == "" || !b.dry {
		if b.changes, err = b.find(ctx, cause == ""); err != nil {
			return err
		}
	}
	if b.Whole = cmp.Or(cause, b.changes.whole); b.Whole == "" {
		b.Keys, b.next.Target = b.changes.keys, b.last.Target
		b.keepWindows()
	} else if b.next.Proof.Key == "" { // which is what the user can mend
		b.Whole = b.next.Proof.Obstacle
	}
	return nil
}

// whyWhole gives the reasons that are not in the sources' rows.
func (b *Book) whyWhole() string {
	switch p := b.w.Plan; {
	case p.Rebuild() != nil || p.State.LastSuccess.IsZero():
		return "the view is built anew"
	case p.Model != p.Target.Name:
		return "the view's table gets a new shape"
	case b.last.Redo != "":
		return b.last.Redo
	case b.seen.Size == 0 && b.last.Parts != 0:
		return "the record of its sources' parts is gone"
	case b.seen.Target != b.last.Target:
		return "the view's table was changed by another's write, its TTL or its engine"
	}
	return ""
}

// find lists and scans the parts. It compares them with the last ones only if that is of use.
func (b *Book) find(ctx context.Context, compares bool) (changes, error) {
	if err := b.checkColumns(ctx); err != nil {
		return changes{}, err
	}
	if err := b.openTable(ctx); err != nil {
		return changes{}, err
	}
	var carried uint64
	if compares && b.last.Pending {
		carried = b.last.Listing
	}
	c, err := b.settle(ctx, comparison{from: b.last, compares: compares, carried: carried, windows: compares, maySkipScan: true})
	b.next.Listing, b.next.Parts, b.next.Unscanned = c.listing, c.parts, c.unscanned
	return c, err
}
