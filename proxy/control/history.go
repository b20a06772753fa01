package control

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/ddl"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store/message"
)

// These are the functions that change which rows a view has of the past.

func readTime(d *view.Definition, text string) (time.Time, error) {
	zone, err := d.Refresh.Location()
	if err != nil {
		return time.Time{}, err
	}
	return parser.ParseTime(text, zone)
}

func utc(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

func backfill(ctx context.Context, r *request.Request, record view.Record, from, to string) error {
	d, watermark := record.Definition, record.State.Watermark
	switch {
	case d.IsJob() && d.Refresh.Schedule.Kind != view.Every:
		return chsql.Errorf(chsql.BadArguments, "Only a job with EVERY has past slots to run again")
	case d.IsJob(): // the slot goes into its statement
		if err := ddl.NeedTrust(ctx, r); err != nil {
			return err
		}
	case !d.Mode().ReplacesSome():
		return chsql.Errorf(chsql.BadArguments, "A backfill replaces a range of rows, and %s has neither range_column nor unique_key: use SYSTEM REFRESH VIEW", d.Name)
	}
	start, startErr := readTime(d, from)
	end, endErr := readTime(d, to)
	switch err := cmp.Or(startErr, endErr); {
	case err != nil:
		return err
	case !start.Before(end):
		return chsql.Errorf(chsql.BadArguments, "The range is empty: its end, which is not part of it, must come after its start")
	case d.IsJob():
		calendar, err := d.Refresh.Calendar()
		if err != nil {
			return err
		}
		if first := calendar.Next(start.Add(-time.Second)); first.IsZero() || !first.Before(end) || first.After(record.State.Served) {
			return chsql.Errorf(chsql.BadArguments, "%s has no past slot in the range", d.Name)
		}
	case watermark.IsZero():
		return chsql.Errorf(chsql.BadArguments, "%s has published nothing yet, so there is nothing to compute again", d.Name)
	case !start.Before(watermark):
		return chsql.Errorf(chsql.BadArguments, "%s is complete only up to %s, and its regular refreshes will cover the range", d.Name, utc(watermark))
	}
	r.Details = "from " + utc(start) + " to " + utc(end)
	return r.Command(ctx, message.Command{Backfill: &message.Backfill{View: d.ID, Range: view.Range{From: start, To: end}}}, record)
}

func rollback(ctx context.Context, r *request.Request, record view.Record) error {
	d, kept := record.Definition, record.Storage.Versions
	if err := r.User.NeedToWrite(ctx, d); err != nil {
		return err
	}
	if len(kept) == 0 {
		return chsql.Errorf(chsql.BadArguments, "%s has no earlier result to go back to: its keep_versions is %d", d.Name, d.Refresh.Settings.KeepVersions)
	}
	version := kept[len(kept)-1]
	if !version.Watermark.IsZero() {
		r.Details = "to the watermark " + utc(version.Watermark)
	}
	_, err := r.Change(ctx, message.Change{Names: []chsql.Name{d.Name, d.Target()}, Rollback: &message.Rollback{View: d.ID, Version: version}})
	return err
}

func rebuild(ctx context.Context, r *request.Request, record view.Record, leave string) error {
	d, discards := record.Definition, strings.EqualFold(leave, "discard")
	isOther := func(other view.Record) bool { return other.Definition.ID != d.ID }
	switch {
	case leave != "" && !discards:
		return chsql.Errorf(chsql.BadArguments, "The second argument of chrefresh_rebuild is 'discard', or none")
	case d.IsJob():
		return chsql.Errorf(chsql.BadArguments, "%s is a job, which has no rows: use chrefresh_backfill", d.Name)
	case d.Mode() != view.Appends:
	case !discards:
		return chsql.Errorf(chsql.BadArguments, "%s appends, so a rebuild replaces all rows of %s by what its sources give now: add 'discard' if you mean that", d.Name, d.Target())
	case slices.ContainsFunc(r.Catalog.Concerned(&message.Change{Names: []chsql.Name{d.Target()}}), isOther):
		return chsql.Errorf(chsql.BadArguments, "Another view writes to %s, whose rows a rebuild would lose", d.Target())
	}
	if err := r.User.NeedToReplace(ctx, d); err != nil {
		return err
	}
	r.Details = strings.ToLower(leave)
	return r.Command(ctx, message.Command{Rebuild: &message.Rebuild{View: d.ID, Discard: discards}}, record)
}

// setWatermark with rows, as export writes it, holds only for a table that can be the one which had so many.
func setWatermark(ctx context.Context, r *request.Request, record view.Record, text, rows string) error {
	d := record.Definition
	at, err := readTime(d, text)
	had, unreadable := strconv.ParseInt(cmp.Or(rows, "0"), 10, 64)
	switch {
	case err != nil:
		return err
	case unreadable != nil:
		return chsql.Errorf(chsql.BadArguments, "The third argument of chrefresh_set_watermark is the number of rows that the table had at that time")
	case !d.Body.Incremental && (rows == "" || d.IsJob()):
		return chsql.Errorf(chsql.BadArguments, "%s has no watermark, since it uses neither refresh_from() nor refresh_to()", d.Name)
	case d.Body.Incremental && at.After(time.Now()):
		return chsql.Errorf(chsql.BadArguments, "%s lies ahead, and the view would never get the rows until then", utc(at))
	}
	has, err := targetRows(ctx, r, d)
	switch {
	case err != nil:
		return err
	case has == 0 && had > 0:
		at = time.Time{}
	case rows != "" && has > had && d.Body.Incremental && d.Mode() == view.Appends:
		return chsql.Errorf(chsql.BadArguments, "%s has %d rows, and had %d at that time, so the view may append some twice. "+
			"Export it again, or leave the third argument out if the time is right", d.Target(), has, had)
	}
	if r.Details = "none, since its table is empty"; !at.IsZero() {
		r.Details = utc(at)
	}
	_, err = r.Change(ctx, message.Change{
		Names: []chsql.Name{d.Name}, Seen: []view.Basis{d.Basis()}, Resume: &message.Resume{View: d.ID, Watermark: at, Empty: has == 0},
	})
	return err
}

// targetRows is for a user who may write them.
func targetRows(ctx context.Context, r *request.Request, d *view.Definition) (int64, error) {
	if d.IsJob() {
		return -1, ddl.NeedTrust(ctx, r)
	}
	if err := r.User.NeedToWrite(ctx, d); err != nil {
		return 0, err
	}
	target, err := r.Conn.Table(ctx, d.Target())
	if err != nil {
		return 0, err
	}
	tally, err := r.Conn.Tally(ctx, target)
	return tally.Rows, err
}
