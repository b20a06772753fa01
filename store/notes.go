package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// A note is what a later statement should know of a table that has no view now. Notes are
// kept as long as the logs.

// NoteKind says what a note's value is.
type NoteKind string

// The kinds.
const (
	// DroppedNote has the view.Saved of a view that was dropped, or nothing once it is dealt with.
	DroppedNote NoteKind = "dropped"
	// FilledNote is about a table that a view's query has filled outside that view. It goes by the table's uuid.
	FilledNote NoteKind = "filled"
)

// Note is one row. Only the latest of a kind and a name counts.
type Note struct {
	Kind  NoteKind
	Name  chsql.Name
	At    time.Time
	Value any
}

// Dropped is the note for a view that goes.
func Dropped(r view.Record) Note {
	return Note{Kind: DroppedNote, Name: r.Definition.Name, At: time.Now(), Value: r.Saved()}
}

func (s *Store) notesTable() chsql.Name { return s.Name("notes") }

func noteColumns() []chsql.Column {
	return []chsql.Column{
		{Name: "kind", Type: "String"}, {Name: "database", Type: "String"}, {Name: "name", Type: "String"},
		{Name: "number", Type: "UInt64"}, {Name: "value", Type: "String"}, {Name: "expires", Type: "DateTime"},
	}
}

// AppendNotes may be called by any instance.
func (s *Store) AppendNotes(ctx context.Context, notes []Note) error {
	in := insertion{table: s.notesTable(), columns: noteColumns(), durable: true}
	for _, n := range notes {
		value, err := json.Marshal(n.Value)
		if err != nil {
			return err
		}
		in.rows = append(in.rows, []string{
			chsql.Literal(string(n.Kind)), chsql.Literal(n.Name.Database), chsql.Literal(n.Name.Table),
			number(n.At.UnixNano()), chsql.Literal(string(value)), number(n.At.Add(s.retention).Unix()),
		})
	}
	return s.insert(ctx, s.Conn(), in)
}

// AppendNotes is that of the Store.
func (t *Term) AppendNotes(ctx context.Context, notes []Note) error {
	return t.store.AppendNotes(ctx, notes)
}

// ReadNotes gives the values of a kind, for the names that meet a condition on database and name.
func ReadNotes[T any](ctx context.Context, s *Store, kind NoteKind, condition string) (map[chsql.Name]*T, error) {
	rows, err := upstream.Rows[struct {
		Name  chsql.Name
		Value string
	}](ctx, s.Conn(), upstream.Quiet(fmt.Sprintf("SELECT database, name, argMax(value, number) AS last FROM %s WHERE kind = '%s' AND (%s) GROUP BY database, name HAVING last != 'null'",
		s.notesTable().SQL(), kind, condition)))
	values := map[chsql.Name]*T{}
	for _, row := range rows {
		values[row.Name] = new(T)
		if err := json.Unmarshal([]byte(row.Value), values[row.Name]); err != nil {
			return nil, fmt.Errorf("reading the note on %s: %w", row.Name, err)
		}
	}
	return values, err
}

// NotedNames are those that have a note of the kind.
func (s *Store) NotedNames(ctx context.Context, kind NoteKind) ([]chsql.Name, error) {
	return upstream.Rows[chsql.Name](ctx, s.Conn(), upstream.Quiet(fmt.Sprintf(
		"SELECT database, name FROM %s WHERE kind = '%s' GROUP BY database, name HAVING argMax(value, number) != 'null'", s.notesTable().SQL(), kind)))
}
