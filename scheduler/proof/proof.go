// Package proof owns the question of what a query's result depends on: which tables, and whether one
// of its columns is a key, so that the rows of one value can be computed from the sources' rows of that value.
// It reads the server's own tree of the query. Whatever it does not know is not proven.
package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// Subject is a view to prove something of.
type Subject struct {
	Conn       *upstream.Conn
	Definition *view.Definition
	Query      string
	// Settings are those under which the query runs.
	Settings map[string]string
	// Readers are the definer and their roles.
	Readers []string
	Target  parser.Table
	// Explain gives the rows of Tree, with the rights of the query's reader.
	Explain func(ctx context.Context, query string) ([]string, error)
}

const maxLines = 50_000

// Tree is the query for the lines of another's tree. It needs TreeSetting to be 0, or the tree
// leaves some subqueries out. Long constants, which may be such a subquery's rows, stay on the server.
func Tree(query string) string {
	return "SELECT replaceRegexpOne(explain, 'constant_value: .{300,}, constant_value_type', 'constant_value: long, constant_value_type') AS line " +
		"FROM (EXPLAIN QUERY TREE passes = 1 SELECT * FROM (" + query + fmt.Sprintf("\n)) LIMIT %d", maxLines)
}

// TreeSetting is explained at Tree.
const TreeSetting = "enable_scalar_subquery_optimization"

// obstacle is why a column is no key, and blindness why not even the lack of a change can be seen.
type (
	obstacle  string
	blindness string
)

func (o obstacle) Error() string  { return string(o) }
func (b blindness) Error() string { return string(b) }

// survey is one proof on its way.
type survey struct {
	Subject
	proof     view.Proof
	texts     []string // of the query and its views
	functions []string
	tables    []*table
	reached   int
	policed   map[chsql.Name]bool
	windows   map[*node][]view.Window
}

// Prove fails only if the server does.
func Prove(ctx context.Context, subject Subject) (view.Proof, error) {
	s := &survey{Subject: subject, policed: map[chsql.Name]bool{}, windows: map[*node][]view.Window{}}
	s.Explain = func(ctx context.Context, query string) ([]string, error) {
		lines, err := subject.Explain(ctx, query)
		if len(lines) >= maxLines {
			return nil, blindness("the query is too large to follow")
		}
		return lines, err
	}
	err := s.prove(ctx)
	if errors.As(err, new(blindness)) || errors.As(err, new(obstacle)) {
		return view.Proof{Names: s.proof.Names, Foreign: s.proof.Foreign, UserFunctions: s.proof.UserFunctions, Blind: true, Sharded: s.proof.Sharded, Obstacle: err.Error()}, nil
	}
	return s.proof, err
}

func (s *survey) prove(ctx context.Context) error {
	if err := s.checkView(ctx); err != nil {
		return err
	}
	root, err := s.explain(ctx, s.Query)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.checkFunctions(root, nil), s.checkDeterminism(ctx)); err != nil {
		return err
	}
	keys := s.chooseKey(root)
	for _, t := range s.tables {
		if err := s.addSources(ctx, t, keys); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) checkView(ctx context.Context) error {
	switch body := s.Definition.Body; {
	case body.Inline || !s.Conn.Has(upstream.Definers):
		return blindness("the view was defined on a server that cannot show a query's tree: it needs ClickHouse 24.8 or later")
	case body.Timed:
		return blindness("refresh_time() gives another value at each refresh: for a sliding window, use now()")
	case body.Query != "":
		return blindness("the query has a password, and so reads what cannot be watched for changes")
	case !s.Target.HasParts():
		return blindness("the view's table cannot be watched for others' writes: it needs an engine of the MergeTree family")
	}
	for _, e := range s.Target.Elements {
		if _, expression := e.Computed(); e.Column != "" && expression != "" && e.Definition().Alias == "" && !slices.Contains(s.Definition.Body.Columns, e.Column) {
			if steady, err := s.isSteady(ctx, expression); err != nil || !steady {
				return cmp.Or(err, error(blindness("the default of the view's column "+chsql.ShortIdentifier(e.Column)+" may be another at each refresh")))
			}
		}
	}
	return s.checkSettings(s.Query, s.Settings)
}

// candidate is a column that is a key.
type candidate struct {
	column *expr
	keys   map[*node]*expr // for each use of a table all of whose uses have it
	worth  []int
}

// chooseKey gives what the best key is in each table that has it. Without one, it notes what stood in the way.
func (s *survey) chooseKey(root *node) map[*node]*expr {
	var best candidate
	var causes []string
	for _, name := range s.Definition.Body.Columns {
		c, err := s.try(root, name)
		switch {
		case err == nil && slices.Compare(c.worth, best.worth) > 0:
			best = c
		case err != nil && !errors.Is(err, errNotOfRow) && len(causes) < 3 && !slices.ContainsFunc(causes, func(cause string) bool { return strings.HasSuffix(cause, err.Error()) }):
			causes = append(causes, "for "+chsql.ShortIdentifier(name)+", "+err.Error())
		}
	}
	switch {
	case best.column != nil:
		s.proof.Key, s.proof.KeyType = best.column.column, parser.BaseType(best.column.kind)
	case len(causes) == 0:
		s.proof.Obstacle = "no column can be its key, since none is computed from a source's row alone: group by one, such as toDate(ts), and select it"
	default:
		s.proof.Obstacle = "no column can be its key: " + strings.Join(causes, "; ")
	}
	return best.keys
}

