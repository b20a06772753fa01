package leader_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/fake"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/leader"
	"github.com/chrefresh/chrefresh/scheduler/refresh"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/catalog"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	lease = 10 * time.Second
	id    = "00000000-0000-0000-0000-000000000001"
)

func name(table string) chsql.Name { return chsql.Name{Database: "d", Table: table} }

// bed is a leader's neighbours: the store, in memory, and a runner whose attempts
// take a second to stage and one to publish.
type bed struct {
	*leader.Leader
	t          *testing.T
	server     *fake.Server
	catalog    *catalog.Catalog
	stop       func() error
	cannotTell bool   // what a recovery finds
	sound      bool   // what an audit finds
	observe    func() // runs under the leader's lock, at each row of the log

	mu        sync.Mutex
	stored    store.Batch
	logged    []view.LogEntry
	commands  []store.Received
	objects   []store.Object
	fault     func(context.Context) error // of a write of state
	logHangs  bool
	lastWrite time.Time
	events    []string
	log       strings.Builder
}

// test runs under a faked clock, which time.Sleep moves.
func test(t *testing.T, title string, run func(*testing.T, *bed)) {
	t.Run(title, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := &bed{t: t, server: fake.New(t), stored: store.NewBatch(), observe: func() {}}
			b.lead()
			defer func() { _ = b.stop() }()
			run(t, b)
		})
	})
}

// lead begins a term from what is stored.
func (b *bed) lead() {
	ctx, cancel := context.WithCancel(b.t.Context())
	b.catalog = catalog.New()
	snapshot := store.Snapshot{Batch: store.NewBatch()}
	snapshot.Add(b.stored)
	l := leader.New(ctx, leader.Options{
		Store: store.New(upstream.Servers{b.server.Conn}, "chrefresh", time.Hour), Catalog: b.catalog, Instance: "me",
		MaxConcurrency: 4, Lease: lease, Observe: func(view.LogEntry) { b.observe() }, Log: zerolog.New(b),
	}, term{b}, runner{b}, snapshot)
	ended := make(chan error, 1)
	go func() { ended <- l.Run(ctx) }()
	b.Leader, b.stop = l, sync.OnceValue(func() error { cancel(); return <-ended })
	synctest.Wait()
}

func (b *bed) creation(clause string) *message.Change {
	refresh, err := parser.ParseClause(clause)
	require.NoError(b.t, err)
	d := &view.Definition{ID: id, Revision: 1, Name: name("v"), Refresh: refresh, Body: &view.Body{Query: "hidden_query", Table: "(x UInt8)"}}
	return &message.Change{ID: "create", Epoch: 1, Names: []chsql.Name{d.Name}, Define: &message.Redefinition{Definition: d, NewUUID: id, Reset: true}}
}

// create makes the view d.v, whose first refresh begins at once.
func (b *bed) create(clause string) {
	b.server.Table(name("v"), id, "(x UInt8) ENGINE = Log")
	require.NoError(b.t, b.do(b.t.Context(), message.Command{Apply: b.creation(clause)}))
}

func (b *bed) with(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

// after lets time pass, and gives what the runner did meanwhile.
func (b *bed) after(d time.Duration) (events []string) {
	time.Sleep(d)
	synctest.Wait()
	b.with(func() { events, b.events = b.events, nil })
	return events
}

func (b *bed) Write(line []byte) (n int, err error) {
	b.with(func() { n, err = b.log.Write(line) })
	return n, err
}

type term struct{ *bed }

func (term) Epoch() uint64                                      { return 1 }
func (term) KeptName(k view.Kept) chsql.Name                    { return chsql.Name{Database: "stage", Table: k.Table} }
func (t term) Sites() []store.Site                              { return []store.Site{t} }
func (term) Visit(context.Context, []string) error              { return nil }
func (term) Locate(name chsql.Name) (chsql.Name, bool)          { return name, true }
func (t term) Conn() *upstream.Conn                             { return t.server.Conn }
func (t term) Drop(ctx context.Context, name chsql.Name) error  { return t.Conn().Drop(ctx, name) }
func (term) Compact(context.Context, time.Duration) error       { return nil }
func (term) AppendAudit(context.Context, []message.Audit) error { return nil }

func (t term) Objects(context.Context) (objects []store.Object, _ error) {
	t.with(func() { objects = t.objects })
	return objects, nil
}

func (t term) Commands(context.Context) (commands []store.Received, _ error) {
	t.with(func() { commands = slices.Clone(t.commands) })
	return commands, nil
}

func (t term) AppendLog(ctx context.Context, entries []view.LogEntry) error {
	var hangs bool
	if t.with(func() { hangs = t.logHangs }); hangs && len(entries) > 0 {
		_, err := fake.Hang(ctx)
		return err
	}
	t.with(func() { t.logged = append(t.logged, entries...) })
	return nil
}

func (t term) Release(ctx context.Context, batch store.Batch) error { return t.Write(ctx, batch) }

func (t term) Write(ctx context.Context, batch store.Batch) error {
	var fault func(context.Context) error
	if t.with(func() { fault = t.fault }); fault != nil {
		if err := fault(ctx); err != nil {
			return err
		}
	}
	t.with(func() { t.stored.Add(batch); t.lastWrite = time.Now() })
	return nil
}

type runner struct{ *bed }

func (r runner) note(event string) { r.with(func() { r.events = append(r.events, event) }) }

func (r runner) Run(term, abortable context.Context, record view.Record, owner refresh.Owner) refresh.Report {
	report := refresh.Report{Result: view.Result{Outcome: view.Interrupted}, Leftovers: []chsql.Name{{Database: "stage", Table: "leftover"}}}
	select {
	case <-abortable.Done():
	case <-time.After(time.Second):
	}
	if abortable.Err() != nil {
		r.note("aborted")
		return report
	}
	if _, err := owner.Permit(abortable); err != nil || owner.Intend(&view.Intent{Serial: record.State.Attempt.Serial, Stage: "staged", Mark: view.Mark{Boot: "boot", At: time.Now()}})(term) != nil {
		return report
	}
	time.Sleep(time.Second)
	r.note("published")
	report.Outcome = view.Success
	return report
}

func (r runner) Recover(_, _ context.Context, record view.Record, _ refresh.Owner) refresh.Report {
	if record.Storage.Intent == nil {
		return refresh.Report{Result: view.Result{Outcome: view.Interrupted}}
	}
	if r.note("recovered"); r.cannotTell {
		return refresh.Report{Result: view.Result{Outcome: view.Failed, Unknown: true}, Leftovers: []chsql.Name{{Database: "stage", Table: "staged_old"}}}
	}
	return refresh.Report{Result: view.Result{Outcome: view.Success}}
}

func (r runner) Audit(context.Context, view.Record) (*view.Mend, error) {
	if r.note("audited"); r.sound {
		return nil, nil //nolint:nilnil // nothing to mend
	}
	return &view.Mend{Cause: "rows are gone", Stop: true}, nil
}

func (runner) RollBack(context.Context, view.Record, *message.Change) error { return nil }

func (runner) RolledBack(context.Context, view.Record, *message.Change) (bool, error) {
	return true, nil
}

func (term) DropPolicies(context.Context, bool) error { return nil }

func (runner) Explain(context.Context, view.Record) ([]view.Fact, []chsql.Name, error) {
	return nil, nil, nil
}

func (term) AppendNotes(context.Context, []store.Note) error { return nil }

func (b *bed) do(ctx context.Context, c message.Command) error {
	_, err := b.Do(ctx, c)
	return err
}
