package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// Sizes are in the units of a chart's viewBox.
const (
	barStep     = 10
	fewestBars  = 20 // for which there is room
	chartWidth  = 600
	chartHeight = 100
	lowestBar   = 3
	// tallest is how many times the usual run a bar shows. One that hung would make slivers of the others.
	tallest = 4
)

// runChart has a bar for each run.
type runChart struct {
	Bars           []bar // the newest first
	Width          int
	Scale, Longest time.Duration
	Oldest         time.Time
}

type bar struct {
	view.LogEntry
	Took         time.Duration
	Class        string
	Cut          bool
	X, Y, Height float64
}

// newRunChart takes runs with the newest first.
func newRunChart(runs []view.LogEntry) (c runChart) {
	if len(runs) == 0 {
		return c
	}
	times := make([]time.Duration, len(runs))
	for i, r := range runs {
		times[i] = max(0, r.Finished.Sub(r.Started))
	}
	sorted := slices.Sorted(slices.Values(times))
	c.Longest, c.Oldest, c.Width = sorted[len(runs)-1], runs[len(runs)-1].Finished, barStep*max(fewestBars, len(runs))
	c.Scale = max(time.Millisecond, min(c.Longest, tallest*sorted[(len(runs)-1)/2]))
	for i, r := range runs {
		height := min(chartHeight, max(lowestBar, chartHeight*float64(times[i])/float64(c.Scale)))
		c.Bars = append(c.Bars, bar{
			LogEntry: r, Took: times[i], Class: strings.ToLower(string(r.Outcome)), Cut: times[i] > c.Scale,
			X: float64((len(runs) - 1 - i) * barStep), Y: chartHeight - height, Height: height,
		})
	}
	return c
}

// lagChart draws the age of the oldest change that a view lacked: it grows from when that was seen, until a refresh publishes it.
type lagChart struct {
	Path    string
	TargetY float64
	Most    time.Duration
	Missed  int // runs that ended past the target
	Since   time.Time
}

// newLagChart is nil if the view has not been behind.
func newLagChart(runs []view.LogEntry, r *row, now time.Time) *lagChart {
	c := &lagChart{Since: now}
	teeth := slices.DeleteFunc(append([]view.LogEntry{{Finished: now, Lag: r.Behind}}, runs...), func(e view.LogEntry) bool { return e.Lag <= 0 })
	if len(teeth) == 0 {
		return nil
	}
	for _, e := range teeth {
		if seen := e.Finished.Add(-e.Lag); seen.Before(c.Since) {
			c.Since = seen
		}
		if c.Most = max(c.Most, e.Lag); r.Target > 0 && e.Lag > r.Target && e.Outcome == view.Success {
			c.Missed++
		}
	}
	x := func(t time.Time) float64 {
		return chartWidth * float64(t.Sub(c.Since)) / float64(max(1, now.Sub(c.Since)))
	}
	y := func(lag time.Duration) float64 {
		return chartHeight * (1 - 0.9*float64(lag)/float64(max(c.Most, r.Target)))
	}
	var path strings.Builder
	for _, e := range teeth {
		fmt.Fprintf(&path, "M%.1f %dL%.1f %.1fV%d", x(e.Finished.Add(-e.Lag)), chartHeight, x(e.Finished), y(e.Lag), chartHeight)
	}
	c.Path, c.TargetY = path.String(), y(r.Target)
	return c
}
