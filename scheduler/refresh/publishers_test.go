package refresh_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/fake"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	partitionsOfStage = "DISTINCT partition_id.*database = 'stage'"
	tooManyParts      = 252
)

func column(values ...any) fake.Answer {
	return func(context.Context) (rows [][]any, err error) {
		for _, value := range values {
			rows = append(rows, []any{value})
		}
		return rows, nil
	}
}

func TestExchange(t *testing.T) {
	test(t, "its intent is handed over once, and stored first", func(t *testing.T, b *bed) {
		b.record.Storage.Filled, b.record.Definition.Refresh.Settings.KeepVersions = true, 1
		require.Equal(t, view.Success, b.run().Outcome)
		require.Equal(t, []string{"INTENT", "EXCHANGE"}, b.Sent(publishes))
		require.Len(t, b.intents, 1)
		require.True(t, view.ID(id).Owns(b.intents[0].Version.UUID) && b.intents[0].Version.UUID != id)
		require.True(t, view.ID(id).Owns(b.intents[0].Target) && b.intents[0].Target != id)
	})
	test(t, "a lost reply is not followed by a second one", func(t *testing.T, b *bed) {
		b.On("EXCHANGE", fake.Cut)
		b.On("system.processes", fake.Cut, fake.Row(1), fake.Row(0))
		b.stageHas(id)
		require.Equal(t, view.Success, b.run().Outcome)
		require.Equal(t, []string{"EXCHANGE", "processes", "processes", "processes"}, b.Sent("EXCHANGE|processes"))
	})
	for uuid, want := range map[string]view.Outcome{"new": view.Interrupted, "": view.Interrupted, "old": view.Success} {
		test(t, "recovery goes by the stage's uuid: "+uuid, func(t *testing.T, b *bed) {
			b.stageHas(uuid)
			require.Equal(t, want, b.recover(view.Intent{Method: "exchange", Target: "new"}).Outcome)
			require.Empty(t, b.Sent(publishes))
		})
	}
}

func TestRename(t *testing.T) {
	aside := func(b *bed, names string, exists ...fake.Answer) {
		b.On("EXISTS TABLE `stage`.`s_("+names+")`", fake.Row(1))
		b.On("SHOW CREATE TABLE `stage`", fake.Row("CREATE TABLE t "+plain))
		b.On("EXISTS TABLE `d`", exists...)
	}
	for names, want := range map[string][]string{"none": nil, "new": nil, "old": nil, "new|old": {"RENAME TABLE"}} {
		test(t, "recovery goes by the names: "+names, func(t *testing.T, b *bed) {
			b.On("EXISTS", fake.Row(0))
			aside(b, names, fake.Row(0))
			report := b.recover(view.Intent{Method: "rename"})
			require.Equal(t, names == "old" || want != nil, report.Outcome == view.Success)
			require.Equal(t, want, b.Sent(publishes))
			require.Len(t, report.Leftovers, 3)
		}, upstream.AtomicDatabases)
	}
	test(t, "it never gives the old table up", func(t *testing.T, b *bed) {
		aside(b, "new|old", fake.Row(0))
		began := time.Now()
		b.On("RENAME", func(context.Context) ([][]any, error) {
			if time.Since(began) < 2*time.Minute {
				return nil, chsql.Errorf(1, "no")
			}
			return nil, nil
		})
		require.Equal(t, view.Success, b.recover(view.Intent{Method: "rename"}).Outcome)
		require.Len(t, b.intents, 1)
		require.Contains(t, b.intents[0].Refusal, "with the old table at stage.s_old")
	}, upstream.AtomicDatabases)
}

func TestPartitions(t *testing.T) {
	const replicated = "(`x` UInt8 COMMENT ' PARTITION BY ') ENGINE = ReplicatedMergeTree('/t', 'r') "
	test(t, "one partition needs no look", func(t *testing.T, b *bed) {
		b.target(replicated + "ORDER BY x")
		require.Equal(t, view.Success, b.run().Outcome)
		require.Equal(t, []string{"INTENT", "REPLACE PARTITION ID 'all'"}, b.Sent(publishes))
	})
	test(t, "recovery repeats it, and empties the other partitions", func(t *testing.T, b *bed) {
		b.target(replicated + "PARTITION BY x ORDER BY x")
		b.stageHas("new")
		b.On("DISTINCT partition_id", column("2", "3"))
		b.On(partitionsOfStage, column("1", "2"))
		require.Equal(t, view.Success, b.recover(view.Intent{Method: "partitions"}).Outcome)
		require.Regexp(t, "'1'.*'2'.*'3'", b.Sent("REPLACE.*")[0])
	})
}

