package parser

import (
	"github.com/chrefresh/chrefresh/internal/chsql"
)

// reference is a place where a query reads a table, by the indexes of its tokens.
type reference struct {
	name     chsql.Name
	from, to int
	query    extent // the SELECT that reads it, up to the end of the brackets around that
	// aliasable is false after IN and DESCRIBE, where no alias can follow.
	aliasable bool
	function  bool  // a table function, whose name this is
	remote    bool  // in the arguments of a function that reads other servers or tables by pattern
	common    bool  // the name of a common table expression
	place     Place // for a Read
}

type extent struct{ from, to int }

func (e extent) contains(i int) bool { return e.from <= i && i < e.to }

// scope is what the search knows about the brackets that it is in.
type scope struct {
	extent
	isQuery, inFrom, recursive, remote bool
	// common holds, for each name that WITH defines here, where it is not visible.
	common map[string]extent
}

// maxReferences bounds the work on a query's tables. The search ends one past it.
const maxReferences = 1000

// references finds the wanted tables that the tokens from start on read.
func (s *source) references(start int, wanted func(chsql.Name) bool) (found []reference) {
	const endsFrom = "SELECT PREWHERE WHERE GROUP HAVING WINDOW QUALIFY ORDER LIMIT SETTINGS UNION EXCEPT INTERSECT"
	scopes := []scope{{extent: extent{start, len(s.tokens)}}}
	add := func(i int, aliasable bool) {
		if r, ok := s.referenceAt(i, scopes, wanted); ok {
			r.aliasable = aliasable
			found = append(found, r)
		}
	}
	for i := start; i < len(s.tokens) && len(scopes) <= maxDepth && len(found) <= maxReferences; i++ {
		in := &scopes[len(scopes)-1]
		previous := s.token(i - 1)
		switch t := s.token(i); {
		case t.opens():
			remote := in.remote || s.calls(i-1, remoteFunctions+" merge")
			scopes = append(scopes, scope{extent: extent{i + 1, s.partner[i]}, remote: remote})
		case t.closes() && len(scopes) > 1:
			scopes = scopes[:len(scopes)-1]
		case t.is(",") && in.inFrom:
			add(i+1, true)
		case previous.is("."):
		case t.isName() && s.has(i+1, "AS") && previous.among("WITH RECURSIVE ,") && !in.inFrom:
			s.define(in, i)
		case t.kind != word:
		case t.is("FROM") && s.startsFrom(i, in):
			in.inFrom = true
			add(i+1, true)
		case t.is("JOIN"):
			if in.inFrom = !previous.is("ARRAY"); in.inFrom {
				add(i+1, true)
			}
		case t.is("IN"):
			if s.token(i+1).is("(") && s.nameEnd(i+2) == s.partner[i+1] {
				add(i+2, false)
			} else if !s.token(s.nameEnd(i + 1)).among("( [") {
				add(i+1, false)
			}
		case t.among("DESCRIBE DESC") && i == start:
			if s.token(i + 1).is("TABLE") {
				i++
			}
			add(i+1, false)
		case t.among(endsFrom) && (t.is("SELECT") || !awaitsOperand(previous)):
			in.isQuery, in.inFrom = in.isQuery || t.is("SELECT"), false
			if t.is("UNION") {
				in.from = i
			}
		}
	}
	return found
}

// startsFrom tells a query's FROM from that of EXTRACT(DAY FROM d) and the like.
func (s *source) startsFrom(i int, in *scope) bool {
	if previous := s.token(i - 1); previous.is("FILL") || previous.is("DISTINCT") && s.token(i-2).among("IS NOT") {
		return false
	}
	if !in.isQuery { // FROM t SELECT x
		in.isQuery = s.find(i, in.to, func(j int) bool { return j > i && s.token(j).among("SELECT FROM") }) < in.to
	}
	next := s.token(i + 1) // a column may be named from
	return in.isQuery && (next.is("(") || next.isName() && !next.among("FROM AS AND OR IN IS ASC DESC"))
}

// define notes "name AS (query)" at i.
func (s *source) define(in *scope, i int) {
	body := i + 2
	if s.token(body).is("MATERIALIZED") {
		body++
	}
	if !s.token(body).is("(") {
		return
	}
	if in.common == nil {
		in.common = map[string]extent{}
	}
	name, _ := s.value(i) // a parameter that is not set names nothing
	in.common[name] = extent{body, s.over(body)}
	if in.recursive = in.recursive || s.token(i-1).is("RECURSIVE"); in.recursive {
		in.common[name] = extent{}
	}
}

// nameEnd is the index after the name at i, with all its qualifiers.
func (s *source) nameEnd(i int) int {
	for i++; s.token(i).is("."); {
		i += 2
	}
	return i
}

func (s *source) referenceAt(i int, scopes []scope, wanted func(chsql.Name) bool) (reference, bool) {
	in := scopes[len(scopes)-1]
	c := s.within(i, len(s.tokens))
	if t := c.peek(); !t.isName() || t.among("SELECT WITH NULL TRUE FALSE") {
		return reference{}, false
	}
	r := reference{name: c.name(), from: i, to: c.at, query: in.extent, remote: in.remote, function: c.sees("(")}
	if c.err != nil || c.sees(".") || !wanted(r.name) {
		return reference{}, false
	}
	for _, outer := range scopes {
		if hidden, ok := outer.common[r.name.Table]; ok && r.name.Database == "" && !hidden.contains(i) {
			r.common = true
		}
	}
	return r, true
}
