package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
)

// overdueAfter is how long past its time a view may stand before it is late
// without a reason of its own, as when no instance leads.
const overdueAfter = time.Minute

// asAsked ends a reason that is no cause for concern.
const asAsked = "skipped its last slot because run_if gave 0."

// state sums a row up in a word, which is also its CSS class.
type state string

const (
	failing state = "failing"
	late    state = "late"
	stopped state = "stopped"
	running state = "running"
	fresh   state = "fresh"
	unknown state = "unknown" // a parent that is missing, or hidden from the user
)

// states lists those of rows, the most urgent first.
func states() []state { return []state{failing, late, stopped, running, fresh} }

// row is a row of system.view_refreshes.
type row struct {
	Name                         chsql.Name
	State                        state
	Status                       view.Status
	Reason, Exception, Group     string
	BuiltIn                      bool
	LastSuccess, Next, Watermark time.Time
	Duration                     time.Duration
	Progress                     float64
	ReadRows, WrittenRows        int64
}

// Times come as numbers, whatever the user's zone and output settings.
const rowsQuery = `SELECT database, view, toString(status), reason, exception, concurrency_group, scheduler,
ifNull(toUInt32(last_success_time), 0), ifNull(toUInt32(next_refresh_time), 0), ifNull(toUInt32(watermark), 0),
ifNull(last_success_duration_ms, 0), ifNull(progress, 0), ifNull(read_rows, 0), ifNull(written_rows, 0)
FROM system.view_refreshes`

// answered is a row of rowsQuery.
type answered struct {
	Name                                       chsql.Name
	Status                                     view.Status
	Reason, Exception, Group, Scheduler        string
	LastSuccess, Next, Watermark, Milliseconds int64
	Progress                                   float64
	ReadRows, WrittenRows                      int64
}

// rows gives the views that the user may see, the most urgent first.
func (c *client) rows(ctx context.Context) ([]row, error) {
	answers, err := query[answered](ctx, c, rowsQuery)
	return newRows(answers, time.Now()), err
}

func newRows(answers []answered, now time.Time) []row {
	rows := make([]row, len(answers))
	for i, a := range answers {
		rows[i] = row{
			Name: a.Name, Status: a.Status, Reason: a.Reason, Exception: a.Exception, Group: a.Group, BuiltIn: a.Scheduler == "clickhouse",
			LastSuccess: moment(a.LastSuccess, time.Second), Next: moment(a.Next, time.Second), Watermark: moment(a.Watermark, time.Second),
			Duration: time.Duration(a.Milliseconds) * time.Millisecond, Progress: a.Progress, ReadRows: a.ReadRows, WrittenRows: a.WrittenRows,
		}
		rows[i].judge(now)
	}
	order := states()
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), a.Name.Compare(b.Name))
	})
	return rows
}

// judge sets the state, and a reason where the built-in's rows have none.
func (r *row) judge(now time.Time) {
	switch {
	case r.Exception != "" && r.Exception != "cancelled":
		r.State, r.Reason = failing, cmp.Or(r.Reason, r.Exception)
	case r.Halted():
		r.State = stopped
	case r.Reason != "" && !strings.HasSuffix(r.Reason, asAsked) && !strings.HasSuffix(r.Reason, scheduler.OutrunReason) || r.Status == view.MissingDependencies:
		r.State = late
	case r.Status == view.Running:
		r.State = running
	case !r.Next.IsZero() && now.Sub(r.Next) > overdueAfter:
		r.State, r.Reason = late, "The view was due at "+clock(r.Next)+", and has not started."
	default:
		r.State = fresh
	}
}

// Halted reports whether SYSTEM START VIEW would change anything.
func (r *row) Halted() bool { return r.Status == view.Disabled || r.Status == view.Paused }

// Running reports whether an attempt is under way.
func (r *row) Running() bool { return r.Status == view.Running }

// matches reports whether the row has each of the words, which are in lower case.
func (r *row) matches(words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join([]string{
		r.Name.Database + "." + r.Name.Table, r.Name.String(), string(r.Status), r.Group, r.Reason,
	}, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// moment reads a count of units since 1970, in which 0 stands for none.
func moment(n int64, unit time.Duration) time.Time {
	if n != 0 {
		return time.Unix(0, n*int64(unit)).UTC()
	}
	return time.Time{}
}