func TestMove(t *testing.T) {
	prepare := func(b *bed) {
		b.record.Definition.Refresh.Append = true
		b.stageHas("new")
		b.On("toInt64\\(count", func(context.Context) ([][]any, error) { return [][]any{{"a", 1}, {"b", 1}, {"", 9}}, nil })
	}
	test(t, "a refusal that moved nothing fails", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("MOVE", fake.Refuse(tooManyParts))
		b.On(partitionsOfStage, column("a", "b"))
		require.Equal(t, view.Failed, b.run().Outcome)
		require.Len(t, b.Sent("MOVE"), 1)
	})
	test(t, "one halfway moves the rest", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("MOVE", fake.Refuse(tooManyParts), fake.Refuse(tooManyParts), fake.Row())
		b.On(partitionsOfStage, column("b"))
		require.Equal(t, view.Success, b.run().Outcome)
		require.Equal(t, []string{"INTENT", "MOVE PARTITION ID 'a'", "MOVE PARTITION ID 'b'", "MOVE PARTITION ID 'b'"}, b.Sent(publishes))
		require.EqualValues(t, 9, b.intents[0].Block)
		require.Contains(t, b.intents[1].Refusal, "252")
	})
	test(t, "it insists for a minute", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("MOVE", fake.Refuse(tooManyParts))
		b.On(partitionsOfStage, column("b"))
		began := time.Now()
		require.Equal(t, view.Failed, b.run().Outcome)
		require.InDelta(t, 60, time.Since(began).Seconds(), 1)
	})
	test(t, "a part that a crash left in both tables is not moved", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("uptime", fake.Row(1))
		b.On("hash_of_all_files.*> 9", fake.Row("a_1_1_0", "a"))
		b.On(partitionsOfStage, column("b"))
		require.Equal(t, view.Success, b.recover(view.Intent{Method: "move", Block: 9}).Outcome)
		require.Equal(t, []string{"DROP PART 'a_1_1_0'", "MOVE PARTITION ID 'b'"}, b.Sent(publishes))
	})
}

func TestInsert(t *testing.T) {
	prepare := func(b *bed) {
		b.record.Definition.Refresh.Append = true
		b.target("(`x` UInt8) ENGINE = Log")
		b.stageHas("new")
	}
	test(t, "with a token it is repeated, through the same view", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("INSERT INTO \\S+passage", fake.Cut, fake.Refuse(chsql.KeeperException), fake.Row())
		require.Equal(t, view.Success, b.run().Outcome)
		sent := b.Sent(publishes)
		require.Equal(t, []string{"INTENT", sent[1], sent[1], sent[1]}, sent)
		require.True(t, b.intents[0].NeedsServer)
	})
	for name, c := range map[string]struct {
		logged  fake.Answer
		repeats int
	}{
		"whole": {fake.Row("", 0, 5), 0}, "in part": {fake.Row("Code: 210", 210, 2), 1}, "refused": {fake.Row("Code: 241", 241, 5), 1}, "not at all": {fake.Row(), 1},
	} {
		test(t, "without one the log decides: "+name, func(t *testing.T, b *bed) {
			prepare(b)
			b.On("count\\(\\) FROM `stage`", fake.Row(5))
			b.On("query_log", c.logged)
			require.Equal(t, view.Success, b.recover(view.Intent{Method: "insert"}).Outcome)
			require.Len(t, b.Sent(publishes), c.repeats)
		}, upstream.DeduplicationTokens)
	}
}

