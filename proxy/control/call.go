package control

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/ddl"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/store/message"
)

// runCall runs a command that is spelled as a function. The client sent a SELECT,
// so it gets a row.
func runCall(ctx context.Context, r *request.Request, s *parser.Call) (reply session.Reply, err error) {
	switch s.Function {
	case "chrefresh":
		if reply, err = unwrap(ctx, r, s); reply.Query != "" {
			return reply, err
		}
	case "chrefresh_backfill":
		err = backfill(ctx, r, s.Args[0], s.Args[1], s.Args[2])
	case "chrefresh_rollback":
		err = rollback(ctx, r, s.Args[0])
	case "chrefresh_schedule":
		err = ddl.Schedule(ctx, r, s.Args[0], s.Args[1], s.Args[2])
	case "chrefresh_unschedule":
		err = ddl.Unschedule(ctx, r, s.Args[0])
	}
	return session.Reply{Query: "SELECT 'Ok' AS " + chsql.Identifier(cmp.Or(s.Alias, s.Function)) + " " + s.Tail}, err
}

// unwrap runs the statement inside chrefresh('…'). The reply has a query if
// that statement has a result.
func unwrap(ctx context.Context, r *request.Request, s *parser.Call) (session.Reply, error) {
	inner := new(*r)
	inner.Text = s.Args[0]
	statement, err := parser.Parse(inner.Text, nil)
	if err != nil {
		return session.Reply{}, err
	}
	if call, ok := statement.(*parser.Call); statement == nil || ok && call.Function == s.Function {
		return session.Reply{}, chsql.Errorf(chsql.BadArguments, "chrefresh('…') takes a statement about refreshable views: send any other as it is")
	}
	reply, err := handle(ctx, inner, statement)
	if err != nil {
		return session.Reply{}, err
	}
	switch statement.(type) {
	case *parser.ShowCreate, *parser.ExistsView, *parser.Read, *parser.Call:
		if reply.Query = cmp.Or(reply.Query, inner.Text); s.Tail != "" {
			reply.Query = strings.TrimRight(reply.Query, "; \t\r\n") + "\n" + s.Tail
		}
		reply.Forward = false
	default:
		if reply.Forward {
			_, err = r.User.Run(ctx, inner.Text)
		}
	}
	return reply, err
}

func called(ctx context.Context, r *request.Request, text string) (view.Record, error) {
	name, err := parser.ParseName(text)
	if err != nil {
		return view.Record{}, err
	}
	if name, err = r.User.Qualify(ctx, name); err != nil {
		return view.Record{}, err
	}
	return controlled(ctx, r, name)
}

func backfill(ctx context.Context, r *request.Request, name, from, to string) error {
	record, err := called(ctx, r, name)
	if err != nil {
		return err
	}
	d, watermark := record.Definition, record.State.Watermark
	if d.Refresh.Settings.RangeColumn == "" {
		return chsql.Errorf(chsql.BadArguments, "A backfill replaces a range of rows, and %s has no range_column: use SYSTEM REFRESH VIEW", d.Name)
	}
	zone, err := d.Refresh.Location()
	if err != nil {
		return err
	}
	start, startErr := parser.ParseTime(from, zone)
	end, endErr := parser.ParseTime(to, zone)
	switch err := cmp.Or(startErr, endErr); {
	case err != nil:
		return err
	case !start.Before(end):
		return chsql.Errorf(chsql.BadArguments, "The range is empty: its end, which is not part of it, must come after its start")
	case watermark.IsZero():
		return chsql.Errorf(chsql.BadArguments, "%s has published nothing yet, so there is nothing to compute again", d.Name)
	case !start.Before(watermark):
		return chsql.Errorf(chsql.BadArguments, "%s is complete only up to %s UTC, and its regular refreshes will cover the range",
			d.Name, watermark.Format(time.DateTime))
	}
	return r.Command(ctx, message.Command{Backfill: &message.Backfill{View: d.ID, Range: view.Range{From: start, To: end}}}, record)
}

func rollback(ctx context.Context, r *request.Request, name string) error {
	record, err := called(ctx, r, name)
	if err != nil {
		return err
	}
	d, kept := record.Definition, record.Storage.Versions
	if err := r.User.NeedToWrite(ctx, d); err != nil {
		return err
	}
	if len(kept) == 0 {
		return chsql.Errorf(chsql.BadArguments, "%s has no earlier result to go back to: its keep_versions is %d", d.Name, d.Refresh.Settings.KeepVersions)
	}
	_, err = r.Change(ctx, message.Change{
		Names: []chsql.Name{d.Name, d.Target()}, Rollback: &message.Rollback{View: d.ID, Version: kept[len(kept)-1]},
	})
	return err
}
