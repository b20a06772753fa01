package admin

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/store/catalog"
)

func at(hour, minute int) time.Time { return time.Date(2030, 1, 7, hour, minute, 0, 0, time.UTC) }

func record(t testing.TB, name, clause string, s view.State) view.Record {
	t.Helper()
	refresh, err := parser.ParseClause(clause)
	require.NoError(t, err)
	return view.Record{Definition: &view.Definition{ID: view.ID(name), Name: chsql.Name{Database: "d", Table: name}, Refresh: refresh}, State: s}
}

func TestStaleness(t *testing.T) {
	for story, c := range map[string]struct {
		clause string
		state  view.State
		want   time.Duration
	}{
		"on time, however long the period": {"EVERY 1 YEAR", view.State{Covered: at(0, 0), NextRefresh: at(24, 0)}, 0},
		"between its parent's runs":        {"DEPENDS ON d.p", view.State{Covered: at(1, 0)}, 0},
		"waiting for a parent or a place":  {"EVERY 1 HOUR", view.State{NextRefresh: at(10, 0)}, 150 * time.Minute},
		"owed its first refresh":           {"DEPENDS ON d.p", view.State{First: at(12, 0)}, 30 * time.Minute},
		"running, or between retries":      {"EVERY 1 HOUR", view.State{Open: &view.Run{Slot: at(12, 0)}, NextRefresh: at(13, 0)}, 30 * time.Minute},
		"failing slot after slot":          {"EVERY 1 HOUR", view.State{Failing: true, Covered: at(8, 0), NextRefresh: at(13, 0)}, 210 * time.Minute},
		"skipping late slots":              {"EVERY 1 HOUR", view.State{Missed: true, Covered: at(10, 0), NextRefresh: at(13, 0)}, 90 * time.Minute},
		"failing under AFTER":              {"AFTER 10 MINUTE", view.State{Failing: true, Covered: at(12, 0), NextRefresh: at(12, 35)}, 20 * time.Minute},
		"failed only on request":           {"EVERY 1 HOUR", view.State{Failing: true, Covered: at(12, 0), NextRefresh: at(13, 0)}, 0},
	} {
		r := record(t, "v", c.clause, c.state)
		assert.Equal(t, c.want.Seconds(), age(owedSince(&r), at(12, 30)), story)
	}
}

func TestQueueWait(t *testing.T) {
	for story, c := range map[string]struct {
		state view.State
		want  time.Time
	}{
		"due":                   {view.State{NextRefresh: at(12, 0), Requested: at(12, 10)}, at(12, 0)},
		"let go by its parents": {view.State{NextRefresh: at(12, 0), Triggered: at(12, 5)}, at(12, 5)},
		"with a backlog":        {view.State{NextRefresh: at(1, 0), LastRefresh: at(12, 20)}, at(12, 20)},
		"asked while stopped":   {view.State{NextRefresh: at(1, 0), Halt: view.HaltStopped, Requested: at(12, 10)}, at(12, 10)},
		"backfilling":           {view.State{NextRefresh: at(13, 0), Backfills: []view.Backfill{{Queued: at(12, 15)}}}, at(12, 15)},
	} {
		assert.Equal(t, c.want, queuedSince(&c.state, at(12, 30)), story)
	}
}

func TestANameThatIsNotUTF8SpoilsNoScrape(t *testing.T) {
	views := catalog.New()
	views.Reset([]view.Record{record(t, "\xfe", `EVERY 1 DAY SETTINGS concurrency_group = '\xfe'`, view.State{}), record(t, "\xff", "EVERY 1 DAY", view.State{})})
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(newViewCollector(views, time.Now), newGroupCollector(views, time.Now))
	families, err := registry.Gather()
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(families), `\\xff`)
}

func TestTotalsOfDroppedViewsGoWithoutAScrape(t *testing.T) {
	views := catalog.New()
	views.Reset([]view.Record{record(t, "kept", "EVERY 1 DAY", view.State{})})
	m := NewMetrics(views)
	m.Observe(view.LogEntry{View: "kept", Result: view.Result{Outcome: view.Interrupted}})
	for i := range 1000 {
		m.Observe(view.LogEntry{View: view.ID(fmt.Sprint(i)), Result: view.Result{Outcome: view.Success}})
	}
	require.Less(t, len(m.views.totals), 10)
	require.Equal(t, totals{attempts: [4]float64{0, 0, 1, 0}}, m.views.totals["kept"])
}
