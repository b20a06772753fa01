// Package saved owns what is known of a view whose table has come back without it: its card in a
// backup, or the store's note of its drop. It finds such tables, and the watermark that their rows have.
package saved

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
)

// A card is a plain view whose query is one string. Its definer is the service account, which no
// ordinary user can give it. It is never run: its text is read.

// cardFormat is the store's format in which a card's definition is spelled.
const cardFormat = 2

// written owns the uuids of the cards that we write. A restored card has another.
const written view.ID = "card"

type card struct {
	Format int `json:"format"`
	view.Saved
}

// WriteCard is the statement that makes a card.
func WriteCard(name chsql.Name, s view.Saved, service string) (string, error) {
	text, err := json.Marshal(card{cardFormat, s})
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s UUID '%s' (card String) %s AS SELECT %s AS card",
		name.SQL(), written.NewTable(), (&view.Body{Definer: service}).Security(), chsql.Literal(string(text))), err
}

// Found is a Saved, and where it came from.
type Found struct {
	view.Saved
	// Name is the view's, in the database in which its card now is.
	Name chsql.Name
	// Card is zero if it is from the store's note.
	Card chsql.Name
	// Err says why a card cannot be used.
	Err error
}

// Cards reads the restored cards that meet a condition on system.tables.
func Cards(ctx context.Context, conn *upstream.Conn, policy *trust.Policy, condition string) ([]Found, error) {
	if !conn.Has(upstream.Definers) {
		return nil, nil
	}
	rows, err := upstream.Rows[struct {
		Name           chsql.Name
		Create, Select string
	}](ctx, conn, upstream.SQL(fmt.Sprintf("SELECT database, name, create_table_query, as_select FROM system.tables "+
		"WHERE startsWith(name, '%s') AND (%s) AND NOT startsWith(toString(uuid), '%s') AND engine = 'View' ORDER BY database, name", view.CardPrefix, condition, written.Prefix())))
	found := make([]Found, len(rows))
	for i, row := range rows {
		var c card
		f := &found[i]
		if values := parser.Strings(row.Select); len(values) != 1 || json.Unmarshal([]byte(values[0]), &c) != nil || c.Definition == nil || c.Definition.Body == nil {
			f.Err = chsql.Errorf(chsql.BadArguments, "%s is no card that chrefresh has written", row.Name)
		} else if c.Format != cardFormat {
			f.Err = chsql.Errorf(chsql.NotImplemented, "The card %s has format %d, and this chrefresh reads format %d", row.Name, c.Format, cardFormat)
		} else if definer := parser.DefinerOf(row.Create); definer == "" || !policy.Trusts(definer) {
			f.Err = chsql.Errorf(chsql.AccessDenied, "The card %s has a definer who is neither chrefresh's account nor in --trusted-users, so it may be forged", row.Name)
		}
		if f.Saved, f.Card, f.Name = c.Saved, row.Name, row.Name; f.Err == nil {
			f.Name.Table = c.Definition.Name.Table
		}
	}
	return found, err
}

// Find gives what is known of the view that a table was made for, or nil. A card goes before a note.
func Find(ctx context.Context, s *store.Store, conn *upstream.Conn, policy *trust.Policy, table upstream.Table) (*Found, error) {
	cards, err := Cards(ctx, conn, policy, upstream.Is("name", view.Card(table.Name)))
	if err != nil {
		return nil, err
	} else if len(cards) > 0 && cards[0].Err == nil {
		return &cards[0], nil
	}
	return noted(ctx, s, table)
}

// noted gives the note on a table's name, if the table is like the one that was dropped.
func noted(ctx context.Context, s *store.Store, table upstream.Table) (*Found, error) {
	notes, err := store.ReadNotes[view.Saved](ctx, s, store.DroppedNote, upstream.Is("name", table.Name))
	if note := notes[table.Name]; note != nil && Resembles(table, note.Definition) {
		return &Found{Saved: *note, Name: table.Name}, err
	}
	return nil, err
}

// Resembles reports whether a table can be a copy of the one that a view had at its name.
func Resembles(table upstream.Table, d *view.Definition) bool {
	switch {
	case d.IsJob():
		return false
	case d.ID.Owns(table.UUID):
		return true
	case !d.To.IsZero():
		m, err := parser.ParseMaterializedView(table.Create)
		return err == nil && m.To == d.To && strings.HasSuffix(strings.TrimSuffix(table.Select, ")"), " WHERE 0")
	}
	is, err := parser.ParseTable(table.Create)
	was, _ := parser.ParseShape(d.Body.Table)
	types := parser.Types(is.Elements)
	return err == nil && is.Engine == was.Engine && is.Clause("PARTITION BY") == was.Clause("PARTITION BY") && is.Clause("ORDER BY") == was.Clause("ORDER BY") &&
		!slices.ContainsFunc(d.Body.Columns, func(column string) bool { return types[column] == "" })
}

// Forget makes a name no stray any more, as far as the store is concerned.
func Forget(ctx context.Context, s *store.Store, names ...chsql.Name) error {
	notes := make([]store.Note, len(names))
	for i, name := range names {
		notes[i] = store.Note{Kind: store.DroppedNote, Name: name, At: time.Now()}
	}
	return s.AppendNotes(ctx, notes)
}
