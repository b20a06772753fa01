package parser

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Reach is one way in which SQL reads tables.
type Reach struct {
	// Name has no database where that is the current one. Each part is a regular
	// expression if its flag says so, and then "" is for what only the server can compute.
	Name                              chsql.Name
	IsDatabasePattern, IsTablePattern bool
	// Remote says that the table is on other servers too. Cluster is theirs, if they are one.
	Remote    bool
	IsCluster bool
	Cluster   string
}

// Reaches gives all that a query, or a table's definition as the server shows it, may read.
// It errs toward more. ok is false if there is too much to tell.
func Reaches(sql string) (found []Reach, ok bool) {
	s, err := tokenizeWithin(sql)
	if err != nil {
		return nil, false
	}
	references := s.references(0, func(chsql.Name) bool { return true })
	for _, r := range references {
		if !r.common { // a function may be a view with parameters
			found = append(found, Reach{Name: r.name})
		}
		// s3Cluster and its kin read no table, but have the servers of a cluster run the query.
		if r.function && strings.HasSuffix(r.name.Table, "Cluster") && !s.token(r.to+2).is("=") && len(s.items(r.to)) > 0 {
			cluster, _ := s.items(r.to)[0].constant()
			found = append(found, Reach{Name: oneRow(), Remote: true, IsCluster: true, Cluster: cluster})
		}
	}
	for i, t := range s.tokens {
		if t.isName() && s.token(i+1).is("(") && !s.token(i-1).is(".") {
			found = append(found, s.reachOfCall(i)...)
		}
	}
	return found, len(references) <= maxReferences
}

func oneRow() chsql.Name { return chsql.Name{Database: "system", Table: "one"} }

// reachOfCall knows the engines and functions that stand for other tables.
func (s *source) reachOfCall(i int) []Reach {
	var r Reach
	switch name := s.token(i).value(); {
	case listed(name, "Distributed cluster clusterAllReplicas"):
		r.Remote, r.IsCluster = true, true
	case listed(name, "remote remoteSecure"):
		r.Remote = true
	case listed(name, "merge"):
		r.IsTablePattern = true
	case listed(name, "Buffer Alias loop mergeTreeProjection"):
	case s.mayCallInOnTable(i) && !s.token(i).is("IN") && len(s.items(i+1)) == 2:
		return []Reach{{Name: s.items(i + 1)[1].name()}}
	default:
		return nil
	}
	args := s.items(i + 1)
	if r.Remote && len(args) > 0 {
		// remote() takes a bare name for a cluster's, unless a named collection has it.
		if r.IsCluster = r.IsCluster || args[0].peek().isName() && args[0].stop == args[0].at+1; r.IsCluster {
			r.Cluster, _ = args[0].constant()
		}
		args = args[1:]
	}
	switch {
	case len(args) == 0:
		r.Name = oneRow()
	case r.IsTablePattern && len(args) == 1:
		r.Name.Table, _ = args[0].constant()
	case r.IsTablePattern && args[0].sees("REGEXP (") && len(s.items(args[0].at+1)) == 1:
		r.Name.Database, _ = s.items(args[0].at + 1)[0].constant()
		r.Name.Table, _ = args[1].constant()
		r.IsDatabasePattern = true
	case args[0].token(args[0].at+1).is("(") && !args[0].sees("currentDatabase"):
		// A table function is found on its own. Before another argument, the call may as well give a database.
		if len(args) > 1 && !args[0].sees("view (") {
			return append(r.named(args), r)
		}
	default:
		return r.named(args)
	}
	return []Reach{r}
}

// named reads "database, table", and "database.table" as a name or in a string.
func (r Reach) named(args []*cursor) (found []Reach) {
	first, known := args[0].constant()
	if database, table, dotted := strings.Cut(first, "."); dotted && !r.IsTablePattern {
		whole := r
		whole.Name = chsql.Name{Database: database, Table: table}
		if found = append(found, whole); len(args) == 1 {
			return found
		}
	} else if len(args) == 1 {
		r.Name.Table, r.IsTablePattern = first, !known
	}
	if len(args) > 1 {
		r.Name.Database, r.IsDatabasePattern = first, !known
		r.Name.Table, known = args[1].constant()
		r.IsTablePattern = r.IsTablePattern || !known
	}
	return append(found, r)
}

// constant gives an argument that is a string or a name. currentDatabase() gives "".
func (c *cursor) constant() (text string, known bool) {
	first := c.token(c.at)
	switch size := c.stop - c.at; {
	case size == 1 && (first.isString() || first.isName()):
		return first.value(), true
	case size == 3 && first.isName() && c.token(c.at+1).is("."):
		return first.value() + "." + c.token(c.at+2).value(), true
	}
	return "", c.stop-c.at == 3 && c.sees("currentDatabase ( )")
}

// RunsAsAnother reports whether a view's definition gives it a definer, or SQL SECURITY NONE.
func RunsAsAnother(createTableQuery string) bool {
	s := tokenize(createTableQuery, nil)
	return slices.ContainsFunc([]string{"SQL SECURITY DEFINER", "SQL SECURITY NONE"}, func(phrase string) bool {
		return s.find(0, len(s.tokens), func(i int) bool { return s.has(i, phrase) }) < len(s.tokens)
	})
}

// ReadsFunction reports whether a query reads a table function, or a view with parameters.
func ReadsFunction(query string) bool {
	return slices.ContainsFunc(tokenize(query, nil).references(0, func(chsql.Name) bool { return true }), func(r reference) bool { return r.function })
}
