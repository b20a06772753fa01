package dashboard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	slotsShown = 5
	// maxRelatives bounds the graph on a view's page.
	maxRelatives = 25
)

// details is a view's page.
type details struct {
	*row
	history
	Definition string
	Withheld   string // why there is no definition
	Slots      []time.Time
	Graph      *drawing
}

func nameIn(r *http.Request) (chsql.Name, error) {
	name := chsql.Name{Database: r.URL.Query().Get("database"), Table: r.URL.Query().Get("view")}
	if name.Database == "" || name.Table == "" {
		return name, chsql.Errorf(chsql.BadArguments, "The address must give a database and a view.")
	}
	return name, nil
}

func showView(ctx context.Context, c *client, r *http.Request) (answer, error) {
	name, err := nameIn(r)
	if err != nil {
		return answer{}, err
	}
	rows, err := c.rows(ctx)
	if err != nil {
		return answer{}, err
	}
	i := slices.IndexFunc(rows, func(r row) bool { return r.Name == name })
	if i < 0 {
		return answer{}, chsql.Errorf(chsql.UnknownTable, "There is no refreshable view %s that you may see.", name)
	}
	d := details{row: &rows[i]}
	if d.history, err = c.history(ctx, name); err != nil {
		return answer{}, err
	}
	switch shown, err := query[string](ctx, c, "SHOW CREATE TABLE "+name.SQL()); {
	case chsql.IsException(err):
		d.Withheld = chsql.AsError(err).Message
	case err != nil:
		return answer{}, err
	case len(shown) > 0:
		d.Definition = shown[0]
	}
	clauses, err := c.handler.Clauses(ctx, c)
	if err != nil {
		return answer{}, err
	}
	d.Slots = comingSlots(d.row, clauses[name], time.Now())
	d.Graph, err = newFamily(rows, clauses).around(rows[i:i+1], maxRelatives).draw()
	return answer{template: "view", title: name.String(), data: d}, err
}

// comingSlots are those of EVERY. Of other schedules only the next run is known.
func comingSlots(r *row, clause view.Clause, now time.Time) (coming []time.Time) {
	slots, err := clause.Slots(now)
	if err != nil || clause.Schedule.Kind != view.Every {
		if r.Next.After(now) {
			return []time.Time{r.Next}
		}
		return nil
	}
	for slot := range slots {
		if coming = append(coming, slot); len(coming) == slotsShown {
			break
		}
	}
	return coming
}

// act runs the SYSTEM statement of a button.
func act(ctx context.Context, c *client, r *http.Request) (answer, error) {
	name, err := nameIn(r)
	if err != nil {
		return answer{}, err
	}
	verb := view.Verb(r.URL.Query().Get("verb"))
	if !slices.Contains([]view.Verb{view.Refresh, view.Stop, view.Start, view.Cancel}, verb) {
		return answer{}, chsql.Errorf(chsql.BadArguments, "The verb must be REFRESH, STOP, START or CANCEL.")
	}
	return answer{location: link(name)}, c.exec(ctx, "SYSTEM "+string(verb)+" VIEW "+name.SQL())
}
