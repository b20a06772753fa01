package parser

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"

	ast "github.com/AfterShip/clickhouse-sql-parser/parser"
)

// The syntax tree's parser recurses without a limit of its own.
const (
	maxTreeSize  = 64 << 10
	maxTreeDepth = 32
)

// Sources gives the tables that a query reads, each once and qualified with
// database. complete is false if it may read more: through a table function or
// a dictionary, or in syntax that is not understood here.
func Sources(query, database string) (tables []chsql.Name, complete bool) {
	s, err := tokenizeWithin(query)
	if err != nil {
		return nil, false
	}
	// The tokens know IN table and the scope of WITH. The tree vouches that no table was missed.
	inTree, complete := treeTables(s)
	seen, named := map[chsql.Name]bool{}, map[chsql.Name]bool{}
	references := s.references(0, func(chsql.Name) bool { return true })
	for _, r := range references {
		named[r.name] = true
		switch name := r.name.In(database); {
		case r.function:
			complete = false
		case r.common || r.remote:
		case !r.aliasable && r.name.Database == "": // x IN (y) may as well name a column
			complete = false
		case !seen[name]:
			seen[name] = true
			tables = append(tables, name)
		}
	}
	missed := slices.ContainsFunc(inTree, func(name chsql.Name) bool { return !named[name] })
	return tables, complete && !missed && len(references) <= maxReferences && !s.readsThroughFunction()
}

func (s *source) readsThroughFunction() bool {
	reads := func(called token) bool {
		name := called.value()
		return hasPrefixFold(name, "dict") || hasPrefixFold(name, "joinGet") || listed(name, "file")
	}
	for i := range s.tokens {
		if slices.ContainsFunc(s.calledAt(i), reads) || s.mayCallInOnTable(i) {
			return true
		}
	}
	return false
}

func treeTables(s *source) (tables []chsql.Name, ok bool) {
	text, ok := plainText(s)
	if !ok {
		return nil, false
	}
	defer func() {
		if recover() != nil {
			tables, ok = nil, false
		}
	}()
	statements, err := ast.NewParser(text).ParseStmts()
	if err != nil || len(statements) != 1 {
		return nil, false
	}
	ast.Walk(statements[0], func(node ast.Expr) bool {
		switch n := node.(type) {
		case *ast.TableFunctionExpr:
			ok = false
		case *ast.TableIdentifier:
			name := chsql.Name{Table: n.Table.Name}
			if n.Database != nil {
				name.Database = n.Database.Name
			}
			tables = append(tables, name)
		}
		return true
	})
	return tables, ok
}

// plainText leaves out the comments and strings, which the tree's lexer reads differently.
func plainText(s *source) (string, bool) {
	var b strings.Builder
	depth := 0
	for i, t := range s.tokens {
		if t.pos > s.token(i-1).after() {
			b.WriteByte(' ')
		}
		switch {
		case t.isString():
			t.text = "'s'"
		case t.kind == quoted:
			t.text = chsql.Identifier(t.value())
		case t.kind == parameter || t.kind == invalid || t.kind == excess:
			return "", false
		case t.opens():
			depth++
		case t.closes():
			depth--
		}
		if b.WriteString(t.text); b.Len() > maxTreeSize || depth > maxTreeDepth || depth < 0 {
			return "", false
		}
	}
	return b.String(), true
}

// HasUnqualifiedTable reports whether a query, or an expression with subqueries,
// reads a table of the session's database.
func HasUnqualifiedTable(sql string) bool {
	if !tokenize(sql, nil).token(0).among("SELECT WITH FROM") {
		sql = "SELECT " + sql
	}
	tables, _ := Sources(sql, "")
	return slices.ContainsFunc(tables, func(n chsql.Name) bool { return n.Database == "" })
}
