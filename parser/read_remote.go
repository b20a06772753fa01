package parser

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

const (
	remoteFunctions = "remote remoteSecure cluster clusterAllReplicas"
	// maxRemote bounds the tables that are read through those, since each costs a search and a query.
	maxRemote = 20
)

func (s *source) calls(i int, functions string) bool {
	return s.token(i).isName() && s.token(i+1).is("(") && listed(s.token(i).value(), functions)
}

// word is the value of an argument that is one name or string, or "".
func (c *cursor) word() string {
	if c.stop != c.at+1 || !c.peek().isName() && !c.peek().isString() {
		return ""
	}
	value, _ := c.value(c.at) // a parameter that is not set names nothing
	return value
}

// tableArgument reads db.table, 'db.table', or the two apart.
func (s *source) tableArgument(args []*cursor) reference {
	first := args[0]
	r := reference{from: first.at, to: first.stop, remote: true}
	switch database, table, dotted := strings.Cut(first.word(), "."); {
	case dotted:
		r.name = chsql.Name{Database: database, Table: table}
	case database != "" && len(args) > 1:
		r.name, r.to = chsql.Name{Database: database, Table: args[1].word()}, args[1].stop
	case database == "":
		if name := first.name(); first.done() && name.Database != "" {
			r.name = name
		}
	}
	return r
}

// remoteTables finds the wanted tables that are arguments of remote() or the like, or all that merge() matches.
func (s *source) remoteTables(start int, wanted func(chsql.Name) bool) (found []reference) {
	for i := start; i < len(s.tokens) && len(found) <= maxRemote; i++ {
		if s.calls(i, remoteFunctions) {
			if args := s.items(i + 1); len(args) > 1 {
				if r := s.tableArgument(args[1:]); wanted(r.name) {
					r.place.Stored = i == start+1 && s.token(start).is("AS") // CREATE TABLE t AS remote(…)
					found = append(found, r)
				}
			}
		} else if r, ok := s.merged(i); ok && !s.isEngine(i) {
			r.place.Fixed = r.place.Fixed || i == start+1 && s.token(start).is("AS")
			found = append(found, r)
		}
	}
	return found
}

// merged is for a call of merge() whose pattern matches system.view_refreshes.
func (s *source) merged(i int) (r reference, ok bool) {
	if !s.calls(i, "merge") {
		return r, false
	}
	args := s.items(i + 1)
	if len(args) != 2 {
		return r, false
	}
	matches := func(pattern, text string) bool {
		matched, _ := regexp.MatchString(pattern, text) // the server refuses a wrong one
		return matched && pattern != ""
	}
	database, pattern := args[0].word(), args[1].word()
	if s.calls(args[0].at, "REGEXP") && matches(s.within(args[0].at+2, args[0].stop-1).word(), "system") {
		database = "several"
	} else if database != "system" {
		return r, false
	}
	if !matches(pattern, "view_refreshes") {
		return r, false
	}
	r = reference{name: chsql.Name{Database: "system", Table: "view_refreshes"}, from: i, to: s.over(i + 1), remote: s.remoteAround(i) >= 0, aliasable: s.token(i - 1).among("FROM JOIN")}
	r.place.Fixed = database != "system" || strings.Trim(pattern, "^$") != r.name.Table
	return r, true
}

func (s *source) isEngine(i int) bool { return s.token(i-1).is("ENGINE") || s.has(i-2, "ENGINE =") }

// remoteAround is the index of the outermost remote function whose arguments have the token, or -1.
func (s *source) remoteAround(at int) int {
	for i := range at {
		if s.calls(i, remoteFunctions) && s.partner[i+1] > at {
			return i
		}
	}
	return -1
}

// surround notes the call through which other servers read a table.
func (s *source) surround(r *reference) {
	call := s.remoteAround(r.from)
	var args []*cursor
	if call >= 0 {
		args = s.items(call + 1)
	}
	if r.place.Fixed = len(args) < 2 || r.from < args[1].at; r.place.Fixed {
		return
	}
	c := s.statement()
	r.place.Before = s.token(call).text + "(" + c.cut(args[0].at, args[0].stop) + ", "
	r.place.After = c.cut(max(r.to, args[1].stop), s.partner[call+1]) + ")"
	r.place.Fixed = c.err != nil
}

var qualifiedOwn = regexp.MustCompile("system[`\"]?\\s*\\.\\s*[`\"]?(" + strings.ReplaceAll(ownTables, " ", "|") + `)\b`)

// fixedTables finds ours in the arguments of an engine, of a dictionary's source, or after a named collection.
func (s *source) fixedTables() (found []reference) {
	defines := s.token(0).among("CREATE ATTACH REPLACE")
	for i := 0; i < len(s.tokens) && len(found) == 0; i++ {
		table := ""
		if defines && s.isEngine(i) && s.calls(i, "merge") {
			r, _ := s.merged(i)
			table = r.name.Table
		} else if defines && s.token(i+1).is("(") && (s.isEngine(i) || s.token(i).is("SOURCE")) || s.calls(i, remoteFunctions) && s.token(i+5).is("=") {
			table, i = s.ownTableIn(i+2, s.partner[i+1]), s.partner[i+1]
		}
		if table != "" {
			found = append(found, reference{name: chsql.Name{Database: "system", Table: table}, place: Place{Fixed: true}})
		}
	}
	return found
}

func (s *source) ownTableIn(from, to int) string {
	var words []string
	for i := from; i < to; i++ {
		word := s.within(i, i+1).word()
		if match := qualifiedOwn.FindStringSubmatch(word); match != nil {
			return match[1]
		}
		words = append(words, word)
	}
	if i := slices.IndexFunc(words, IsOwnTable); i >= 0 && slices.Contains(words, "system") {
		return words[i]
	}
	return ""
}
