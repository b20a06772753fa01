package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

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
	straysKind     = "strays"
	reasonKind     = "reason"
	unloggedKind   = "unlogged"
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
	Answers     map[string]*message.Answer // by command id
	Strays      map[string]*[]view.Stray   // all under the key ""
	Reasons     map[view.ID]*Reason        // for the mirror
	// Unlogged has, under the key "", rows that the refresh log has not taken. The next leader writes them.
	Unlogged map[string]*[]view.LogEntry
}

// NewBatch returns an empty batch.
func NewBatch() Batch {
	return Batch{
		map[view.ID]*view.Definition{}, map[view.ID]*view.Record{}, map[string]*message.Change{}, map[string]*message.Answer{},
		map[string]*[]view.Stray{}, map[view.ID]*Reason{}, map[string]*[]view.LogEntry{},
	}
}

// Add puts a later batch's values in place of b's.
func (b Batch) Add(later Batch) {
	maps.Copy(b.Definitions, later.Definitions)
	maps.Copy(b.Records, later.Records)
	maps.Copy(b.Changes, later.Changes)
	maps.Copy(b.Answers, later.Answers)
	maps.Copy(b.Strays, later.Strays)
	maps.Copy(b.Reasons, later.Reasons)
	maps.Copy(b.Unlogged, later.Unlogged)
}

func (b Batch) rows(lease Lease, version uint64) ([][]string, error) {
	var rows [][]string
	err := errors.Join(
		encode(&rows, leaseKind, version, map[string]*Lease{"": &lease}),
		encode(&rows, definitionKind, version, b.Definitions),
		encode(&rows, recordKind, version, b.Records),
		encode(&rows, changeKind, version, b.Changes),
		encode(&rows, answerKind, version, b.Answers),
		encode(&rows, straysKind, version, b.Strays),
		encode(&rows, reasonKind, version, b.Reasons),
		encode(&rows, unloggedKind, version, b.Unlogged),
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

// Read returns the latest value of each key written after a version, in the current format.
func (s *Store) Read(ctx context.Context, after uint64) (Snapshot, error) {
	return s.read(ctx, s.Conn(), after)
}

func (s *Store) read(ctx context.Context, conn *upstream.Conn, after uint64) (Snapshot, error) {
	type row struct {
		Kind, Key string
		Version   uint64
		Value     string
	}
	rows, err := upstream.Rows[row](ctx, conn, upstream.Quiet(fmt.Sprintf(
		"SELECT kind, key, version, value FROM %s WHERE version > %d ORDER BY version DESC LIMIT 1 BY kind, key", s.Name("state").SQL(), after)))
	snapshot := Snapshot{Batch: NewBatch(), Version: after}
	if i := slices.IndexFunc(rows, func(r row) bool { return r.Kind == leaseKind }); i >= 0 { // every write has one
		snapshot.Lease, err = s.decodeLease(rows[i].Value)
	}
	if err != nil {
		return Snapshot{}, err
	}
	for _, r := range rows {
		snapshot.Version = max(snapshot.Version, r.Version)
		value, err := migrate(cmp.Or(snapshot.Lease.Format, format), r.Kind, r.Value)
		if err == nil {
			err = snapshot.put(r.Kind, r.Key, value)
		}
		if err != nil {
			return Snapshot{}, fmt.Errorf("reading %s %s from the store: %w", r.Kind, r.Key, err)
		}
	}
	return snapshot, nil
}

func (b Batch) put(kind, key string, value []byte) error {
	switch kind {
	case definitionKind:
		return decode(b.Definitions, key, value)
	case recordKind:
		return decode(b.Records, key, value)
	case changeKind:
		return decode(b.Changes, key, value)
	case answerKind:
		return decode(b.Answers, key, value)
	case straysKind:
		return decode(b.Strays, key, value)
	case reasonKind:
		return decode(b.Reasons, key, value)
	case unloggedKind:
		return decode(b.Unlogged, key, value)
	}
	return nil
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
