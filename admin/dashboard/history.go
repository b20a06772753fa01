package dashboard

import (
	"context"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	runsShown   = 60
	errorsShown = 5

	// The chart's sizes are in the units of its viewBox.
	barStep     = 10
	fewestBars  = 20 // for which there is room
	chartHeight = 100
	lowestBar   = 3
)

// run is a row of system.view_refresh_log.
type run struct {
	Finished             time.Time
	Took                 time.Duration
	Outcome              view.Outcome
	Reason, Exception    string
	Attempt, WrittenRows int64
	QueryID              string
}

// history is a view's latest runs, as a chart, and its latest errors.
type history struct {
	Bars    []bar // the newest first
	Width   int
	Longest time.Duration
	Oldest  time.Time
	Errors  []failure
}

type bar struct {
	run
	Class        string
	X, Y, Height float64
}

// failure is the last of some failed runs in a row that have one exception.
type failure struct {
	run
	Times int
}

func (c *client) history(ctx context.Context, name chsql.Name) (history, error) {
	// The limit is by outcome, so that errors are found however long ago they were.
	entries, err := c.handler.Runs(ctx, c, name, runsShown)
	runs := make([]run, len(entries))
	for i, e := range entries {
		runs[i] = run{
			moment(e.Finished.UnixMilli(), time.Millisecond), max(0, e.Finished.Sub(e.Started)),
			e.Outcome, e.Reason, e.Exception, e.Attempt, int64(e.Progress.WrittenRows), e.QueryID,
		}
	}
	return newHistory(runs), err
}

// newHistory takes runs with the newest first.
func newHistory(runs []run) (h history) {
	for _, r := range runs {
		switch last := len(h.Errors) - 1; {
		case r.Outcome != view.Failed:
		case last >= 0 && h.Errors[last].Exception == r.Exception:
			h.Errors[last].Times++
		default:
			h.Errors = append(h.Errors, failure{r, 1})
		}
	}
	h.Errors, runs = h.Errors[:min(len(h.Errors), errorsShown)], runs[:min(len(runs), runsShown)]
	for _, r := range runs {
		h.Longest, h.Oldest = max(h.Longest, r.Took), r.Finished
	}
	h.Width = barStep * max(fewestBars, len(runs))
	for i, r := range runs {
		height := max(lowestBar, chartHeight*float64(r.Took)/float64(max(1, h.Longest)))
		h.Bars = append(h.Bars, bar{
			run: r, Class: strings.ToLower(string(r.Outcome)),
			X: float64((len(runs) - 1 - i) * barStep), Y: chartHeight - height, Height: height,
		})
	}
	return h
}
