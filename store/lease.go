package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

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
	// Age is the time since it was written, on the server's clock.
	Age time.Duration `json:"-"`
}

func (s *Store) stagingPrefix() string { return s.database + "_stage_" }

// Staging is the staging database's name in an epoch.
func (s *Store) Staging(epoch uint64) string {
	return s.stagingPrefix() + strconv.FormatUint(epoch, 10)
}

// Leadership returns the current epoch, which is 0 before the first leader, and
// the last lease. A leader that has just won has not written its lease yet.
func (s *Store) Leadership(ctx context.Context) (uint64, Lease, error) {
	// The uuid stays through renames, and keeps a second one from being made.
	id := view.Literal(uuid.NewSHA1(uuid.NameSpaceOID, []byte(s.stagingPrefix())).String())
	rows, err := s.poll(ctx, fmt.Sprintf(
		"SELECT (SELECT max(name) FROM system.databases WHERE uuid = %s)::String, argMax(value, version), now() - argMax(at, version) "+
			"FROM %s WHERE kind = '%s'", id, s.Name("state").SQL(), leaseKind))
	if err != nil {
		return 0, Lease{}, err
	}
	name, value, age := rows[0][0], rows[0][1], rows[0][2]
	var lease Lease
	if value != "" {
		if err := json.Unmarshal([]byte(value), &lease); err != nil {
			return 0, Lease{}, fmt.Errorf("reading the lease: %w", err)
		}
		seconds, _ := strconv.Atoi(age)
		lease.Age = time.Duration(seconds) * time.Second
	}
	if name == "" {
		// If somebody dropped it, epochs must still grow.
		err := s.conn.Exec(ctx, fmt.Sprintf("CREATE DATABASE %s UUID %s ENGINE = Atomic", view.Identifier(s.Staging(lease.Epoch)), id))
		return lease.Epoch, lease, err
	}
	epoch, err := strconv.ParseUint(strings.TrimPrefix(name, s.stagingPrefix()), 10, 64)
	if err != nil {
		return 0, Lease{}, fmt.Errorf("the staging database was renamed to %s: rename it back", name)
	}
	return epoch, lease, nil
}

// Seize begins the term after epoch, or fails with ErrDeposed if another
// instance was first.
func (s *Store) Seize(ctx context.Context, epoch uint64, instance string) (*Term, error) {
	t := &Term{store: s, lease: Lease{Epoch: epoch + 1, Instance: instance}, version: (epoch + 1) << epochShift}
	err := s.conn.Exec(ctx, fmt.Sprintf("RENAME DATABASE %s TO %s", view.Identifier(s.Staging(epoch)), view.Identifier(t.Staging())))
	if view.HasCode(err, view.UnknownDatabase, view.DatabaseAlreadyExists) {
		return nil, ErrDeposed
	} else if err != nil {
		return nil, err
	}
	return t, nil
}
