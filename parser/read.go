package parser

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// ownTables are the system tables whose rows chrefresh has.
const ownTables = "view_refreshes view_refresh_log view_control_log"

// IsOwnTable reports whether a table in the database system is one of those.
func IsOwnTable(table string) bool { return slices.Contains(strings.Fields(ownTables), table) }

// Read is a statement with a query of one of our system tables, or of a
// catalog of the server's that would be wrong about them or our views.
type Read struct {
	Asks Asks

	source     *source
	references []reference
	data       string // an INSERT's inline data
}

// Place is a table, and the way in which a statement reads it.
type Place struct {
	// Name, if it has no database, is one of ours only if the session is in that table's.
	Name chsql.Name
	// Stored says that the server keeps the query, and runs it later without us.
	Stored bool
	// Before and After are the call of remote() or the like around the table, if other servers read it.
	Before, After string
	// Fixed says that the table is named in a way that cannot be rewritten: in an engine, a dictionary or a pattern.
	Fixed bool
}

// Through is the call with another table in it.
func (p Place) Through(table string) string { return p.Before + table + p.After }

func (*Read) statement() {}

// findRead returns nil if the statement is no Read.
func findRead(s *source) (*Read, error) {
	start, ok := readStart(s)
	if !ok {
		start = storedStart(s)
	}
	return s.readFrom(start, !ok)
}

// FindStored gives the Read, if any, of a query that the server is to run later.
func FindStored(query string) (*Read, error) { return tokenize(query, nil).readFrom(0, true) }

func (s *source) readFrom(start int, stored bool) (*Read, error) {
	if !mayRead(s.sql) {
		return nil, nil
	}
	r := &Read{source: s}
	everywhere := s.findKeyword(0, start, "ON CLUSTER") < start // then servers run it that we may not know
	if !stored && !everywhere {                                 // the others see the catalogs as they are
		r.Asks = s.asks()
	}
	plain, called := s.references(start, r.Asks.wants), s.remoteTables(start, r.Asks.wants)
	found := slices.Concat(plain, called, s.fixedTables())
	if remote := slices.DeleteFunc(plain, func(r reference) bool { return !r.remote }); len(found) > maxReferences || len(called)+len(remote) > maxRemote {
		return nil, chsql.Errorf(chsql.BadArguments, "The query reads chrefresh's system tables more than %d times, or %d through table functions", maxReferences, maxRemote)
	}
	stop := s.findParallel(0, len(s.tokens))
	for _, ref := range found {
		ref.place.Name, ref.place.Stored = ref.name, stored || ref.place.Stored
		if ref.remote && !ref.place.Fixed && !ref.function {
			s.surround(&ref)
		}
		if ref.place.Fixed = ref.place.Fixed || everywhere || ref.from > stop; !ref.function && !ref.common && (!ref.place.Fixed || IsOwnTable(ref.name.Table)) {
			r.references = append(r.references, ref)
		}
	}
	if len(r.references) == 0 {
		return nil, nil
	}
	return r, nil
}

// readStart finds the part of a statement that runs a query now.
func readStart(s *source) (start int, ok bool) {
	first := 0
	for s.token(first).is("(") {
		first++
	}
	if !s.token(first).among(readingVerbs) {
		return 0, false
	}
	if s.token(0).is("EXPLAIN") {
		first = s.find(1, len(s.tokens), func(i int) bool { return s.token(i).among("SELECT WITH FROM INSERT CREATE ATTACH ALTER (") })
		if !s.token(first).among("SELECT WITH FROM INSERT (") {
			return 0, false
		}
	}
	if !s.token(first).is("CREATE") {
		return 0, true
	}
	c := s.within(first+1, len(s.tokens))
	c.accept("OR REPLACE")
	c.accept("TEMPORARY")
	return s.findKeyword(c.at, c.stop, "AS"), c.accept("TABLE")
}

// storedStart finds the query of a view's definition. It is past the end if there is none.
func storedStart(s *source) int {
	end := len(s.tokens)
	if s.token(0).is("ALTER") {
		return s.findKeyword(0, end, "MODIFY QUERY")
	}
	if query := s.findKeyword(0, end, "AS"); s.token(0).among("CREATE ATTACH REPLACE") && s.findKeyword(0, query, "VIEW") < query {
		return query
	}
	return end
}

// Places gives each once.
func (r *Read) Places() (places []Place) {
	for _, ref := range r.references {
		if !slices.Contains(places, ref.place) {
			places = append(places, ref.place)
		}
	}
	return places
}

// Setting is the value of one in the statement's own SETTINGS, as it was typed, or "".
func (r *Read) Setting(name string) string { return QuerySettings(r.source.sql)[name] }

// Names reports whether the statement may use a column of one of its Places.
func (r *Read) Names(column string) bool {
	s := r.source
	for i, t := range s.tokens {
		if name, _ := s.value(i); !t.isName() || name != column || s.token(i-1).among("INTO TEMPORARY CREATE REPLACE DESC DESCRIBE AS") {
			continue
		}
		qualifier := s.token(i - 2)
		if !s.token(i-1).is(".") || slices.ContainsFunc(r.references, func(ref reference) bool { return qualifier.text == s.alias(ref) || qualifier.value() == ref.name.Table }) {
			return true
		}
	}
	return false
}
