package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler"
)

// onDisk is how long after a result its parts are taken to have reached the disk.
const onDisk = 10 * time.Minute

// audits is the service that notices a restart of the server, and finds out what that has lost.
type audits struct {
	state *state
	boot  string
}

func (a *audits) service() loop.Service {
	return loop.Service{Pass: a.pass, Timeout: 10 * time.Minute, Pause: loop.Every(time.Second), Failure: "cannot check the views' tables after a restart"}
}

func (a *audits) pass(ctx context.Context) error {
	s := a.state
	if s.options.Store.Servers().Several() { // whose tables are replicas
		return nil
	}
	boot, err := s.options.Store.Boot(ctx, s.term.Conn())
	if chsql.IsLost(err) { // the journal says so
		return nil
	} else if err != nil {
		return err
	}
	unchecked := s.sortMarks(boot, a.boot != "" && a.boot != boot)
	a.boot = boot
	for _, r := range unchecked {
		mend, failure := s.runner.Audit(ctx, r)
		if failure == nil || chsql.HasCode(failure, chsql.UnknownTable, chsql.TableAlreadyExists) { // which its next refresh says
			s.audited(r, boot, mend)
		} else {
			err = errors.Join(err, fmt.Errorf("%s: %w", r.Definition.Name, failure))
		}
	}
	return err
}

// sortMarks forgets those that are on disk, and gives the views whose marks are from an earlier
// run of the server. After a restart it has all stored again, since the store may have lost parts too.
func (s *state) sortMarks(boot string, restarted bool) (unchecked []view.Record) {
	defer s.lock()()
	for id, r := range s.records {
		if restarted {
			s.entry.Definitions[id] = r.Definition
			s.update(id, func(*view.Record) {})
		}
		switch marks := r.Storage.Marks; {
		case len(marks) == 0 || r.State.Attempt != nil || r.State.Detached: // an attempt looks by itself
		case marks[len(marks)-1].Boot != boot:
			unchecked = append(unchecked, r)
		case time.Since(marks[len(marks)-1].At) > onDisk:
			s.update(id, func(r *view.Record) { r.Storage.Marks = nil })
		}
	}
	return unchecked
}

// audited applies what was found, unless the view has moved on.
func (s *state) audited(before view.Record, boot string, mend *view.Mend) {
	defer s.lock()()
	id := before.Definition.ID
	if now := s.records[id]; now.Definition == before.Definition && now.State.Serial == before.State.Serial && len(now.Storage.Marks) > 0 {
		s.update(id, func(r *view.Record) { // they may still not be on disk
			r.Storage.Marks = slices.Clone(r.Storage.Marks)
			r.Storage.Marks[len(r.Storage.Marks)-1].Boot = boot
		})
		s.mend(id, mend)
	}
}

func (s *state) mend(id view.ID, mend *view.Mend) {
	if mend == nil {
		return
	}
	s.update(id, func(r *view.Record) {
		r.Storage.Marks, r.Storage.Fingerprint = slices.Clone(r.Storage.Marks[:min(mend.Sound, len(r.Storage.Marks))]), ""
		r.Storage.Empty = r.Storage.Empty || mend.Rewind != nil
	})
	s.step(scheduler.Mend{View: id, Mend: *mend})
}
