package leader_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/fake"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	staging    = 500 * time.Millisecond
	publishing = 1500 * time.Millisecond
)

func (b *bed) failWrites(err error) {
	b.with(func() { b.fault = func(context.Context) error { return err } })
}

func (b *bed) logCount(text string) (n int) {
	b.with(func() { n = strings.Count(b.log.String(), text) })
	return n
}

func TestATerm(t *testing.T) {
	test(t, "runs each slot, stores it, and drops its stage", func(t *testing.T, b *bed) {
		b.create("EVERY 1 MINUTE")
		require.Len(t, b.after(150*time.Second), 3)
		b.with(func() {
			require.Len(t, b.logged, 3)
			require.True(t, b.stored.Records[id].Storage.Filled)
			require.Nil(t, b.stored.Records[id].Storage.Intent)
			require.LessOrEqual(t, time.Since(b.lastWrite), lease/4, "the lease is renewed")
		})
		require.Len(t, b.server.Sent("DROP TABLE.*leftover"), 3)
	})
	test(t, "lets an attempt publish before it ends, and the next repeats nothing", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		b.after(publishing)
		require.NoError(t, b.stop())
		b.lead()
		require.Equal(t, []string{"published"}, b.after(11*time.Minute))
	})
	test(t, "aborts one that is staging, and the next runs it again", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		b.after(staging)
		require.NoError(t, b.stop())
		b.lead()
		require.Equal(t, []string{"aborted", "published"}, b.after(time.Minute))
	})
	test(t, "ends when it is deposed, and leaves its intent to the next", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		b.after(publishing)
		b.failWrites(store.ErrDeposed)
		b.after(lease)
		require.ErrorIs(t, b.stop(), store.ErrDeposed)
		require.Empty(t, b.server.Sent("DROP"))
		b.failWrites(nil)
		b.lead()
		require.Equal(t, []string{"recovered"}, b.after(time.Minute))
	})
}

func TestAFlush(t *testing.T) {
	test(t, "that comes as an attempt ends has its row", func(t *testing.T, b *bed) {
		rows := make(chan int, 1)
		b.observe = func() {
			go func() {
				if b.do(t.Context(), message.Command{}) == nil {
					b.with(func() { rows <- len(b.logged) })
				}
			}()
			for range 10_000 { // the faked clock stands still while the lock is wanted
				runtime.Gosched()
			}
		}
		b.create("EVERY 1 YEAR")
		require.Equal(t, 1, <-rows)
	})
}

func TestAnUnknownOutcome(t *testing.T) {
	test(t, "stops the view, and keeps the attempt's tables", func(t *testing.T, b *bed) {
		b.create("EVERY 1 MINUTE")
		b.after(publishing)
		b.failWrites(store.ErrDeposed)
		require.Error(t, b.stop())
		b.failWrites(nil)
		b.cannotTell, b.objects = true, []store.Object{{Name: chsql.Name{Database: "stage", Table: "staged_old"}}}
		b.lead()
		require.Equal(t, []string{"published", "recovered"}, b.after(11*time.Minute))
		require.Equal(t, view.HaltUnknown, b.catalog.All()[0].State.Halt)
		require.Empty(t, b.server.Sent("DROP"))
	})
}

func TestAStoreThatFails(t *testing.T) {
	test(t, "a log that hangs does not cost the lease, nor its rows", func(t *testing.T, b *bed) {
		b.with(func() { b.logHangs = true })
		b.create("EVERY 1 YEAR")
		for range 100 {
			b.after(time.Second)
			b.with(func() { require.Less(t, time.Since(b.lastWrite), lease/2) })
		}
		b.with(func() { b.logHangs = false })
		b.after(lease)
		b.with(func() { require.Len(t, b.logged, 1) })
	})
	test(t, "a write without an answer times out within half a lease", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		var once sync.Once
		began := time.Now()
		b.with(func() {
			b.fault = func(ctx context.Context) (err error) {
				if time.Since(began) > staging { // the intent's
					once.Do(func() { _, err = fake.Hang(ctx) })
				}
				return err
			}
		})
		require.Empty(t, b.after(time.Second+lease/2))
		require.Equal(t, []string{"published"}, b.after(2*time.Second))
		require.NoError(t, b.Trouble())
		require.Equal(t, 1, b.logCount("cannot write to the store"))
	})
	test(t, "a write that needs longer gets through in the end", func(t *testing.T, b *bed) {
		b.with(func() {
			b.fault = func(ctx context.Context) error {
				slow, cancel := context.WithTimeout(ctx, lease*3/4)
				defer cancel()
				<-slow.Done()
				return ctx.Err()
			}
		})
		b.create("EVERY 1 YEAR")
		require.Equal(t, []string{"published"}, b.after(time.Minute))
		b.failWrites(nil)
	})
	test(t, "nothing is published, acknowledged or dropped until it is back", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		b.failWrites(errors.New("the disk is full"))
		require.Empty(t, b.after(time.Minute))
		require.ErrorContains(t, b.do(t.Context(), message.Command{Control: &message.Control{Verb: view.Start}}), "the disk is full")
		require.Equal(t, 1, b.logCount("the disk is full"))

		began := time.Now()
		require.NoError(t, b.do(t.Context(), message.Command{}), "a reader of the log does not wait")
		require.Less(t, time.Since(began), time.Second)

		b.failWrites(nil)
		require.Equal(t, []string{"published"}, b.after(time.Minute))
	})
}

