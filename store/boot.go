package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// A server that loses power may lose the newest parts of any table, ours too. It does sync
// definitions, and it empties Memory tables. This file builds on those two facts.

func (s *Store) createBoot() string {
	return "CREATE TABLE IF NOT EXISTS " + s.Name("boot").SQL() + " (id String) ENGINE = Memory"
}

// BootQuery gives what Boot does, or "" if nobody has called that since the server started.
func (s *Store) BootQuery() string { return "SELECT min(id) FROM " + s.Name("boot").SQL() }

// Boot names the server's present run.
func (s *Store) Boot(ctx context.Context, conn *upstream.Conn) (string, error) {
	id, err := upstream.One[string](ctx, conn, upstream.Quiet(s.BootQuery()))
	if err == nil && id == "" {
		if err = conn.Exec(ctx, "INSERT INTO "+s.Name("boot").SQL()+" SELECT "+chsql.Literal(strconv.FormatInt(time.Now().UnixNano(), 10))); err == nil {
			id, err = upstream.One[string](ctx, conn, upstream.Quiet(s.BootQuery()))
		}
	}
	if err == nil {
		s.NoteBoot(id)
	}
	return id, err
}

// NoteBoot is for what BootQuery has given.
func (s *Store) NoteBoot(id string) {
	if !s.servers.Several() {
		s.boot.Store(&id)
	}
}

// LastBoot is the latest that was seen on the only server, or "".
func (s *Store) LastBoot() string {
	if id := s.boot.Load(); id != nil {
		return *id
	}
	return ""
}

// hasWitnesses is false where the state is on several servers, which do not lose it together.
func (s *Store) hasWitnesses(conn *upstream.Conn) bool {
	return conn.Has(upstream.TableComments) && !s.servers.Several()
}

// Witness notes a record whose intent is stored, and must not be forgotten, in a table's comment.
func (s *Store) Witness(ctx context.Context, conn *upstream.Conn, r view.Record) error {
	if !s.hasWitnesses(conn) {
		return nil
	}
	r.State.Exception, r.State.Remark = "", "" // a comment takes fewer rights to read than the state
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	name, comment := s.Name(r.Definition.Witness()).SQL(), " COMMENT "+chsql.Literal(string(text))
	if err = conn.Exec(ctx, "ALTER TABLE "+name+" MODIFY"+comment); chsql.HasCode(err, chsql.UnknownTable) {
		return conn.Exec(ctx, "CREATE TABLE "+name+" (none UInt8) ENGINE = Null"+comment)
	}
	return err
}

// recall puts a witness's record in the place of one that is older. Recovery then finds out what its attempt did.
func (t *Term) recall(ctx context.Context, stored Batch) error {
	if !t.store.hasWitnesses(t.conn) {
		return nil
	}
	rows, err := upstream.Rows[struct{ Name, Comment string }](ctx, t.conn, upstream.SQL(fmt.Sprintf(
		"SELECT name, comment FROM system.tables WHERE database = %s AND startsWith(name, '%s')", chsql.Literal(t.store.database), view.WitnessPrefix)))
	comments := map[string]string{}
	for _, r := range rows {
		comments[r.Name] = r.Comment
	}
	for id, record := range stored.Records {
		d := stored.Definitions[id]
		if record == nil || d == nil || comments[d.Witness()] == "" {
			continue
		}
		var noted view.Record
		if err := json.Unmarshal([]byte(comments[d.Witness()]), &noted); err != nil {
			return fmt.Errorf("reading the comment of %s: %w", t.store.Name(d.Witness()), err)
		}
		if isNewer(noted, *record) {
			stored.Records[id] = &noted
		}
	}
	return err
}

func isNewer(noted, stored view.Record) bool {
	a, s := noted.State.Attempt, stored.State
	if a == nil || a.Started.Before(s.LastRefresh) || s.Serial == 0 && a.Started.Before(s.Served) { // it is of an earlier view with the uuid
		return false
	}
	hasIntent := stored.Storage.Intent != nil && stored.Storage.Intent.Serial == a.Serial
	return a.Serial > s.Serial || a.Serial == s.Serial && s.Attempt != nil && !hasIntent
}
