package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// format is the version of everything stored: the tables, the JSON in them, and the
// hidden objects. It stands in two places. The view "format" on each server keeps
// older programs away. The lease says which format the state has, since one write
// stores both: a term's first write brings all values up to its own.
const format = 2

// object is a stored value, or a part of one. Numbers are json.Number.
type object = map[string]any

// migrations has, for each format after the first, what turns a value of the one before into it.
func migrations() map[int]func(kind string, value object) {
	return map[int]func(string, object){2: toFormat2}
}

// migrate gives a stored value in the current format.
func migrate(from int, kind, text string) ([]byte, error) {
	if from == format {
		return []byte(text), nil
	}
	var value object
	decoder := json.NewDecoder(bytes.NewBufferString(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	for next := from + 1; next <= format && value != nil; next++ {
		migrations()[next](kind, value)
	}
	return json.Marshal(value)
}

// part finds an object in a value. It is nil if there is none.
func part(value object, path ...string) object {
	for _, key := range path {
		value, _ = value[key].(object)
	}
	return value
}

// readFormat refuses a store that a later release has taken over.
func (s *Store) readFormat(ctx context.Context, conn *upstream.Conn) (int, error) {
	found, err := upstream.One[int](ctx, conn, upstream.SQL("SELECT version FROM "+s.Name("format").SQL()))
	if err != nil {
		return 0, err
	}
	return found, s.checkFormat(found)
}

func (s *Store) checkFormat(found int) error {
	if found <= format {
		return nil
	}
	return chsql.Errorf(chsql.NotImplemented, "The store in database %s has format %d, and this chrefresh reads format %d: upgrade it", s.database, found, format)
}

// raiseFormat must come before a term writes anything to a server.
func (s *Store) raiseFormat(ctx context.Context, conn *upstream.Conn) error {
	if found, err := s.readFormat(ctx, conn); err != nil || found == format {
		return err
	}
	if err := s.closeHolders(ctx, conn); err != nil {
		return err
	}
	// If another instance makes the view in between, this fails, and the next term looks again.
	return conn.Exec(ctx, "DROP TABLE IF EXISTS "+s.Name("format").SQL(), s.createFormat(""))
}

func (s *Store) createFormat(clause string) string {
	return fmt.Sprintf("CREATE VIEW %s%s AS SELECT %d AS version", clause, s.Name("format").SQL(), format)
}
