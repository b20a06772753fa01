package control

import (
	"context"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store/message"
)

// cascade is chrefresh_refresh.
func cascade(ctx context.Context, r *request.Request, start view.Record, direction string) error {
	records, err := beginCascade(ctx, r, start, strings.ToLower(direction))
	if err != nil {
		return err
	}
	return awaitCascade(ctx, r, records)
}

// RefreshUpstream is chrefresh_refresh(name, 'upstream'), but does not wait for the refreshes.
func RefreshUpstream(ctx context.Context, r *request.Request, name chsql.Name) error {
	r.Action = string(view.Refresh)
	record, err := controlled(ctx, r, name)
	if err == nil {
		_, err = beginCascade(ctx, r, record, request.Upstream)
	}
	return err
}

func beginCascade(ctx context.Context, r *request.Request, start view.Record, direction string) ([]view.Record, error) {
	if direction != "" && direction != request.Upstream && direction != request.Downstream {
		return nil, chsql.Errorf(chsql.BadArguments, "The second argument of chrefresh_refresh is 'upstream' or 'downstream'")
	}
	records, err := r.Relatives(ctx, start.Definition.Name, direction)
	if err != nil {
		return nil, err
	}
	command := message.Cascade{}
	for _, record := range records {
		command.Views = append(command.Views, record.Definition.ID)
	}
	r.Details = direction
	return records, r.Command(ctx, message.Command{Cascade: &command}, records...)
}

// awaitCascade goes parents first, and so meets a failure before the views that it has cancelled.
func awaitCascade(ctx context.Context, r *request.Request, records []view.Record) error {
	for len(records) > 0 {
		changed, name := r.Catalog.Changed(), records[0].Definition.Name
		switch now, ok := r.Catalog.Get(records[0].Definition.ID); {
		case !ok || now.State.Detached:
			return chsql.Errorf(chsql.RefreshFailed, "Refresh of %s failed: the view was dropped or detached", name)
		case now.State.IsCascading():
			select {
			case <-changed:
			case <-ctx.Done():
				return chsql.Errorf(chsql.QueryWasCancelled, "Query was cancelled. The refreshes go on")
			}
		case now.State.Exception != "":
			return chsql.Errorf(chsql.RefreshFailed, "Refresh of %s failed: %s", name, now.State.Exception)
		default:
			records = records[1:]
		}
	}
	if r.Store.HasMirrorReader() { // a script may look there next
		return r.Leader.Flush(ctx)
	}
	return nil
}
