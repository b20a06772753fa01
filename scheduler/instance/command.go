package instance

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/leader"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	answerPoll = 15 * time.Millisecond
	// lastingRefusals is how many tries to lead a command sees the server refuse before it fails.
	lastingRefusals = 8
)

// errNoLeader says that a command was not carried out, and may be sent again.
var errNoLeader = errors.New("no instance leads")

// Epoch waits for a leader, and numbers its term.
func (i *Instance) Epoch(ctx context.Context) (epoch uint64, err error) {
	err = i.withLeader(ctx, func(ctx context.Context) error {
		if l := i.leader.Load(); l != nil {
			epoch = l.Epoch()
			return nil
		}
		epoch, err = i.remoteEpoch(ctx)
		return err
	})
	return epoch, err
}

// Do has the leader carry out a command. Afterwards its effect is stored, and
// is in the catalog.
func (i *Instance) Do(ctx context.Context, command message.Command) error {
	return i.withLeader(ctx, func(ctx context.Context) error {
		if l := i.leader.Load(); l != nil {
			return l.Do(ctx, command)
		}
		epoch, err := i.remoteEpoch(ctx)
		if err != nil {
			return err
		}
		return i.send(ctx, epoch, command)
	})
}

// withLeader repeats do through a change of leader, but not while the server refuses the store.
func (i *Instance) withLeader(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, store.CommandLife)
	defer cancel()
	for before := i.refusals.Load(); ; {
		err := do(ctx)
		if ctx.Err() != nil && chsql.HasCode(err, chsql.NetworkError) && i.Trouble() != nil {
			return unavailable(i.Trouble())
		}
		if !errors.Is(err, errNoLeader) && !errors.Is(err, leader.ErrStopping) {
			return err
		}
		if i.refusals.Load() >= before+lastingRefusals || upstream.Pause(ctx, answerPoll) != nil {
			return unavailable(cmp.Or(i.Trouble(), errNoLeader))
		}
	}
}

// remoteEpoch is the epoch of another instance that leads and is alive.
func (i *Instance) remoteEpoch(ctx context.Context) (uint64, error) {
	if err := i.Sync(ctx); err != nil {
		return 0, err
	}
	epoch, lease, err := i.options.Store.Leadership(ctx)
	if err != nil {
		return 0, unavailable(err)
	}
	if epoch == 0 || lease.Epoch != epoch || lease.Released || lease.Age > lease.Life/2 || lease.Instance == i.Name() {
		return 0, errNoLeader
	}
	return epoch, nil
}

func (i *Instance) send(ctx context.Context, epoch uint64, command message.Command) error {
	id, answered := uuid.NewString(), make(chan *store.Answer, 1)
	i.answers.Store(id, answered)
	defer i.answers.Delete(id)
	if err := i.options.Store.Send(ctx, epoch, id, command); err != nil {
		return unavailable(err)
	}
	for upstream.Pause(ctx, answerPoll) == nil {
		var lease store.Lease
		_ = i.inTurn(ctx, func(ctx context.Context) error { // a look that fails is repeated
			defer func() { lease = i.lease }()
			return i.follow(ctx)
		})
		select {
		case answer := <-answered:
			if answer.Err != nil {
				return answer.Err
			}
			return nil
		default:
		}
		// A leader that shuts down answers all that it carried out. One that crashed may not have.
		if lease.Epoch == epoch && lease.Released || lease.Epoch > epoch && isRepeatable(command) {
			return errNoLeader
		} else if lease.Epoch > epoch {
			break
		}
	}
	return chsql.Errorf(chsql.TimeoutExceeded, "The leading chrefresh instance did not answer, so the statement may or may not take effect")
}

func (i *Instance) deliver(answers map[string]*store.Answer) {
	for id, answer := range answers {
		if waiting, ok := i.answers.LoadAndDelete(id); ok {
			waiting.(chan *store.Answer) <- answer
		}
	}
}

func isRepeatable(c message.Command) bool {
	return c.Begin == nil && c.Apply == nil && (c.Control == nil || c.Control.Verb != view.Refresh)
}
