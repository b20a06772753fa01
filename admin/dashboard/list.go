package dashboard

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	pageSize = 100
	// fewViews is how many views leave room for their graph under the list.
	fewViews = 20
)

// selection is the views that pass a request's filter, and a summary of all.
type selection struct {
	Path, Words string
	State       state
	Total       int
	Counts      []count
	Worst       count // the most urgent state that any view has
	rows        []row
}

type count struct {
	State state
	N     int
}

func choose(path string, rows []row, query url.Values) selection {
	s := selection{Path: path, Words: query.Get("q"), State: state(query.Get("state")), Total: len(rows)}
	words, counts := strings.Fields(strings.ToLower(s.Words)), map[state]int{}
	for _, r := range rows {
		counts[r.State]++
		if (s.State == "" || s.State == r.State) && r.matches(words) {
			s.rows = append(s.rows, r)
		}
	}
	for _, one := range states() {
		s.Counts = append(s.Counts, count{one, counts[one]})
	}
	if i := slices.IndexFunc(s.Counts, func(c count) bool { return c.N > 0 }); i >= 0 {
		s.Worst = s.Counts[i]
	}
	return s
}

// Link leads to a page of the views in a state, under the same words.
func (s selection) Link(only state, page int) string {
	query := url.Values{}
	for name, value := range map[string]string{"q": s.Words, "state": string(only)} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if page > 1 {
		query.Set("page", strconv.Itoa(page))
	}
	return s.Path + "?" + query.Encode()
}

type list struct {
	selection
	Rows                  []row
	First, Last, Matching int
	Previous, Next        int // pages, or 0
	Graph                 *drawing
}

func newList(rows []row, query url.Values) list {
	l := list{selection: choose("./", rows, query)}
	l.Matching = len(l.rows)
	pages := max(1, (l.Matching+pageSize-1)/pageSize)
	asked, _ := strconv.Atoi(query.Get("page")) // whatever is no number means the first
	page := min(max(1, asked), pages)
	l.First, l.Last, l.Previous = (page-1)*pageSize+1, min(page*pageSize, l.Matching), page-1
	l.Rows = l.rows[l.First-1 : l.Last]
	if page < pages {
		l.Next = page + 1
	}
	return l
}

func showList(ctx context.Context, c *client, r *http.Request) (answer, error) {
	rows, err := c.rows(ctx)
	if err != nil {
		return answer{}, err
	}
	l := newList(rows, r.URL.Query())
	if len(rows) <= fewViews {
		l.Graph, err = c.graph(ctx, rows, l.rows)
	}
	return answer{template: "list", title: "Views", data: l}, err
}

func showGraph(ctx context.Context, c *client, r *http.Request) (answer, error) {
	rows, err := c.rows(ctx)
	if err != nil {
		return answer{}, err
	}
	l := list{selection: choose("graph", rows, r.URL.Query())}
	l.Graph, err = c.graph(ctx, rows, l.rows)
	return answer{template: "graph", title: "Graph", data: l}, err
}

func (c *client) graph(ctx context.Context, rows, wanted []row) (*drawing, error) {
	clauses, err := c.handler.Clauses(ctx, c)
	if err != nil {
		return nil, err
	}
	return newFamily(rows, clauses).around(wanted, maxNodes).draw()
}
