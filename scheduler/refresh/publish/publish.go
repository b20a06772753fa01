// Package publish owns the ways in which staged rows become visible. Each has a file,
// with its recovery in it, and a line in ways.
//
// Every statement that publishes names the staging database, so it fails once
// another instance leads.
package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// Publisher is one way to publish, for one attempt. Its errors say by their type what
// comes next: see attempt.Again, Unfinished and Unknown, and chsql.Lost.
type Publisher interface {
	// Prepare makes the stage, has fill fill it, and does whatever else is slow. Readers see
	// nothing of it, and the attempt can still be aborted.
	Prepare(ctx context.Context, w *attempt.Work, fill Fill) error
	// Intent takes a last look at the target, and says what Recover will need.
	Intent(ctx context.Context, w *attempt.Work) (view.Intent, error)
	// Publish is called once that is stored.
	Publish(ctx context.Context, w *attempt.Work) error
	// Recover finishes a Publish of which any part may have been done, or finds that none was.
	// It is called until it can tell, perhaps on a new Publisher in another process.
	Recover(ctx context.Context, w *attempt.Work, intent view.Intent) error
}

// Fill computes the rows into the stage, and checks them. For a range it gives their partitions.
type Fill func(context.Context) (partitions []string, err error)

// notPublished is the reason when a Recover finds that nothing was done.
const notPublished = "it was interrupted before it published"

type way struct {
	method    view.Method // is stored, so it never changes
	suits     func(attempt.Plan, *upstream.Server) bool
	publisher Publisher
}

// ways are in order of preference.
func ways() []way {
	return []way{
		{"statement", suitsJob, &job{}},
		{"restore", suitsRestore, restore{}},
		{"rollback", suitsRollback, rollback{}},
		{"aside", suitsAside, &aside{}},
		{"move", suitsMove, &move{}},
		{"insert", suitsInsert, &insert{}},
		{"swap", suitsSwap, &swap{}},
		{"splice", suitsSplice, &splice{}},
		{"double", suitsDouble, &double{}},
		{"partitions", suitsPartitions, &partitions{}},
		{"rename", suitsRename, rename{}},
		{"exchange", func(attempt.Plan, *upstream.Server) bool { return true }, &exchange{}},
	}
}

// Choose gives the first method that suits a plan on a server.
func Choose(p attempt.Plan, server *upstream.Server) view.Method {
	all := ways()
	return all[slices.IndexFunc(all, func(w way) bool { return w.suits(p, server) })].method
}

// New gives a publisher for one attempt.
func New(method view.Method) (Publisher, error) {
	for _, w := range ways() {
		if w.method == method {
			return w.publisher, nil
		}
	}
	return nil, attempt.Unknown(fmt.Sprintf("It is unknown what was published, since this chrefresh does not have the method %q", method))
}
