package refresh_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/fake"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

func panics(context.Context) ([][]any, error) { panic("a bug") }

func TestHowAnAttemptEnds(t *testing.T) {
	test(t, "an exception is in the user's terms", func(t *testing.T, b *bed) {
		b.On("^INSERT", func(context.Context) ([][]any, error) {
			return nil, chsql.Errorf(47, "No y in stage.%s", chsql.ShortIdentifier(b.Sent(`\w+_query_\w+`)[0]))
		})
		report := b.run()
		require.Equal(t, "Code: 47. No y in d.v", report.Exception)
		require.Len(t, report.Leftovers, 2)
		require.Empty(t, b.Sent(publishes))
	})
	test(t, "a lost connection runs again once the server answers", func(t *testing.T, b *bed) {
		b.On("^INSERT", fake.Cut)
		b.On("^SELECT 1$", fake.Cut, fake.Cut, fake.Row(1))
		require.Equal(t, view.Interrupted, b.run().Outcome)
		require.Len(t, b.Sent("^SELECT 1$"), 3)
	})
	test(t, "a statement that the server has no room for waits", func(t *testing.T, b *bed) {
		b.On("^INSERT", fake.Refuse(chsql.TooManySimultaneous), fake.Refuse(chsql.ServerOverloaded), fake.Row())
		require.Equal(t, view.Success, b.run().Outcome)
	})
	test(t, "one that runs out of room midway spends no retry", func(t *testing.T, b *bed) {
		b.On("^INSERT", fake.Refuse(chsql.CannotScheduleTask))
		require.Equal(t, view.Interrupted, b.run().Outcome)
		require.Len(t, b.Sent("^INSERT"), 1)
	})
	test(t, "an error of no known kind fails", func(t *testing.T, b *bed) {
		b.On("SHOW CREATE", fake.Row(7))
		report := b.run()
		require.Equal(t, view.Failed, report.Outcome)
		require.Contains(t, report.Exception, "reading the server's answer")
	})
	test(t, "a panic fails, and is logged", func(t *testing.T, b *bed) {
		b.On("^INSERT", panics)
		report := b.run()
		require.Equal(t, view.Failed, report.Outcome)
		require.False(t, report.Unknown)
		require.Contains(t, b.log.String(), "refresh_test.panics")
	})
	test(t, "a panic while publishing fails if nothing was published", func(t *testing.T, b *bed) {
		b.atStage = func() { b.stageHas("") }
		b.On("EXCHANGE", panics)
		report := b.run()
		require.Contains(t, report.Exception, "a bug")
		require.False(t, report.Unknown)
	})
	test(t, "it stops the view if recovery cannot tell", func(t *testing.T, b *bed) {
		b.atStage = func() { b.On("EXCHANGE|"+stageShown, panics) }
		require.True(t, b.run().Unknown)
	})
	test(t, "so does a method that we do not have", func(t *testing.T, b *bed) {
		report := b.recover(view.Intent{Method: "teleport"})
		require.True(t, report.Unknown)
		require.Contains(t, report.Exception, "teleport")
		require.Empty(t, b.Sent("."))
	})
	test(t, "a deposed leader publishes nothing", func(t *testing.T, b *bed) {
		b.deposed, b.atStage = true, func() { b.stageHas("") }
		require.Equal(t, view.Interrupted, b.run().Outcome)
		require.Empty(t, b.Sent("EXCHANGE"))
	})
	test(t, "an abort kills the query", func(t *testing.T, b *bed) {
		b.On("^INSERT", fake.Hang)
		abortable, cancel := context.WithTimeout(t.Context(), 100*time.Hour)
		defer cancel()
		require.Equal(t, view.Interrupted, b.runner().Run(t.Context(), abortable, b.record, b).Outcome)
		require.Len(t, b.Sent("KILL QUERY"), 1)
	})
}

func TestChecks(t *testing.T) {
	test(t, "run_if skips a slot, but no request", func(t *testing.T, b *bed) {
		b.record.Definition.Refresh.Settings.RunIf = "0"
		b.On("^SELECT n FROM", fake.Row(0))
		require.True(t, b.run().Withheld)
		require.Empty(t, b.Sent("CREATE TABLE"))
		b.record.State.Attempt.Request = 1
		require.Equal(t, view.Success, b.run().Outcome)
	})
	test(t, "publish_if keeps the old rows", func(t *testing.T, b *bed) {
		b.record.Definition.Refresh.Settings.PublishIf = "x"
		b.On("holds", fake.Row(1))
		require.Contains(t, b.run().Exception, "publish_if is false")
		require.Empty(t, b.Sent(publishes))
	})
	test(t, "a table that took the name is left alone", func(t *testing.T, b *bed) {
		b.atStage = func() { b.Table(b.record.Definition.Name, "11111111-1111-1111-1111-111111111111", plain) }
		require.Contains(t, b.run().Exception, "Another table has taken the name")
		require.Empty(t, b.Sent(publishes))
	})
	test(t, "an ALTER meanwhile is not undone", func(t *testing.T, b *bed) {
		b.atStage = func() { b.target("(`x` UInt8, `y` UInt8) ENGINE = MergeTree ORDER BY x") }
		require.Equal(t, "the view's table was altered meanwhile, so the refresh runs again", b.run().Reason)
		require.Empty(t, b.Sent(publishes))
	})
	test(t, "a rename meanwhile is followed", func(t *testing.T, b *bed) {
		b.atStage = func() {
			b.record.Definition = new(*b.record.Definition)
			b.record.Definition.Name.Table = "w"
			b.target(plain)
		}
		require.Equal(t, view.Success, b.run().Outcome)
		require.Equal(t, []string{"AND `d`.`w`"}, b.Sent("AND `d`.*"))
	})
}
