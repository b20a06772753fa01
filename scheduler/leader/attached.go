package leader

import (
	"context"
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/scheduler/saved"
	"github.com/chrefresh/chrefresh/store/message"
)

// attachedEvery is long enough for a backup tool to show that it is still at work.
const attachedEvery = 2 * time.Second

// attached is the service that starts the views which a backup tool has attached, once their rows have come.
// Such a tool puts all parts among the detached ones, and then attaches them one by one.
type attached struct {
	state *state
	last  map[view.ID]view.Tally // at the look before, if there was no detached part
}

func (a *attached) service() loop.Service {
	return loop.Service{Pass: a.pass, Timeout: time.Minute, Pause: func() time.Duration { return attachedEvery }, Failure: "cannot look at an attached view"}
}

func (a *attached) pass(ctx context.Context) (err error) {
	last := a.last
	a.last = map[view.ID]view.Tally{}
	for _, r := range a.state.options.Catalog.All() {
		if r.State.Halt == view.HaltAttached && !r.State.Detached {
			err = errors.Join(err, a.look(ctx, r.Definition, last[r.Definition.ID]))
		}
	}
	return err
}

func (a *attached) look(ctx context.Context, d *view.Definition, before view.Tally) error {
	s, conn := a.state, a.state.term.Conn()
	target, err := conn.Table(ctx, d.Target())
	if err != nil {
		return err
	}
	detached, err := upstream.One[bool](ctx, conn, upstream.SQL("SELECT count() FROM system.detached_parts WHERE "+upstream.Is("table", d.Target())))
	if err != nil || detached {
		return err
	}
	tally, err := conn.Tally(ctx, target)
	if a.last[d.ID] = tally; err != nil || tally.Rows <= 0 || tally.Rows != before.Rows {
		return err
	}
	// Without a watermark the view keeps its rebuild, which loses no history.
	found := saved.Found{Saved: view.Saved{Definition: d, Watermark: time.Now()}}
	watermark, err := found.Watermark(ctx, s.options.Store, conn, target, false)
	if err != nil {
		return err
	}
	defer s.lock()()
	if r := s.records[d.ID]; r.Definition == d && r.State.Halt == view.HaltAttached && r.State.Attempt == nil {
		if r.State.Rebuild != nil && !watermark.IsZero() {
			s.resume(message.Resume{View: d.ID, Watermark: watermark, Restored: true})
		}
		s.step(scheduler.Control{Verb: view.Start, Views: []view.ID{d.ID}})
	}
	return nil
}