func (s *survey) try(root *node, name string) (c candidate, err error) {
	i := root.position(name)
	if i < 0 {
		return c, errNotOfRow
	}
	c.column, c.keys = &expr{column: name, source: root.id, kind: root.all("PROJECTION")[i].resultType()}, map[*node]*expr{}
	origins, err := tracer{isKey: true}.below(root, c.column)
	if err == nil && len(origins) == 0 {
		err = errNotOfRow
	}
	if err = cmp.Or(checkJoins(root), err, s.checkTarget(c.column)); err != nil {
		return c, err
	}
	for _, o := range origins {
		c.keys[o.at] = o.value
	}
	for _, t := range s.tables {
		isWhole := func(other *table) bool {
			return other.name == t.name && (len(other.uses) == 0 || slices.ContainsFunc(other.uses, func(n *node) bool { return c.keys[n] == nil }))
		}
		if slices.ContainsFunc(s.tables, isWhole) {
			for _, n := range t.uses {
				delete(c.keys, n)
			}
		}
	}
	if len(c.keys) == 0 {
		return c, obstacle(fmt.Sprintf("%s is read a second time, where all its rows count", origins[0].at.table.through))
	}
	c.worth = s.worth(c)
	return c, nil
}

// worth prefers a key of the main table, then a time, since changes keep to few of those, then one that has few values and an index.
func (s *survey) worth(c candidate) []int {
	const large = 100_000
	main := s.tables[0]
	for _, t := range s.tables {
		if t.rows > max(large, 10*main.rows) {
			main = t
		}
	}
	var isMain, isBucket, isSorted bool
	for n, key := range c.keys {
		isMain, isBucket = isMain || n.table == main, isBucket || key.function != "" || parser.IsDateType(key.kind)
		order := n.table.shape.Order()
		isSorted = isSorted || len(order) > 0 && slices.Contains(parser.Mentions(order[0]+" "+n.table.shape.Clause("PARTITION BY")), key.columns()[0].column)
	}
	points := func(has bool) int {
		if has {
			return 1
		}
		return 0
	}
	isTime := parser.IsTimeType(c.column.kind)
	return []int{points(isMain), points(isTime), points(isTime && isBucket), points(isSorted), len(c.keys)}
}

var (
	zone    = regexp.MustCompile(`\('.*'\)|, '.*'`)
	integer = regexp.MustCompile(`^(U?)Int(\d+)$`)
)

// checkTarget makes sure that the view's table keeps rows of different keys apart.
func (s *survey) checkTarget(key *expr) error {
	kind, stored := parser.BaseType(key.kind), parser.Types(s.Target.Elements)[key.column]
	if !view.IsKeyType(kind) {
		return obstacle("a key cannot have the type " + kind)
	}
	if stored != "" && (!holds(parser.BaseType(stored), kind) || parser.HasType(key.kind, "Nullable") && !parser.HasType(stored, "Nullable")) {
		return obstacle(fmt.Sprintf("the view's table has the type %s for it, and the query %s: make them the same", stored, key.kind))
	}
	for _, fold := range s.Target.Folds() {
		if !slices.ContainsFunc(fold.Keys, func(part string) bool { return parser.IsColumn(part, key.column) }) {
			return obstacle(strings.Replace(fold.Cause, "The ", "the ", 1) + " folds rows of different keys in the view's table: add the column to its ORDER BY")
		}
	}
	return nil
}

// holds reports whether a type has a value of its own for each of another's.
func holds(stored, kind string) bool {
	if a, b := integer.FindStringSubmatch(stored), integer.FindStringSubmatch(kind); a != nil && b != nil {
		return len(a[2]) > len(b[2]) || len(a[2]) == len(b[2]) && a[2] >= b[2]
	}
	if parser.IsTimeType(kind) {
		stored, kind = zone.ReplaceAllString(stored, ""), zone.ReplaceAllString(kind, "")
	}
	return parser.Same(stored, kind)
}

// addSources adds one for each key that the table has, or one for the whole.
func (s *survey) addSources(ctx context.Context, t *table, keys map[*node]*expr) error {
	volatile, err := s.volatile(ctx, t)
	whole := view.Source{Table: t.name, Through: t.through, Checksum: t.checksum(), Volatile: volatile, Replicated: t.shape.IsReplicated()}
	whole.Ordered = t.hidden != "" && len(t.shape.Folds()) > 0
	var sqls []string
	for _, n := range t.uses {
		for _, w := range s.windows[n] {
			if !slices.Contains(whole.Windows, w) {
				whole.Windows = append(whole.Windows, w)
			}
		}
		if whole.Final = whole.Final || n.isFinal(); whole.Final || n.isSampled() {
			whole.Checksum = ""
		}
		if key := keys[n]; key != nil && !slices.Contains(sqls, key.sql()) {
			sqls = append(sqls, key.sql())
		}
	}
	if len(sqls) == 0 {
		sqls = []string{""}
	}
	for _, whole.Key = range sqls {
		s.proof.Sources = append(s.proof.Sources, whole)
	}
	return err
}