func TestCommandsOfOtherInstances(t *testing.T) {
	test(t, "each is answered once, also beside one that cannot be read", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		b.after(time.Minute)
		b.with(func() {
			b.commands = []store.Received{
				{ID: "garbled", Err: errors.New("no JSON")},
				{ID: "refresh", Command: message.Command{Control: &message.Control{Verb: view.Refresh, Views: []view.ID{id}}}},
				{ID: "stale", Command: message.Command{Begin: b.creation("EVERY 1 DAY")}},
			}
		})
		require.Equal(t, []string{"published"}, b.after(time.Minute))
		require.Equal(t, 1, b.logCount("no JSON"))
		b.with(func() {
			require.ErrorContains(t, b.stored.Answers["garbled"].Err(), "no JSON")
			require.NoError(t, b.stored.Answers["refresh"].Err())
			require.ErrorIs(t, b.stored.Answers["stale"].Err(), message.Conflict{})
		})
	})
}

func TestAChange(t *testing.T) {
	rename := func() message.Command {
		return message.Command{Begin: &message.Change{ID: "rename", Instance: "other", Verb: "RENAME", Names: []chsql.Name{name("v"), name("w")}}}
	}
	nameOf := func(b *bed) string { r, _ := b.catalog.Get(id); return r.Definition.Name.Table }
	test(t, "waits for an attempt that is publishing", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		b.after(publishing)
		require.NoError(t, b.do(t.Context(), rename()))
		require.Equal(t, []string{"published"}, b.after(0))
	})
	test(t, "keeps one from publishing until it ends, and the view follows its table", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		require.NoError(t, b.do(t.Context(), rename()))
		require.Empty(t, b.after(lease))
		require.ErrorContains(t, b.do(t.Context(), rename()), "another statement is changing the same tables")
		b.server.Table(name("w"), id, "(x UInt8) ENGINE = Log")
		require.NoError(t, b.do(t.Context(), message.Command{End: &message.End{Change: "rename", Succeeded: true}}))
		require.Equal(t, "w", nameOf(b))
		require.Equal(t, []string{"published"}, b.after(lease))
	})
	test(t, "is ended by the tables if its instance falls silent, also in the next term", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		require.NoError(t, b.do(t.Context(), rename()))
		require.NoError(t, b.stop())
		b.server.Table(name("w"), id, "(x UInt8) ENGINE = Log")
		b.server.On("system.processes", fake.Row(1))
		b.lead()
		b.after(5 * time.Minute)
		require.Equal(t, "v", nameOf(b), "its statement still runs")
		b.server.On("system.processes", fake.Cut, fake.Row(0))
		b.after(lease)
		require.Equal(t, "w", nameOf(b))
		require.Equal(t, 1, b.logCount("cannot find out what a statement did"))
	})
	test(t, "whose table did not come defines nothing, and its hidden view goes", func(t *testing.T, b *bed) {
		require.NoError(t, b.do(t.Context(), message.Command{Apply: b.creation("EVERY 1 DAY")}))
		require.Empty(t, b.after(time.Second))
		require.Empty(t, b.catalog.All())
		require.Len(t, b.server.Sent("DROP TABLE.*hidden_query"), 1)
	})
}

func TestARowThatTheLogRefusesOutlivesItsLeader(t *testing.T) {
	test(t, "and is written once", func(t *testing.T, b *bed) {
		b.with(func() { b.logHangs = true })
		b.create("EVERY 1 YEAR")
		require.Equal(t, []string{"published"}, b.after(2*lease))
		_ = b.stop()
		require.Empty(t, b.logged)
		b.logHangs = false
		for range 2 {
			b.lead()
			b.after(lease)
			require.NoError(t, b.stop())
			require.Len(t, b.logged, 1)
			require.Equal(t, view.Success, b.logged[0].Outcome)
		}
	})
}

func TestASweep(t *testing.T) {
	test(t, "drops only what nothing needs, or can come to need", func(t *testing.T, b *bed) {
		b.after(5*time.Minute - publishing)
		b.create("EVERY 1 YEAR")
		object := func(database, table string, age time.Duration) store.Object {
			return store.Object{Name: chsql.Name{Database: database, Table: table}, Age: age, Stale: database == "stage"}
		}
		b.with(func() {
			b.objects = []store.Object{
				object("stage", "staged_splice_1", 0), object("stage", strings.ReplaceAll(id, "-", "")+"_1_1_snapshot", 0), object("stage", "stray", 0),
				object("chrefresh", "hidden_query", 9*time.Hour), object("chrefresh", "hidden_young", time.Minute), object("chrefresh", "hidden_old", 9*time.Hour),
			}
		})
		b.after(lease)
		require.ElementsMatch(t, []string{"`stray` SYNC", "`hidden_old` SYNC", "`leftover` SYNC"}, b.server.Sent("`\\w+` SYNC"))
	})
}
