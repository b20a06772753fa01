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
	test(t, "its intent is stored first, and its mark follows", func(t *testing.T, b *bed) {
		b.record.Storage.Filled, b.record.Definition.Refresh.Settings.KeepVersions = true, 1
		require.Equal(t, view.Success, b.run().Outcome)
		require.Equal(t, []string{"INTENT", "EXCHANGE"}, b.Sent(publishes))
		require.Equal(t, view.Tally{Rows: 2, Block: 1}, b.intents[1].Mark.After)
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
	test(t, "a table that came after the last look is put back", func(t *testing.T, b *bed) {
		b.On("EXCHANGE", fake.Row())
		b.stageHas("stranger")
		require.Equal(t, view.Interrupted, b.run().Outcome)
		require.Equal(t, []string{"INTENT", "EXCHANGE", "EXCHANGE"}, b.Sent(publishes))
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
		b.On("FROM system.databases", fake.Row("Atomic"))
		b.target(replicated + "ORDER BY x")
		require.Equal(t, view.Success, b.run().Outcome)
		require.Equal(t, []string{"INTENT", "REPLACE PARTITION ID 'all'"}, b.Sent(publishes))
	})
	test(t, "recovery repeats it, and empties the other partitions", func(t *testing.T, b *bed) {
		b.On("FROM system.databases", fake.Row("Atomic"))
		b.target(replicated + "PARTITION BY x ORDER BY x")
		b.stageHas("new")
		b.On("min\\(min_block_number\\)", func(context.Context) ([][]any, error) {
			return [][]any{{"2", 1, 1, 1, 1, 0}, {"3", 1, 1, 1, 1, 0}}, nil
		})
		b.On(partitionsOfStage, column("1", "2"))
		require.Equal(t, view.Success, b.recover(view.Intent{Method: "partitions"}).Outcome)
		require.Regexp(t, "'1'.*'2'.*'3'", b.Sent("REPLACE.*")[0])
	})
}

func TestMove(t *testing.T) {
	prepare := func(b *bed) {
		b.record.Definition.Refresh.Append = true
		b.stageHas("new")
		b.On("HAVING parts", func(context.Context) ([][]any, error) { return [][]any{{"a", 1, 0}, {"b", 1, 9}}, nil })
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
	test(t, "it insists for a minute, and then stops the view", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("MOVE", fake.Refuse(tooManyParts))
		b.On(partitionsOfStage, column("b"))
		began := time.Now()
		report := b.run()
		require.True(t, report.Unknown)
		require.Contains(t, report.Exception, "A part of the result is published")
		require.InDelta(t, 60, time.Since(began).Seconds(), 1)
	})
	test(t, "a part that a crash left in both tables is not moved", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("uptime", fake.Row(1))
		b.On(partsOf("s"), parts("a x 1 1 5", "b y 2 2 5"))
		b.On(partsOf("v"), parts("b y 9 9 5", "a x 10 10 5"))
		b.On(partitionsOfStage, column("b"))
		require.Equal(t, view.Success, b.recover(view.Intent{Method: "move", Block: 9}).Outcome)
		require.Equal(t, []string{"DROP PART 'a_1_1'", "MOVE PARTITION ID 'b'"}, b.Sent(publishes))
	})
	test(t, "after a restart, one that has not begun is not carried out", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("uptime", fake.Row(1))
		b.On(partitionsOfStage, column("a"))
		require.Equal(t, view.Interrupted, b.recover(view.Intent{Method: "move", Block: 9, Rows: map[string]int64{"a": 9}}).Outcome)
		require.Empty(t, b.Sent(publishes))
	})
	test(t, "a part with the number and the size of a lost one is not taken for it", func(t *testing.T, b *bed) {
		prepare(b)
		b.record.Definition.Body.Incremental, b.record.Storage.Bound = true, id
		b.record.Storage.Marks = []view.Mark{
			{After: view.Tally{Rows: 1, Block: 1}, Part: "a x"}, {Before: view.Tally{Rows: 1, Block: 1}, After: view.Tally{Rows: 2, Block: 2}, Part: "a y"},
		}
		b.On(partsOf("v"), parts("a x 1 1 1"), parts("a y 1 1 1"))
		for _, stops := range []bool{false, true} {
			mend, err := b.runner().Audit(t.Context(), b.record)
			require.NoError(t, err)
			require.Equal(t, stops, mend.Stop)
		}
	})
	test(t, "a leader whose staging database is gone leaves the verdict to the next", func(t *testing.T, b *bed) {
		b.On("system.databases", fake.Row(""))
		term, end := context.WithTimeout(t.Context(), time.Minute)
		defer end()
		b.record.Storage.Intent = &view.Intent{Serial: 3, Stage: "s", Method: "move"}
		require.Equal(t, view.Interrupted, b.runner().Recover(term, term, b.record, b).Outcome)
		require.Error(t, term.Err())
	})
	test(t, "a table that is away leaves it in doubt", func(t *testing.T, b *bed) {
		prepare(b)
		b.On("create_table_query.*name = 'v'", fake.Row())
		require.True(t, b.recover(view.Intent{Method: "move"}).Unknown)
	})
	for rows, want := range map[string][]string{"14": {"DROP PART 'a_1_1'"}, "15": nil} {
		test(t, "once that has merged, the rows must add up: "+rows, func(t *testing.T, b *bed) {
			prepare(b)
			b.On("uptime", fake.Row(1))
			b.On(partsOf("s"), parts("a x 1 1 5"))
			b.On(partsOf("v"), parts("a z 1 10 "+rows))
			b.On("RowBinary", column("a_1_1"))
			require.Equal(t, want == nil, b.recover(view.Intent{Method: "move", Block: 9, Rows: map[string]int64{"a": 9}}).Unknown)
			require.Equal(t, want, b.Sent(publishes))
		})
	}
}

