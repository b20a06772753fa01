package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/leader"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	answerPoll   = 15 * time.Millisecond
	flushTimeout = 5 * time.Second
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
	_, err := i.Ask(ctx, command)
	return err
}

// Ask is Do for a command that has a result.
func (i *Instance) Ask(ctx context.Context, command message.Command) (facts []view.Fact, err error) {
	err = i.withLeader(ctx, func(ctx context.Context) (err error) {
		facts, err = i.do(ctx, command)
		return err
	})
	return facts, err
}

func (i *Instance) do(ctx context.Context, command message.Command) ([]view.Fact, error) {
	if l := i.leader.Load(); l != nil {
		return l.Do(ctx, command)
	}
	epoch, err := i.remoteEpoch(ctx)
	if err != nil {
		return nil, err
	}
	return i.send(ctx, epoch, command)
}

// Flush gives the leader, if there is one, a moment to store the log rows that it holds. It
// fails only if the store cannot be read: one that cannot be written still has rows to show.
func (i *Instance) Flush(ctx context.Context) error {
	if err := i.Sync(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	if _, err := i.do(ctx, message.Command{}); err != nil && !errors.Is(err, errNoLeader) && !errors.Is(ctx.Err(), context.Canceled) {
		i.log.Warn().Err(err).Msg("a log is read without its newest rows")
	}
	return nil
}

// withLeader repeats do through a change of leader, but not while the server refuses the store.
func (i *Instance) withLeader(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, store.CommandLife)
	defer cancel()
	before, outcome := i.refusals.Load(), errNoLeader
	isLeaderless := func() bool { return errors.Is(outcome, errNoLeader) || errors.Is(outcome, leader.ErrStopping) }
	timeout := loop.Until(ctx, loop.Pace{First: answerPoll}, func() (bool, error) {
		outcome = do(ctx)
		return !isLeaderless() || i.refusals.Load() >= before+lastingRefusals || chsql.HasCode(i.Trouble(), chsql.NotImplemented), nil
	})
	if timeout != nil || isLeaderless() || ctx.Err() != nil && chsql.HasCode(outcome, chsql.NetworkError) && i.Trouble() != nil {
		return unavailable(cmp.Or(i.Trouble(), outcome))
	}
	return outcome
}

// remoteEpoch is the epoch of another instance that leads and is alive.
func (i *Instance) remoteEpoch(ctx context.Context) (uint64, error) {
	if err := i.Sync(ctx); err != nil {
		return 0, err
	}
	epoch, lease, err := i.store.Leadership(ctx)
	if err != nil {
		return 0, unavailable(err)
	}
	if epoch == 0 || lease.Epoch != epoch || lease.Released || lease.Age > lease.Life/2 || lease.Instance == i.Name() {
		return 0, errNoLeader
	}
	if lease.IsOutdated() {
		return 0, fmt.Errorf("%w but one of an older release, which has yet to end a job or an append", errNoLeader)
	}
	return epoch, nil
}

func (i *Instance) send(ctx context.Context, epoch uint64, command message.Command) (facts []view.Fact, outcome error) {
	id, answered := uuid.NewString(), make(chan *message.Answer, 1)
	i.answers.Store(id, answered)
	defer i.answers.Delete(id)
	if err := i.store.Send(ctx, epoch, id, command); err != nil {
		return nil, unavailable(err)
	}
	outcome = chsql.Errorf(chsql.TimeoutExceeded, "The leading chrefresh instance did not answer, so the statement may or may not take effect")
	_ = loop.Until(ctx, loop.Pace{First: answerPoll}, func() (bool, error) {
		var lease store.Lease
		_ = i.inTurn(ctx, func(ctx context.Context) error { // a look that fails is repeated, and Run reports it
			defer func() { lease = i.lease }()
			return i.follow(ctx)
		})
		select {
		case answer := <-answered:
			facts, outcome = answer.Facts, answer.Err()
			return true, nil
		default:
		}
		// A leader that shuts down answers all that it carried out. One that crashed may not have.
		if lease.Epoch == epoch && lease.Released || lease.Epoch > epoch && isRepeatable(command) {
			outcome = errNoLeader
			return true, nil
		}
		return lease.Epoch > epoch, nil
	})
	return facts, outcome
}

func (i *Instance) deliver(answers map[string]*message.Answer) {
	for id, answer := range answers {
		if waiting, ok := i.answers.LoadAndDelete(id); ok {
			waiting.(chan *message.Answer) <- answer
		}
	}
}

func isRepeatable(c message.Command) bool {
	return c.Begin == nil && c.Apply == nil && c.Cascade == nil && (c.Control == nil || c.Control.Verb != view.Refresh)
}
