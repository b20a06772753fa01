package dashboard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/board"
)

const (
	slotsShown = 5
	// maxRelatives bounds the graph on a view's page.
	maxRelatives = 25
)

// details is a view's page.
type details struct {
	*row
	History board.History
	About   board.Definition
	Chart   runChart
	Lag     *lagChart
	Saved   *saving
	Slots   []time.Time
	Graph   *drawing
	Buttons []button
	// Refused is why the button that was just pressed had no effect.
	Refused string
}

// saving is what automatic refresh has spared, if each refresh had otherwise been like the last full one.
type saving struct {
	Rows, FullRows int64
	Took, FullTook time.Duration
}

func nameIn(r *http.Request) (chsql.Name, error) {
	name := chsql.Name{Database: r.URL.Query().Get("database"), Table: r.URL.Query().Get("view")}
	if name.Database == "" || name.Table == "" {
		return name, chsql.Errorf(chsql.BadArguments, "The address must give a database and a view.")
	}
	return name, nil
}

func (d *dashboard) showView(ctx context.Context, v *visitor, r *http.Request) (answer, error) {
	page, err := d.details(ctx, v, r)
	if err != nil {
		return answer{}, err
	}
	return answer{template: "view", title: page.Name.String(), data: page}, nil
}

func (d *dashboard) details(ctx context.Context, v *visitor, r *http.Request) (*details, error) {
	b, rows, err := d.open(ctx, v, r)
	if err != nil {
		return nil, err
	}
	name, err := nameIn(r)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(rows, func(r row) bool { return r.Name == name })
	if i < 0 {
		return nil, chsql.Errorf(chsql.UnknownTable, "There is no refreshable view %s that you may see.", name)
	}
	page, now, family := &details{row: &rows[i]}, time.Now(), newFamily(rows)
	if page.History, err = b.History(ctx, page.View); err != nil {
		return nil, err
	}
	if page.About, err = b.Definition(ctx, page.View); err != nil {
		return nil, err
	}
	refusals, err := b.Refusals(ctx, page.View)
	if err != nil {
		return nil, err
	}
	page.Buttons = buttons(page.View, refusals, len(family.parents[name]) > 0)
	page.Chart, page.Lag, page.Slots = newRunChart(page.History.Runs), newLagChart(page.History.Runs, page.row, now), comingSlots(page.row, now)
	if t := page.History.Totals; page.Mode == automatic && t.Spared > 0 && t.Fulls > 0 {
		page.Saved = &saving{t.SparedRows, t.Spared * t.FullRows, time.Duration(t.SparedMs) * time.Millisecond, time.Duration(t.Spared*t.FullMs) * time.Millisecond}
	}
	page.Graph, err = family.around(rows[i:i+1], maxRelatives).draw()
	return page, err
}

// comingSlots are those of EVERY. Of other schedules only the next run is known.
func comingSlots(r *row, now time.Time) (coming []time.Time) {
	slots, err := r.Definition.Refresh.Slots(now)
	if err != nil || r.Definition.Refresh.Schedule.Kind != view.Every || !r.Defined || isHalted(r.Facts()) {
		if r.Next().After(now) {
			return []time.Time{r.Next()}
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
