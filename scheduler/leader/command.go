package leader

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	// commandTimeout bounds a command. It is less than the sender waits.
	commandTimeout = store.CommandLife * 3 / 4
	// Commands come in runs, so the inbox looks more often after one.
	slowPoll, quickPoll, quickFor = 250 * time.Millisecond, 20 * time.Millisecond, 3 * time.Second
)

// ErrStopping says that the command was not carried out, since the term is over.
var ErrStopping = errors.New("the leader is stopping")

// Do carries a command out, and returns once its effect is stored. Only Explain gives facts.
func (l *Leader) Do(ctx context.Context, command message.Command) ([]view.Fact, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	defer context.AfterFunc(l.state.lasting, cancel)()
	if command == (message.Command{}) {
		l.state.lock()() // the catalog shows a result a moment before the journal has its row
		return nil, l.journal.Flush(ctx)
	}
	if facts, err := l.execute(ctx, command); err != nil || command.Explain != "" {
		return facts, err
	}
	unlock := l.state.lock()
	stored := l.state.entry.Hurry()
	unlock()
	if stored(ctx) != nil {
		return nil, chsql.Errorf(chsql.NetworkError, "chrefresh could not store the statement's effect, which may still come: %v",
			cmp.Or(l.Trouble(), errors.New("the store gave no answer in time")))
	}
	return nil, nil
}

func (l *Leader) execute(ctx context.Context, command message.Command) (facts []view.Fact, err error) {
	switch {
	case command.Explain != "":
		return l.state.explain(ctx, command.Explain)
	case command.Begin != nil:
		err = l.changes.begin(ctx, command.Begin)
	case command.End != nil:
		err = l.changes.end(ctx, *command.End)
	case command.Apply != nil:
		err = l.changes.apply(ctx, command.Apply)
	default:
		err = l.state.control(command)
	}
	if err == nil && command.Audit != nil {
		defer l.state.lock()()
		l.state.entry.Audits = append(l.state.entry.Audits, *command.Audit)
	}
	return nil, err
}

func (s *state) explain(ctx context.Context, id view.ID) ([]view.Fact, error) {
	unlock := s.lock()
	record, known := s.records[id]
	coming, computes := s.core.Foresee(id, time.Now())
	unlock()
	if !known {
		return nil, message.Conflict{}
	}
	if record.State.Attempt = nil; computes {
		record.State.Attempt = &coming
	}
	facts, leftovers, err := s.runner.Explain(ctx, record)
	defer s.lock()()
	s.entry.Unneeded = append(s.entry.Unneeded, leftovers...)
	return facts, err
}

func (s *state) control(command message.Command) error {
	defer s.lock()()
	switch {
	case s.stopping:
		return ErrStopping
	case command.Control != nil:
		s.step(scheduler.Control{Verb: command.Control.Verb, Views: command.Control.Views})
		if command.Control.Verb == view.Start { // its lag may be the tightest
			s.watcher.wake.Send()
		}
	case command.Cascade != nil:
		s.step(scheduler.Cascade{Views: command.Cascade.Views})
	case command.Backfill != nil:
		s.step(scheduler.Backfill{View: command.Backfill.View, Range: command.Backfill.Range})
	case command.Rebuild != nil:
		s.step(scheduler.Rebuild{View: command.Rebuild.View, Discard: command.Rebuild.Discard})
	}
	return nil
}

// inbox carries out the commands that other instances leave in the store.
type inbox struct {
	leader *Leader
	seen   map[string]bool
	last   time.Time
}

func (in *inbox) service() loop.Service {
	pause := func() time.Duration {
		if time.Since(in.last) < quickFor {
			return quickPoll
		}
		return slowPoll
	}
	return loop.Service{Pass: in.pass, Timeout: commandTimeout / 3, Pause: pause, Failure: "cannot read the commands of other instances"}
}

func (in *inbox) pass(ctx context.Context) error {
	commands, err := in.leader.state.term.Commands(ctx)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, c := range commands {
		if !in.seen[c.ID] && !seen[c.ID] {
			in.last, err = time.Now(), errors.Join(err, c.Err)
			in.leader.state.workers.Go(func() { in.serve(c) })
		}
		seen[c.ID] = true
	}
	in.seen = seen
	return err
}

func (in *inbox) serve(c store.Received) {
	s := in.leader.state
	ctx, cancel := context.WithTimeout(s.lasting, commandTimeout)
	defer cancel()
	var facts []view.Fact
	err := c.Err
	if err == nil {
		facts, err = in.leader.execute(ctx, c.Command)
	}
	if errors.Is(err, ErrStopping) { // the sender asks the next leader
		return
	}
	defer s.lock()()
	s.entry.Answers[c.ID] = message.NewAnswer(facts, err)
	s.entry.Hurry()
}