func TestSplice(t *testing.T) {
	const looks = "min\\(min_block_number\\)"
	prepare := func(b *bed) {
		b.record.Definition.Refresh.Settings.RangeColumn = "x"
		b.On("countIf", fake.Row("a", 0))
		b.On("system.mutations", fake.Row(0))
		b.On("_partition_id.*UNION ALL", func(context.Context) ([][]any, error) { return [][]any{{"a", 1}, {"", 99}}, nil })
	}
	rows := func(last, n int) fake.Answer { return fake.Row("a", 1, last, 0, n, 0) }
	test(t, "a write by another is copied too", func(t *testing.T, b *bed) {
		prepare(b)
		b.On(looks, rows(4, 2), rows(5, 3))
		require.Equal(t, view.Success, b.run().Outcome)
		require.Len(t, b.Sent("INSERT INTO \\S+_splice_"), 2)
		require.Equal(t, []string{"INTENT", "REPLACE PARTITION ID 'a'"}, b.Sent(publishes))
		require.EqualValues(t, 4, b.intents[0].Block)
	})
	test(t, "a steady writer fails it, and loses nothing", func(t *testing.T, b *bed) {
		prepare(b)
		b.On(looks, rows(1, 2), rows(2, 3), rows(2, 3), rows(3, 4), rows(3, 4), rows(4, 5))
		require.Contains(t, b.run().Exception, "Others keep writing")
		require.Equal(t, []string{"INTENT"}, b.Sent(publishes))
	})
	test(t, "a row outside the range is refused", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("countIf", fake.Row("a", 2))
		require.Contains(t, b.run().Exception, "2 result rows have x outside the range")
	})
	test(t, "a torn partition is replaced again before it is read", func(t *testing.T, b *bed) {
		prepare(b)
		b.stageHas("new")
		b.On("uptime", fake.Row(1))
		b.On("startsWith\\(name", column("s_splice_1"))
		b.On("hash_of_all_files", column("a"))
		b.On(looks, rows(4, 1))
		require.Equal(t, view.Success, b.recover(view.Intent{Method: "splice"}).Outcome)
		require.Equal(t, []string{"`s_splice_1`", "min(min", "min(min", "`s`"}, b.Sent("`s(_splice_1)?`$|min\\(min"))
	})
}

func TestJob(t *testing.T) {
	const statement = "OPTIMIZE TABLE t"
	prepare := func(b *bed) {
		b.record.Definition.Body = &view.Body{Text: statement, Definer: "service", Job: &view.Job{}}
	}
	for name, c := range map[string]struct {
		logged fake.Answer
		want   view.Outcome
	}{"done": {fake.Row("", 0, 0), view.Success}, "failed": {fake.Row("Code: 60", 60, 0), view.Failed}, "unknown": {fake.Row(), view.Failed}} {
		test(t, "after a lost reply the log decides: "+name, func(t *testing.T, b *bed) {
			prepare(b)
			b.On(statement, fake.Cut)
			b.On("query_log", fake.Cut, c.logged)
			report := b.run()
			require.Equal(t, c.want, report.Outcome)
			require.Equal(t, name == "unknown", report.Unknown)
			require.Equal(t, []string{"INTENT", statement}, b.Sent("INTENT|"+statement))
		})
	}
	test(t, "one that reached no server runs again", func(t *testing.T, b *bed) {
		prepare(b)
		b.On(statement, func(context.Context) ([][]any, error) { return nil, &chsql.Lost{Cause: io.EOF, Unsent: true} })
		require.Equal(t, view.Interrupted, b.run().Outcome)
		require.Empty(t, b.Sent("query_log"))
	})
}

func TestRollback(t *testing.T) {
	test(t, "the kept table gets the new columns, and tells afterwards that it is back", func(t *testing.T, b *bed) {
		kept := view.ID(id).NewTable()
		change := &message.Change{ID: "c", Rollback: &message.Rollback{View: id, Version: view.Version{Table: "kept", UUID: kept}}}
		b.On("DESCRIBE TABLE `stage`", fake.Row("old", "UInt8", "", ""))
		require.NoError(t, b.runner().RollBack(t.Context(), b.record, change))
		require.Equal(t, []string{"`kept` ADD COLUMN `x` UInt8", "`kept` AND `d`.`v`"}, b.Sent("`kept` .*"))

		for uuid, want := range map[string]bool{id: false, kept: true} {
			b.Table(b.record.Definition.Name, uuid, plain)
			done, err := b.runner().RolledBack(t.Context(), b.record, change)
			require.NoError(t, err)
			require.Equal(t, want, done)
		}
	})
}