func TestInsert(t *testing.T) {
	const (
		deduplicating = plain + " SETTINGS non_replicated_deduplication_window = 10"
		log           = "(`x` UInt8) ENGINE = Log"
	)
	logged := func(code, read int) fake.Answer {
		return func(context.Context) ([][]any, error) {
			return [][]any{{map[bool]string{true: "failed"}[code != 0], code, read, 0}, {"", 0, 1, 1}}, nil
		}
	}
	nothing, noLog := fake.Row("", 0, 1, 1), fake.Row()
	for name, c := range map[string]struct {
		table     string
		logged    fake.Answer
		restarted bool
		blocks    int // 9 before
		want      string
	}{
		"it has ended well":                 {log, logged(0, 5), true, 0, "done"},
		"it never came":                     {log, nothing, false, 0, "repeated"},
		"it was refused, and undone":        {log, logged(241, 3), false, 0, "failed"},
		"the log may have lost it":          {log, nothing, true, 0, "stopped"},
		"there is no log":                   {log, noLog, false, 0, "stopped"},
		"the table has no new part":         {plain, noLog, false, 9, "repeated"},
		"the table has one":                 {plain, nothing, true, 10, "stopped"},
		"it was refused halfway":            {plain, logged(241, 3), false, 10, "stopped"},
		"the table knows its token":         {deduplicating, noLog, true, 19, "repeated"},
		"the table may have forgotten that": {deduplicating, noLog, true, 20, "stopped"},
	} {
		test(t, name, func(t *testing.T, b *bed) {
			b.record.Definition.Refresh.Append = true
			b.target(c.table)
			b.stageHas("new")
			b.On("count\\(\\) FROM `stage`", fake.Row(5))
			b.On("query_log", c.logged)
			b.On("uptime", fake.Row(c.restarted))
			b.On("AS last", fake.Row(c.blocks))
			b.On("merge_tree_settings", fake.Row("0"))
			report, got := b.recover(view.Intent{Method: "insert", Block: 9}), "done"
			switch {
			case len(b.Sent(publishes)) > 0:
				got = "repeated"
			case report.Unknown:
				got = "stopped"
				require.Contains(t, report.Exception, "SYSTEM START VIEW")
			case report.Outcome != view.Success:
				got = "failed"
			}
			require.Equal(t, c.want, got, report.Exception)
		})
	}
}

func TestSplice(t *testing.T) {
	const looks = "min\\(min_block_number\\)"
	prepare := func(b *bed) {
		b.record.Definition.Refresh.Settings.RangeColumn = "x"
		b.On("countIf", fake.Row("a", 0))
		b.On("detached_parts", fake.Row("a_1_1_0")) // so it cannot be swapped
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
	test(t, "a write in the instant of the replacing stops the view", func(t *testing.T, b *bed) {
		prepare(b)
		b.On(looks, rows(4, 2))
		b.On(partsOf("v"), parts("a x 1 4 2"), fake.Row("a_5_5_0", "a", "y", 5, 5, 5, 1, 0, 0))
		report := b.run()
		require.True(t, report.Unknown)
		require.Contains(t, report.Exception, "a_5_5_0")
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
		b.On(partsOf("s_splice_1"), parts("a y 1 1 1"))
		b.On(partsOf("v"), parts("a x 4 4 1", "a y 5 5 1"))
		b.On(looks, rows(4, 1))
		require.Equal(t, view.Success, b.recover(view.Intent{Method: "splice", Block: 4}).Outcome)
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
	}{"done": {fake.Row("", 0, 0, 0), view.Success}, "failed": {func(context.Context) ([][]any, error) { return [][]any{{"Code: 60", 60, 0, 0}, {"", 0, 0, 1}}, nil }, view.Failed}, "unknown": {fake.Row(), view.Failed}} {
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
