package leader

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/scheduler"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/message"
)

const (
	// commandPatience bounds a command. It is less than the sender waits.
	commandPatience = store.CommandLife * 3 / 4
	// Commands come in runs, so the leader looks more often after one.
	slowPoll, quickPoll, quickFor = 250 * time.Millisecond, 20 * time.Millisecond, 3 * time.Second
)

// ErrStopping says that the command was not carried out, since the term is over.
var ErrStopping = errors.New("the leader is stopping")

// Do carries a command out, and returns once its effect is stored.
func (l *Leader) Do(ctx context.Context, command message.Command) error {
	ctx, cancel := context.WithTimeout(ctx, commandPatience)
	defer cancel()
	defer context.AfterFunc(l.term, cancel)()
	if err := l.execute(ctx, command); err != nil || command.Audit != nil && command == (message.Command{Audit: command.Audit}) {
		return err
	}
	l.mu.Lock()
	stored := l.hurry()
	l.unlock()
	if stored.wait(ctx) != nil {
		return chsql.Errorf(chsql.NetworkError, "chrefresh could not store the statement's effect, which may still come: %v",
			cmp.Or(l.Trouble(), errors.New("the store gave no answer in time")))
	}
	return nil
}

func (l *Leader) execute(ctx context.Context, command message.Command) error {
	err := l.dispatch(ctx, command)
	if err == nil && command.Audit != nil {
		l.mu.Lock()
		defer l.unlock()
		l.next.audits = appendPending(l.next.audits, *command.Audit)
	}
	return err
}

func (l *Leader) dispatch(ctx context.Context, command message.Command) error {
	switch {
	case command.Begin != nil:
		return l.begin(ctx, command.Begin)
	case command.End != nil:
		return l.settle(ctx, *command.End)
	case command.Apply != nil:
		return l.applyChange(ctx, command.Apply)
	}
	l.mu.Lock()
	defer l.unlock()
	switch {
	case l.stopping:
		return ErrStopping
	case command.Control != nil:
		l.step(scheduler.Control{Verb: command.Control.Verb, Views: command.Control.Views})
	case command.Backfill != nil:
		l.step(scheduler.Backfill{View: command.Backfill.View, Range: command.Backfill.Range})
	}
	return nil
}

// keepServing carries out the commands that other instances leave in the store.
func (l *Leader) keepServing(ctx context.Context) {
	seen := map[string]*message.Command{}
	var last time.Time
	for {
		pause := slowPoll
		if time.Since(last) < quickFor {
			pause = quickPoll
		}
		if upstream.Pause(ctx, pause) != nil {
			return
		}
		commands, err := l.Term.Commands(ctx)
		if err != nil {
			continue // the writer reports a store that is down
		}
		for id, command := range commands {
			if _, done := seen[id]; !done {
				last = time.Now()
				l.workers.Go(func() { l.serve(ctx, id, *command) })
			}
		}
		seen = commands
	}
}

func (l *Leader) serve(ctx context.Context, id string, command message.Command) {
	ctx, cancel := context.WithTimeout(ctx, commandPatience)
	defer cancel()
	err := l.execute(ctx, command)
	if errors.Is(err, ErrStopping) { // the sender asks the next leader
		return
	}
	l.mu.Lock()
	defer l.unlock()
	l.next.Answers[id] = &store.Answer{Err: chsql.AsError(err)}
	l.hurry()
}
