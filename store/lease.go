package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// The staging database's name ends in the epoch, and is both election and
// fence. Renaming it has one winner, and from then on every statement of the
// old leader that names it fails: those that publish, and its writes of state.

// ErrDeposed says that another instance leads.
var ErrDeposed = errors.New("another instance has taken the lead")

// Lease is the leader's sign of life.
type Lease struct {
	Epoch    uint64 `json:"epoch"`
	Instance string `json:"instance"`
	Released bool   `json:"released,omitempty"`
	// Life is how long its holder may be silent before another takes over.
	Life time.Duration `json:"life"`
	// Age is the time since it was written, on the server's clock.
	Age time.Duration `json:"-"`
}

func (s *Store) stagingPrefix() string { return s.database + "_stage_" }

// staging is the staging database's name in an epoch.
func (s *Store) staging(epoch uint64) string {
	return s.stagingPrefix() + strconv.FormatUint(epoch, 10)
}

// epochs is the query for the epochs of the staging databases, in one string.
func (s *Store) epochs() string {
	prefix := view.Literal(s.stagingPrefix())
	return fmt.Sprintf("SELECT arrayStringConcat(arraySort(groupArray(toUInt64OrNull(substring(name, length(%s) + 1)))), ' ') "+
		"FROM system.databases WHERE startsWith(name, %[1]s)", prefix)
}

// Leadership returns the current epoch, which is 0 before the first leader, and
// the last lease. A leader that has just won has not written its lease yet.
func (s *Store) Leadership(ctx context.Context) (uint64, Lease, error) {
	rows, err := s.poll(ctx, fmt.Sprintf("SELECT (%s)::String, argMax(value, version), now() - argMax(at, version) FROM %s WHERE kind = '%s'",
		s.epochs(), s.Name("state").SQL(), leaseKind))
	if err != nil {
		return 0, Lease{}, err
	}
	epochs, value, age := strings.Fields(rows[0][0]), rows[0][1], rows[0][2]
	var lease Lease
	if value != "" {
		if err := json.Unmarshal([]byte(value), &lease); err != nil {
			return 0, Lease{}, fmt.Errorf("reading the lease: %w", err)
		}
		seconds, _ := strconv.Atoi(age)
		lease.Age = time.Duration(seconds) * time.Second
	}
	if len(epochs) == 0 {
		// If somebody dropped it, epochs must still grow. A fixed uuid would keep a
		// second one from being made, but a clash of those ends the server's process.
		return lease.Epoch, lease, s.conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+view.Identifier(s.staging(lease.Epoch))+" ENGINE = Atomic")
	}
	epoch, err := strconv.ParseUint(epochs[len(epochs)-1], 10, 64)
	return epoch, lease, err
}

// Seize begins the term after epoch, or fails with ErrDeposed if another
// instance was first.
func (s *Store) Seize(ctx context.Context, epoch uint64, instance string, life time.Duration) (*Term, error) {
	t := &Term{store: s, lease: Lease{Epoch: epoch + 1, Instance: instance, Life: life}, version: (epoch + 1) << epochShift}
	err := s.conn.Exec(ctx, fmt.Sprintf("RENAME DATABASE %s TO %s", view.Identifier(s.staging(epoch)), view.Identifier(t.Staging())))
	if view.HasCode(err, view.UnknownDatabase, view.DatabaseAlreadyExists) {
		return nil, ErrDeposed
	} else if err != nil {
		return nil, err
	}
	// Instances that start together may make a second staging database. It can
	// only take names that the first has left, so the highest is the real one.
	rows, err := s.poll(ctx, s.epochs())
	if err != nil {
		return nil, err
	}
	epochs := strings.Fields(rows[0][0])
	if len(epochs) == 0 || s.stagingPrefix()+epochs[len(epochs)-1] != t.Staging() {
		return nil, ErrDeposed
	}
	for _, stale := range epochs[:len(epochs)-1] {
		if err := s.conn.Exec(ctx, "DROP DATABASE IF EXISTS "+view.Identifier(s.stagingPrefix()+stale)); err != nil {
			return nil, err
		}
	}
	return t, nil
}
