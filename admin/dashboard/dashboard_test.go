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
)

func name(i int) chsql.Name { return chsql.Name{Database: "d", Table: fmt.Sprintf("v%05d", i)} }

// many has one failing view in each thousand, and one late one.
func many(n int) []row {
	answers := make([]answered, n)
	for i := range answers {
		answers[i] = answered{Name: name(i), Status: view.Scheduled, Scheduler: "chrefresh", LastSuccess: 1, Milliseconds: 5, Progress: 1}
		switch i % 1000 {
		case 998:
			answers[i].Reason = "The view is queued."
		case 999:
			answers[i].Exception = "Code: 60. Unknown table"
		}
	}
	return newRows(answers, time.Now())
}

func TestStates(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		row  row
		want state
	}{
		{row{Status: view.Scheduled, Next: now.Add(-time.Second)}, fresh},
		{row{Status: view.WaitingForDependencies}, fresh},
		{row{Status: view.Scheduled, Reason: "The job " + asAsked}, fresh},
		{row{Status: view.Running, Next: now.Add(-time.Hour)}, running},
		{row{Status: view.Scheduled, Next: now.Add(-time.Hour)}, late},
		{row{Status: view.MissingDependencies}, late},
		{row{Status: view.Running, Reason: "behind"}, late},
		{row{Status: view.Scheduled, Exception: "cancelled", Reason: "cancelled"}, late},
		{row{Status: view.Disabled, Exception: "cancelled", Reason: "stopped"}, stopped},
		{row{Status: view.Paused, Next: now.Add(-time.Hour)}, stopped},
		{row{Status: view.Disabled, Exception: "Code: 60"}, failing},
		{row{Status: view.Running, Exception: "Code: 60"}, failing},
	} {
		c.row.judge(now)
		assert.Equal(t, c.want, c.row.State, "%+v", c.row)
	}
}

func TestTheListOfTenThousand(t *testing.T) {
	rows := many(10_000)
	listed := func(query string) list {
		values, err := url.ParseQuery(query)
		require.NoError(t, err)
		return newList(rows, values)
	}
	first := listed("")
	require.Equal(t, []chsql.Name{name(999), name(998), name(0)}, []chsql.Name{first.Rows[0].Name, first.Rows[10].Name, first.Rows[20].Name})
	w := httptest.NewRecorder()
	(&dashboard{templates: parseTemplates()}).render(w, http.StatusOK, frame{}, answer{template: "list", data: first})
	require.Contains(t, w.Body.String(), "10 of 10,000 views are failing")
	require.Contains(t, w.Body.String(), `href="./?page=2"`)
	require.Equal(t, pageSize, strings.Count(w.Body.String(), `<td class="name">`))
	require.Less(t, w.Body.Len(), 64<<10)

	seen := map[chsql.Name]bool{}
	for page := 1; page != 0; {
		l := newList(rows[:1001], url.Values{"page": {fmt.Sprint(page)}})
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

// tangle gives each of n views some parents, at random and so with cycles.
func tangle(n, parents int) map[chsql.Name]view.Clause {
	random, clauses := rand.New(rand.NewPCG(1, uint64(n))), map[chsql.Name]view.Clause{}
	for i := range n {
		var clause view.Clause
		for range parents {
			clause.DependsOn = append(clause.DependsOn, name(random.IntN(n+1))) // the last is missing
		}
		clauses[name(i)] = clause
	}
	return clauses
}

func TestAnyGraphIsDrawnWithoutOverlap(t *testing.T) {
	for n := 1; n <= 12; n++ {
		rows := many(n)
		d, err := newFamily(rows, tangle(n, 2)).around(rows, maxNodes).draw()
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
	rows, clauses := many(10_000), map[chsql.Name]view.Clause{}
	for i := 1; i < len(rows); i += 2 {
		clauses[name(i)] = view.Clause{DependsOn: []chsql.Name{name(i - 1)}}
	}
	g := newFamily(rows, clauses).around(rows, maxNodes)
	require.True(t, g.cut)
	require.Len(t, g.nodes, maxNodes)
	require.Subset(t, g.nodes, rows[:20])

	dense := newFamily(rows[:100], tangle(10_000, 50)).around(rows[:100], maxNodes)
	require.LessOrEqual(t, len(dense.edges), edgesPerNode*maxNodes)
}

func TestErrorsOutlastTheChart(t *testing.T) {
	runs := make([]run, runsShown)
	for _, exception := range []string{"b", "b", "a"} {
		runs = append(runs, run{Outcome: view.Failed, Exception: exception, Took: time.Hour})
	}
	runs[0].Took, runs[1].Took = 2*time.Second, time.Second
	h := newHistory(runs)
	require.Len(t, h.Bars, runsShown)
	require.Equal(t, []float64{100, 50, lowestBar}, []float64{h.Bars[0].Height, h.Bars[1].Height, h.Bars[2].Height})
	require.Equal(t, []failure{{runs[runsShown], 2}, {runs[runsShown+2], 1}}, h.Errors)
}

func BenchmarkTheLargestGraph(b *testing.B) {
	rows := many(maxNodes - 1)
	g := newFamily(rows, tangle(len(rows), edgesPerNode)).around(rows, maxNodes)
	for b.Loop() {
		_, err := g.draw()
		require.NoError(b, err)
	}
}
