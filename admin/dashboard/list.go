package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

const (
	pageSize = 100
	// fewViews is how many views leave room for their graph under the list.
	fewViews = 20
)

// summary heads the list and the graph.
type summary struct {
	Path   string
	Filter filter
	// Verdict is about all of the user's views, so that no filter hides trouble.
	Verdict        string
	Worst          state
	Total, LeftOut int
	// States and Facets count under the rest of the filter. Any is the sum of States.
	States []choice
	Any    int
	Facets []facetChoices
	rows   []row // that pass
}

type facetChoices struct {
	Name    string
	Choices []choice
}

func summarize(path string, rows []row, leftOut int, address *url.URL) summary {
	s := summary{Path: path, Filter: filterIn(address), Total: len(rows), LeftOut: leftOut}
	s.Worst, s.Verdict = verdict(rows, leftOut)
	var counts map[string]map[string]int
	s.rows, counts = s.Filter.choose(rows)
	for _, one := range states() {
		n := counts["state"][string(one)]
		s.States, s.Any = append(s.States, choice{string(one), n}), s.Any+n
	}
	for _, one := range facets()[1:] {
		if chosen := s.Filter[one.name]; chosen != "" || len(counts[one.name]) > 1 {
			s.Facets = append(s.Facets, facetChoices{one.name, commonest(counts[one.name], chosen)})
		}
	}
	return s
}

// verdict takes the most urgent row first.
func verdict(rows []row, leftOut int) (state, string) {
	if len(rows) == 0 {
		return unknown, "There is no refreshable view that you may see"
	}
	worst, n := rows[0].State, 0
	for _, r := range rows {
		if r.State == worst && (worst != running || r.Facts().LastSuccess.IsZero()) {
			n++
		}
	}
	some := fmt.Sprintf("%s of %s %s ", humanize.Comma(int64(n)), humanize.Comma(int64(len(rows))), english.PluralWord(len(rows), "view", ""))
	is := english.PluralWord(n, "is", "are")
	switch {
	case worst == neverRun:
		return worst, some + english.PluralWord(n, "has", "have") + " never run"
	case worst == running && n > 0:
		return worst, some + is + " running for the first time"
	case worst != running && worst != fresh:
		return worst, some + is + " " + worst.Words()
	case leftOut > 0:
		return unknown, "The listed views are fresh, but some are left out"
	}
	return fresh, "Everything is fresh"
}

// Link leads to the same page, with one value of the filter changed.
func (s summary) Link(name, value string) string { return s.Path + s.Filter.With(name, value) }

type list struct {
	summary
	Rows                  []row
	First, Last, Matching int
	Previous, Next        int // pages, or 0
	Graph                 *drawing
}

func newList(rows []row, leftOut int, address *url.URL) list {
	l := list{summary: summarize("./", rows, leftOut, address)}
	l.Matching = len(l.rows)
	pages := max(1, (l.Matching+pageSize-1)/pageSize)
	asked, _ := strconv.Atoi(address.Query().Get("page")) // whatever is no number means the first
	page := min(max(1, asked), pages)
	l.First, l.Last, l.Previous = (page-1)*pageSize+1, min(page*pageSize, l.Matching), page-1
	l.Rows = l.rows[l.First-1 : l.Last]
	if page < pages {
		l.Next = page + 1
	}
	return l
}

func (d *dashboard) showList(ctx context.Context, v *visitor, r *http.Request) (answer, error) {
	b, rows, err := d.open(ctx, v, r)
	if err != nil {
		return answer{}, err
	}
	l := newList(rows, b.LeftOut, r.URL)
	if len(rows) <= fewViews {
		l.Graph, err = newFamily(rows).around(l.rows, maxNodes).draw()
	}
	return answer{template: "list", title: "Views", data: l}, err
}

func (d *dashboard) showGraph(ctx context.Context, v *visitor, r *http.Request) (answer, error) {
	b, rows, err := d.open(ctx, v, r)
	if err != nil {
		return answer{}, err
	}
	l := list{summary: summarize("graph", rows, b.LeftOut, r.URL)}
	l.Graph, err = newFamily(rows).around(l.rows, maxNodes).draw()
	return answer{template: "graph", title: "Graph", data: l}, err
}
