package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store/message"
)

// The state table holds JSON values by kind and key. One table makes one INSERT
// of any mix of them atomic.
const (
	leaseKind      = "lease"
	definitionKind = "definition"
	recordKind     = "view"
	changeKind     = "change"
	answerKind     = "answer"
)

func stateColumns() []chsql.Column {
	return []chsql.Column{
		{Name: "kind", Type: "String"}, {Name: "key", Type: "String"}, {Name: "version", Type: "UInt64"},
		{Name: "deleted", Type: "UInt8"}, {Name: "value", Type: "String"},
	}
}

// Batch is a set of values by key. A nil value is a deletion.
type Batch struct {
	Definitions map[view.ID]*view.Definition
	Records     map[view.ID]*view.Record // without their definitions
	Changes     map[string]*message.Change
	Answers     map[string]*Answer // by command id
}

// Answer is the leader's reply to a command.
type Answer struct {
	Err *chsql.Error `json:"error,omitempty"`
}

// NewBatch returns an empty batch.
func NewBatch() Batch {
	return Batch{map[view.ID]*view.Definition{}, map[view.ID]*view.Record{}, map[string]*message.Change{}, map[string]*Answer{}}
}

func (b Batch) rows(lease Lease, version uint64) ([][]string, error) {
	var rows [][]string
	err := errors.Join(
		encode(&rows, leaseKind, version, map[string]*Lease{"": &lease}),
		encode(&rows, definitionKind, version, b.Definitions),
		encode(&rows, recordKind, version, b.Records),
		encode(&rows, changeKind, version, b.Changes),
		encode(&rows, answerKind, version, b.Answers),
	)
	return rows, err
}

func encode[K ~string, V any](rows *[][]string, kind string, version uint64, values map[K]*V) error {
	for key, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			return fmt.Errorf("storing %s %s: %w", kind, key, err)
		}
		deleted := 0
		// An answer is read at once or never, so it is born ready for compaction.
		if value == nil || kind == answerKind {
			deleted = 1
		}
		*rows = append(*rows, []string{chsql.Literal(kind), chsql.Literal(string(key)), number(version), number(deleted), chsql.Literal(string(text))})
	}
	return nil
}

// Snapshot is what was written after some version.
type Snapshot struct {
	Batch
	Lease   Lease  // zero if nothing was written
	Version uint64 // to read on from
}

// Read returns the latest value of each key written after a version.
func (s *Store) Read(ctx context.Context, after uint64) (Snapshot, error) {
	return s.read(ctx, s.Conn(), after)
}

func (s *Store) read(ctx context.Context, conn *upstream.Conn, after uint64) (Snapshot, error) {
	rows, err := poll(ctx, conn, fmt.Sprintf("SELECT kind, key, version, value FROM %s WHERE version > %d ORDER BY version DESC LIMIT 1 BY kind, key",
		s.Name("state").SQL(), after))
	if err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{Batch: NewBatch(), Version: after}
	for _, r := range rows {
		kind, key, value := r[0], r[1], []byte(r[3])
		version, _ := strconv.ParseUint(r[2], 10, 64)
		snapshot.Version = max(snapshot.Version, version)
		switch kind {
		case leaseKind:
			err = json.Unmarshal(value, &snapshot.Lease)
		case definitionKind:
			err = decode(snapshot.Definitions, key, value)
		case recordKind:
			err = decode(snapshot.Records, key, value)
		case changeKind:
			err = decode(snapshot.Changes, key, value)
		case answerKind:
			err = decode(snapshot.Answers, key, value)
		}
		if err != nil {
			return Snapshot{}, fmt.Errorf("reading %s %s from the store: %w", kind, key, err)
		}
	}
	return snapshot, nil
}

func decode[K ~string, V any](values map[K]*V, key string, text []byte) error {
	var value *V
	err := json.Unmarshal(text, &value)
	values[K(key)] = value
	return err
}

// Views joins the batch's records with their definitions, which come from
// known where the batch has none.
func (b Batch) Views(known func(view.ID) (view.Record, bool)) (records []view.Record, removed []view.ID) {
	for id, stored := range b.Records {
		if stored == nil {
			removed = append(removed, id)
			continue
		}
		record := *stored
		if record.Definition = b.Definitions[id]; record.Definition == nil {
			before, ok := known(id)
			if !ok {
				continue
			}
			record.Definition = before.Definition
		}
		records = append(records, record)
	}
	return records, removed
}
