package saved

import (
	"context"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store"
)

// Fill says that a query which uses refresh_from() or refresh_to() has filled a table, outside any view.
type Fill struct {
	Gist     string     `json:"gist"`
	At       time.Time  `json:"at"`
	WasEmpty bool       `json:"was_empty"`
	After    view.Tally `json:"after"`
}

// IsAllOf reports whether a table has no other rows, and the query would still give those.
func (f *Fill) IsAllOf(now view.Tally) bool {
	return f.WasEmpty && now.Block <= f.After.Block && now.Rows <= f.After.Rows && time.Since(f.At) < time.Hour
}

// NoteFill stores one.
func NoteFill(ctx context.Context, s *store.Store, table upstream.Table, f Fill) error {
	return s.AppendNotes(ctx, []store.Note{{Kind: store.FilledNote, Name: chsql.Name{Table: table.UUID}, At: f.At, Value: f}})
}

// FindFill gives a table's last, or nil.
func FindFill(ctx context.Context, s *store.Store, table upstream.Table) (*Fill, error) {
	name := chsql.Name{Table: table.UUID}
	fills, err := store.ReadNotes[Fill](ctx, s, store.FilledNote, upstream.Is("name", name))
	return fills[name], err
}
