package parser

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// CheckEngine refuses an engine whose copy would share data with the original,
// or would read or write anywhere else. A Replicated table is copied as Local.
func CheckEngine(t Table) error {
	allowed := []string{
		"MergeTree", "ReplacingMergeTree", "SummingMergeTree", "AggregatingMergeTree", "CoalescingMergeTree",
		"CollapsingMergeTree", "VersionedCollapsingMergeTree", "GraphiteMergeTree",
		"Log", "TinyLog", "StripeLog", "Memory", "Join", "Set", "EmbeddedRocksDB",
	}
	engine := chsql.ShortIdentifier(t.Engine)
	switch {
	case strings.HasPrefix(t.Engine, "Shared"):
		return chsql.NoCloud()
	case t.Engine == "EmbeddedRocksDB" && len(t.EngineArgs) > 1 && t.EngineArgs[1] != "''":
		engine += " with a directory"
	case t.Engine == "" || slices.Contains(allowed, t.Local().Engine):
		return nil
	}
	return chsql.Errorf(chsql.NotImplemented, "chrefresh does not support the engine %s for a view's table. "+
		"It supports %s without a directory, and the Replicated forms of the MergeTree engines", engine, strings.Join(allowed, ", "))
}

// CheckTable refuses a table that would make the server read, reveal or change
// something else with the rights of whoever inserts into it. A user-defined function
// may have a name that another version uses: see Functions for those.
func CheckTable(t Table) error {
	for _, e := range t.Elements {
		if err := guard(e.Text, true); err != nil {
			return err
		}
	}
	for _, text := range append([]string{withoutEngineName(t.Storage)}, t.EngineArgs...) {
		if err := guard(text, false); err != nil {
			return err
		}
	}
	return nil
}

// withoutEngineName leaves out what would look like a function. CheckEngine judges it.
func withoutEngineName(storage string) string {
	c := tokenize(storage, nil).statement()
	if !c.accept("ENGINE") {
		return storage
	}
	c.accept("=")
	return storage[c.peek().after():]
}

// CheckExpression is CheckTable for one expression.
func CheckExpression(expr string) error { return guard(expr, false) }

func guard(text string, isElement bool) error {
	s, err := tokenizeWithin(text)
	if err != nil {
		return err
	}
	if err := s.prove(0, len(s.tokens)); err != nil {
		return err
	}
	start, stop, ownSelect := 0, len(s.tokens), -1
	if first := s.token(0); isElement && first.among("INDEX PROJECTION CONSTRAINT") {
		start = 2
		if first.is("PROJECTION") && s.opensQuery(2) {
			start, ownSelect = 3, s.findKeyword(3, s.partner[2], "SELECT")
			if s.findKeyword(3, s.partner[2], "FROM") < s.partner[2] {
				return denied("a projection with FROM")
			}
		}
	} else if isElement {
		start = 1                      // a column's name
		if s.has(0, "FOREIGN KEY (") { // which the server reads and forgets
			stop = s.over(2)
		}
	}
	settings := s.find(start, len(s.tokens), func(i int) bool { return s.token(i).is("SETTINGS") && s.token(i+1).isName() })
	for i := start; i < stop; i++ {
		if i > settings && s.token(i).value() == "table_disk" { // the table would take a whole disk's files for its own
			return denied("the setting table_disk")
		}
		if cause := s.hazard(i); cause != "" && i != ownSelect {
			return denied(cause)
		}
	}
	return nil
}

func denied(cause string) error {
	return chsql.Errorf(chsql.AccessDenied, "Not enough privileges: only a trusted user may have %s in a view's table "+
		"or expressions, since chrefresh evaluates those with its own rights. Move it into the view's query", cause)
}

// hazard names what is wrong with token i, if anything.
func (s *source) hazard(i int) string {
	t := s.token(i)
	for _, called := range s.calledAt(i) {
		if name := called.value(); isPrivileged(name) {
			return "the function " + chsql.ShortIdentifier(name) + ", which is not known to read only its arguments,"
		}
	}
	switch {
	case s.keyword(i, "SELECT") || s.opensQuery(i):
		return "a subquery"
	case s.hidesExpression(i):
		return "the function " + chsql.ShortIdentifier(t.value()) + ", whose arguments the server hides,"
	case t.is("@@"):
		return "a server variable"
	case t.kind == parameter:
		return "a query parameter"
	case s.mayCallInOnTable(i) || t.is("IN") && !s.isValue(i+1):
		return "IN with anything but constants, which could name a table,"
	}
	return ""
}

// mayCallInOnTable looks for in(x, t) and its kin. The operator looks the same,
// so x IN (a, b) has to pass as a call too.
func (s *source) mayCallInOnTable(i int) bool {
	const names = "in notIn globalIn globalNotIn nullIn notNullIn globalNullIn globalNotNullIn"
	t := s.token(i)
	if !s.token(i+1).is("(") || !t.isName() || !listed(strings.TrimSuffix(strings.ToLower(t.value()), "ignoreset"), names) {
		return false
	}
	if args := s.items(i + 1); len(args) == 2 && !s.opensQuery(i+1) {
		return !s.isValue(args[1].at)
	}
	return !t.is("IN")
}

// isValue reports whether the expression at i is certainly not a table.
func (s *source) isValue(i int) bool {
	for ; s.token(i).is("("); i++ {
		if len(s.items(i)) > 1 {
			return true
		}
	}
	t, next := s.token(i), s.token(i+1)
	if t.kind == word && next.is("(") { // not any call: it could be a table function
		return t.among("tuple array CAST _CAST range") || strings.HasPrefix(t.text, "to")
	}
	return t.kind == number || t.kind == literal || t.among("[ - −") || t.among("NULL TRUE FALSE") && !next.is(".") ||
		t.among("DATE TIMESTAMP") && next.kind == literal
}
