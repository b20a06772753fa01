package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// overdueAfter is how long past its time a view may stand before it is late
// without a reason of its own, as when no instance leads.
const overdueAfter = time.Minute

// asAsked ends the one reason that is no cause for concern.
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

// rows gives the views that the user may see, the most urgent first.
func (c *client) rows(ctx context.Context) ([]row, error) {
	texts, err := c.query(ctx, rowsQuery)
	return parseRows(texts, time.Now()), err
}

func parseRows(texts [][]string, now time.Time) []row {
	rows := make([]row, len(texts))
	for i, t := range texts {
		progress, _ := strconv.ParseFloat(t[11], 64)
		rows[i] = row{
			Name: chsql.Name{Database: t[0], Table: t[1]}, Status: view.Status(t[2]),
			Reason: t[3], Exception: t[4], Group: t[5], BuiltIn: t[6] == "clickhouse",
			LastSuccess: moment(t[7], time.Second), Next: moment(t[8], time.Second), Watermark: moment(t[9], time.Second),
			Duration: time.Duration(integer(t[10])) * time.Millisecond, Progress: progress,
			ReadRows: integer(t[12]), WrittenRows: integer(t[13]),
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
	case r.Reason != "" && !strings.HasSuffix(r.Reason, asAsked) || r.Status == view.MissingDependencies:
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

// integer reads what the server sent as one.
func integer(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// moment reads a count of units since 1970, in which 0 stands for none.
func moment(text string, unit time.Duration) time.Time {
	if n := integer(text); n != 0 {
		return time.Unix(0, n*int64(unit)).UTC()
	}
	return time.Time{}
}
