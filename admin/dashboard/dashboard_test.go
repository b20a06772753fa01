package dashboard

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/board"
	"github.com/chrefresh/chrefresh/proxy/control/systables"
)

func name(i int) chsql.Name { return chsql.Name{Database: "d", Table: fmt.Sprintf("v%05d", i)} }

func made(name chsql.Name, s view.State, reason string) board.View {
	return board.View{Listed: systables.Listed{Record: view.Record{Definition: &view.Definition{Name: name, Body: &view.Body{}}, State: s}, Reason: reason, Defined: true}}
}

// many has one failing view in each thousand, and one late one.
func many(n int) []row {
	views := make([]board.View, n)
	for i := range views {
		views[i] = made(name(i), view.State{Status: view.Scheduled, LastSuccess: time.Unix(1, 0)}, "")
		switch i % 1000 {
		case 998:
			views[i].Reason = "The view is queued."
		case 999:
			views[i].State.Exception = "Code: 60. Unknown table"
		}
	}
	return newRows(views, time.Now())
}

func TestStates(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		view.State
		reason  string
		builtIn bool
		want    state
	}{
		{State: view.State{Status: view.Scheduled, LastSuccess: now, NextRefresh: now.Add(-time.Second)}, want: fresh},
		{State: view.State{Status: view.WaitingForDependencies, LastSuccess: now}, want: fresh},
		{State: view.State{Status: view.Scheduled, LastSuccess: now}, reason: "The job " + asAsked, want: fresh},
		{State: view.State{Status: view.Scheduled}, want: neverRun},
		{State: view.State{Status: view.Running, NextRefresh: now.Add(-time.Hour)}, want: running},
		{State: view.State{Status: view.Scheduled, NextRefresh: now.Add(-time.Hour)}, want: late},
		{State: view.State{Status: view.MissingDependencies}, want: late},
		{State: view.State{Status: view.Running}, reason: "behind", want: late},
		{State: view.State{Status: view.Scheduled, Exception: "cancelled"}, reason: "cancelled", want: late},
		{State: view.State{Status: view.Scheduled, Exception: "cancelled", Failing: true}, reason: "cancelled", want: failing},
		{State: view.State{Status: view.Scheduled, Exception: "cancelled"}, builtIn: true, want: failing},
		{State: view.State{Status: view.Scheduled, Exception: "cancelled", LastSuccess: now}, builtIn: true, want: late},
		{State: view.State{Status: view.Disabled, Exception: "cancelled"}, reason: "stopped", want: stopped},
		{State: view.State{Status: view.Paused, NextRefresh: now.Add(-time.Hour)}, want: stopped},
		{State: view.State{Status: view.Disabled, Exception: "Code: 60"}, want: failing},
		{State: view.State{Status: view.Running, Exception: "Code: 60"}, want: failing},
	} {
		v := made(name(0), c.State, c.reason)
		v.BuiltIn = c.builtIn
		got, _ := judge(&v, now)
		assert.Equal(t, c.want, got, "%+v", c)
	}
}

func TestVerdicts(t *testing.T) {
	now := time.Now()
	well, again, first := view.State{LastSuccess: now}, view.State{Status: view.Running, LastSuccess: now}, view.State{Status: view.Running}
	said := func(leftOut int, all ...view.State) string {
		var views []board.View
		for i, s := range all {
			views = append(views, made(name(i), s, ""))
		}
		_, text := verdict(newRows(views, now), leftOut)
		return text
	}
	assert.Equal(t, "Everything is fresh", said(0, well, again))
	assert.Equal(t, "The listed views are fresh, but some are left out", said(1, well))
	assert.Equal(t, "1 of 2 views is running for the first time", said(0, again, first))
	assert.Equal(t, "2 of 3 views have never run", said(0, well, view.State{}, view.State{}))
	assert.Equal(t, "1 of 1 view is failing", said(1, view.State{Failing: true}))
}

func TestTimesAreClose(t *testing.T) {
	for ahead, want := range map[time.Duration]string{
		119 * time.Minute: "in 1 h 59 min", 2*time.Hour - time.Second: "in 2 h", -90 * time.Second: "1 min 30 s ago",
		47*time.Hour + 20*time.Minute: "in 1 d 23 h", 59 * time.Second: "in 59 s", 100 * time.Millisecond: "now", -400 * 24 * time.Hour: "400 d ago",
	} {
		assert.Equal(t, want, relative(ahead))
	}
}

func TestFiltersAreExactAndCountsKeepThem(t *testing.T) {
	var views []board.View
	for i := range 500 {
		v := made(chsql.Name{Database: []string{"etl", "shop"}[i%2], Table: fmt.Sprint("etl_", i)}, view.State{LastSuccess: time.Now(), Failing: i%10 == 0}, "")
		v.Definition.Refresh.Append = i%5 == 1
		v.Definition.Refresh.Settings.Group = "etl_night"
		if i < 70 {
			v.Definition.Refresh.Settings.Group = "etl"
		}
		views = append(views, v)
	}
	rows := newRows(views, time.Now())
	for query, want := range map[string]int{"group=etl": 70, "group=etl&state=failing": 7, "q=failing": 50, "database=shop&mode=append": 50, "group=et": 0, "group=etl&q=shop": 35} {
		s := summarize("./", rows, 0, &url.URL{RawQuery: query})
		require.Len(t, s.rows, want, query)
		require.Equal(t, "50 of 500 views are failing", s.Verdict)
		for _, one := range append(s.Facets, facetChoices{"state", append(s.States, choice{"", s.Any})}) {
			for _, c := range one.Choices {
				address, err := url.Parse(s.Link(one.Name, c.Value))
				require.NoError(t, err)
				require.Equal(t, c.N, newList(rows, 0, address).Matching, address)
			}
		}
	}
}

func TestLongNamesStayApart(t *testing.T) {
	named := func(middle string) row {
		return row{Name: chsql.Name{Database: "warehouse", Table: "customer_orders_" + middle + "_by_region_and_product"}}
	}
	require.Equal(t, []string{"warehouse.cu…n_and_product"}, labels([]row{named("daily")}))
	both := labels([]row{named("daily"), named("early")})
	require.NotEqual(t, both[0], both[1])
}

func TestTheListOfTenThousand(t *testing.T) {
	rows := many(10_000)
	listed := func(query string) list { return newList(rows, 0, &url.URL{RawQuery: query}) }
	first := listed("")
	require.Equal(t, []chsql.Name{name(999), name(998), name(0)}, []chsql.Name{first.Rows[0].Name, first.Rows[10].Name, first.Rows[20].Name})
	w := httptest.NewRecorder()
	(&dashboard{templates: parseTemplates()}).render(w, http.StatusOK, frame{}, answer{template: "list", data: first})
	require.Contains(t, w.Body.String(), "10 of 10,000 views are failing")
	require.Contains(t, w.Body.String(), `href="./?page=2"`)
	require.Equal(t, pageSize, strings.Count(w.Body.String(), `<td class="name">`))
	require.Less(t, w.Body.Len(), 80<<10)

	seen := map[chsql.Name]bool{}
	for page := 1; page != 0; {
		l := newList(rows[:1001], 0, &url.URL{RawQuery: fmt.Sprint("page=", page)})
		for _, r := range l.Rows {
			seen[r.Name] = true
		}
		page = l.Next
	}
	require.Len(t, seen, 1001)

	for query, want := range map[string]int{
		"q=D.V0123": 10, "q=unknown+v01": 1, "state=late": 10, "state=late&q=unknown": 0, "state=nonsense": 0,
		"page=-1": 100, "page=x": 100, "page=99999999999999999999": 100, "q=v0123&page=7": 10,
	} {
		assert.Len(t, listed(query).Rows, want, query)
	}
}

// tangle gives each view some of the first n as parents, at random and so with cycles.
func tangle(rows []row, n, parents int) family {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	for _, r := range rows {
		for _, i := range random.Perm(n + 1)[:parents] { // the last is missing
			r.Definition.Refresh.DependsOn = append(r.Definition.Refresh.DependsOn, name(i))
		}
	}
	return newFamily(rows)
}

func TestAnyGraphIsDrawnWithoutOverlap(t *testing.T) {
	for n := 1; n <= 12; n++ {
		rows := many(n)
		d, err := tangle(rows, n, 2).around(rows, maxNodes).draw()
		require.NoError(t, err)
		require.Len(t, d.Edges, 2*n)
		for i, a := range d.Nodes {
			require.True(t, a.X >= 0 && a.Y >= 0 && a.X+a.Width <= d.Width && a.Y+a.Height <= d.Height, "%+v", a)
			for _, b := range d.Nodes[:i] {
				require.True(t, max(a.X-b.X, b.X-a.X) >= a.Width || max(a.Y-b.Y, b.Y-a.Y) >= a.Height, "%+v %+v", a, b)
			}
		}
		for _, e := range d.Edges {
			require.Regexp(t, `^M[\d ]+(C[\d ]+)+$`, e.Path)
		}
	}
}

func TestALargeGraphKeepsTheUrgentPart(t *testing.T) {
	rows := many(10_000)
	byName := newFamily(rows).rows
	for i := 1; i < len(rows); i += 2 {
		byName[name(i)].Facts().ReadsViews = []chsql.Name{name(i - 1)}
	}
	g := newFamily(rows).around(rows, maxNodes)
	require.True(t, g.cut)
	require.Len(t, g.nodes, maxNodes)
	require.Subset(t, g.nodes, rows[:20])

	dense := tangle(rows[:100], 1000, 50).around(rows[:100], maxNodes)
	require.LessOrEqual(t, len(dense.edges), edgesPerNode*maxNodes)
}

func TestARunThatHungLeavesTheOthersReadable(t *testing.T) {
	var runs []view.LogEntry
	for _, took := range []time.Duration{time.Hour, 2 * time.Second, time.Second, time.Second, 0} {
		runs = append(runs, view.LogEntry{Finished: time.Time{}.Add(took)})
	}
	var heights []float64
	for i, b := range newRunChart(runs).Bars {
		heights = append(heights, b.Height)
		assert.Equal(t, i == 0, b.Cut)
	}
	require.Equal(t, []float64{100, 50, 25, 25, lowestBar}, heights)
}

func TestTheLagChart(t *testing.T) {
	now, success := time.Now(), view.Result{Outcome: view.Success}
	runs := []view.LogEntry{{Finished: now.Add(-30 * time.Second), Result: success}, {Finished: now.Add(-40 * time.Second), Lag: 20 * time.Second, Result: success}}
	require.Nil(t, newLagChart(runs[:1], &row{}, now))
	c := newLagChart(runs, &row{Behind: 5 * time.Second, Target: 10 * time.Second}, now)
	require.Equal(t, "M550.0 100L600.0 77.5V100M0.0 100L200.0 10.0V100", c.Path)
	require.InDelta(t, 55, c.TargetY, 0.01)
	require.Equal(t, 1, c.Missed)
}

func BenchmarkTheLargestGraph(b *testing.B) {
	rows := many(maxNodes - 1)
	g := tangle(rows, len(rows), edgesPerNode).around(rows, maxNodes)
	for b.Loop() {
		_, err := g.draw()
		require.NoError(b, err)
	}
}
