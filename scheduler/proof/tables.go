package proof

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// maxTables bounds the tables and views that a query may reach, each time counted.
const maxTables = 100

// table is one with parts, as the query reaches it.
type table struct {
	name, through chsql.Name // the second is a materialized view's, or the same
	shape         parser.Table
	types         map[string]string // of the columns at through
	policed       bool
	// hidden says why the definer cannot look at the rows that the query gets.
	hidden string
	rows   int64

	uses []*node
	// read are the columns that the query takes, with their types, unless it may take any.
	read     map[string]string
	readsAll bool
}

var tableLine = regexp.MustCompile(`, table_name: (.*?)((?:, \w+: [^,]*)*)$`)

func (n *node) modifiers() string { return tableLine.FindStringSubmatch(n.text)[2] }
func (n *node) isFinal() bool     { return strings.Contains(n.modifiers(), ", final: 1") }
func (n *node) isSampled() bool   { return strings.TrimPrefix(n.modifiers(), ", final: 1") != "" }

// sortsBy reports whether rows that are equal in the sorting key are equal in a value.
func (t *table) sortsBy(e *expr) bool {
	return e.replace(func(part *expr) *expr {
		if slices.ContainsFunc(t.shape.Order(), func(key string) bool { return parser.Same(key, part.sql()) }) {
			return part
		}
		return nil
	}) != nil
}

// explain gives a query's tree, with its tables looked up and the trees of its views attached.
func (s *survey) explain(ctx context.Context, query string) (*node, error) {
	lines, err := s.Explain(ctx, query)
	if err != nil {
		return nil, err
	}
	root, err := parseTree(lines)
	if err != nil {
		return nil, err
	}
	s.texts = append(s.texts, query)
	named, _ := parser.Sources(query, "")
	var tables, columns []*node
	root.walk(func(n *node) bool {
		switch n.kind {
		case "TABLE":
			tables = append(tables, n)
		case "COLUMN":
			columns = append(columns, n)
		case "TABLE_FUNCTION":
			if name := n.field("table_function_name"); !slices.Contains([]string{"numbers", "numbers_mt", "zeros", "values", "generate_series"}, strings.ToLower(name)) {
				err = cmp.Or(err, error(blindness("the table function "+name+" cannot be watched for changes")))
			}
		}
		return n.kind != "COLUMN" || !n.has("EXPRESSION") || !isOfTable(root, n)
	})
	for _, n := range tables {
		if err == nil {
			err = s.lookUp(ctx, n, named)
		}
		if t := n.table; t != nil {
			t.uses = append(t.uses, n)
			for _, c := range columns {
				if e := readExpr(c); e.source == n.id {
					t.read[e.column] = e.kind
				}
			}
		}
	}
	root.walk(func(n *node) bool { // x IN table names none of its columns
		for _, arg := range n.all("ARGUMENTS") {
			if arg.table != nil {
				arg.table.readsAll = true
			}
		}
		return true
	})
	return root, err
}

// isOfTable tells an ALIAS column, whose own columns the definer need not be allowed to read, from one of a join.
func isOfTable(root, column *node) (found bool) {
	source := readExpr(column).source
	root.walk(func(n *node) bool {
		found = found || n.kind == "TABLE" && n.id == source
		return !found
	})
	return found
}

// lookUp takes the names in the query's text, since the tree does not quote its own.
func (s *survey) lookUp(ctx context.Context, n *node, named []chsql.Name) error {
	m := tableLine.FindStringSubmatch(n.text)
	if m == nil {
		return unreadable
	}
	var name chsql.Name
	name.Database, name.Table, _ = strings.Cut(m[1], ".")
	if i := slices.IndexFunc(named, func(other chsql.Name) bool { return other.Database+"."+other.Table == m[1] }); i >= 0 {
		name = named[i]
	}
	if m[1] == "system.one" || m[1] == "system.numbers" {
		return nil
	}
	found, err := s.find(ctx, name, false)
	switch {
	case err != nil:
		return err
	case found.Engine != "View":
		n.table, err = s.open(ctx, found, "")
		return err
	case n.modifiers() != "":
		return blindness(fmt.Sprintf("the view %s is read with FINAL or SAMPLE: write that into the view", name))
	case parser.RunsAsAnother(found.Create) && parser.DefinerOf(found.Create) != s.Definition.Body.Definer:
		return s.openForeign(ctx, found)
	}
	n.view, err = s.explain(ctx, found.Select)
	return cmp.Or(err, s.checkSettings(found.Select, nil))
}

// find notes a name, and the row policies that may hold on it.
func (s *survey) find(ctx context.Context, name chsql.Name, asAnother bool) (upstream.Table, error) {
	if s.reached++; s.reached > maxTables {
		return upstream.Table{}, blindness(fmt.Sprintf("the query reads more than %d tables and views", maxTables))
	}
	if !slices.Contains(s.proof.Names, name) {
		s.proof.Names = append(s.proof.Names, name)
	}
	found, err := s.Conn.Table(ctx, name)
	if err != nil {
		return found, err
	}
	policies, err := s.Conn.RowPolicies(ctx, name.Database)
	for _, p := range policies {
		if !p.Covers(name) {
			continue
		}
		if s.proof.Policed = true; asAnother || p.HoldsFor(s.Readers...) {
			s.policed[name] = true
			err = cmp.Or(err, s.checkFilter(ctx, name, p))
		}
	}
	return found, err
}

func (s *survey) checkFilter(ctx context.Context, name chsql.Name, p upstream.RowPolicy) error {
	steady, err := s.isSteady(ctx, p.Filter)
	if err != nil || steady {
		return err
	}
	return blindness(fmt.Sprintf("the row policy %s of %s depends on more than the row", chsql.ShortIdentifier(p.Name), name))
}

// open takes a table that is no plain view.
func (s *survey) open(ctx context.Context, found upstream.Table, hidden string) (*table, error) {
	t := &table{name: found.Name, through: found.Name, hidden: hidden, readsAll: hidden != "", read: map[string]string{}}
	if i := slices.IndexFunc(s.tables, func(other *table) bool { return other.through == found.Name && other.hidden == hidden }); i >= 0 {
		return s.tables[i], nil
	}
	if found.Engine == "MaterializedView" {
		head, err := parser.ParseMaterializedView(found.Create)
		if err != nil {
			return nil, err
		}
		t.name, t.types = cmp.Or(head.To, upstream.InnerTable(found.Name, found.UUID)), parser.Types(head.Elements)
		s.proof.Foreign = s.proof.Foreign || parser.DefinerOf(found.Create) != s.Definition.Body.Definer
		if found, err = s.find(ctx, t.name, true); err != nil {
			return nil, err
		}
	}
	if found.Engine == "Distributed" {
		s.proof.Sharded = true
		return nil, blindness(fmt.Sprintf("%s is a Distributed table, whose changes are seen by key only if each shard can run the query on its own", t.through))
	}
	if t.shape, _ = parser.ParseTable(found.Create); !t.shape.HasParts() || t.shape.Clause("UNIQUE KEY") != "" {
		return nil, blindness(fmt.Sprintf("%s cannot be watched for changes: it needs an engine of the MergeTree family, and has %s", t.through, cmp.Or(found.Engine, "none")))
	}
	if strings.Contains(t.shape.Engine, "Graphite") {
		return nil, blindness(fmt.Sprintf("the engine of %s rolls rows up by their age", t.through))
	}
	if t.types == nil {
		t.types = parser.Types(t.shape.Elements)
	}
	tally, err := s.Conn.Tally(ctx, found)
	t.policed, t.rows, s.tables = s.policed[t.name] || s.policed[t.through], tally.Rows, append(s.tables, t)
	return t, err
}

// openForeign is for a view that runs with another's rights, and whose text is all that we have.
func (s *survey) openForeign(ctx context.Context, v upstream.Table) error {
	s.proof.Foreign = true
	names, complete := parser.Sources(v.Select, v.Name.Database)
	steady, err := s.hasSteadyFunctions(ctx, v.Select)
	if err = cmp.Or(err, s.checkSettings(v.Select, nil)); err != nil {
		return err
	} else if !complete || !steady || slices.ContainsFunc(parser.Mentions(v.Select), isVirtual) {
		return blindness(fmt.Sprintf("the view %s runs with another's rights, and may change while its tables do not", v.Name))
	}
	for _, name := range names {
		found, err := s.find(ctx, name, true)
		if err == nil && found.Engine == "View" {
			err = s.openForeign(ctx, found)
		} else if err == nil {
			_, err = s.open(ctx, found, fmt.Sprintf("the view %s runs with another's rights", v.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isVirtual(column string) bool { return strings.HasPrefix(column, "_") }

// checksum is an expression that sums up what the query reads of a row, or "" if there is none.
func (t *table) checksum() string {
	var values []string
	for _, name := range slices.Sorted(maps.Keys(t.read)) {
		column, kind := chsql.Identifier(name), t.read[name]
		base := parser.BaseType(kind)
		switch {
		case parser.HasType(kind, "JSON Object Dynamic Variant"):
			return ""
		case parser.HasType(base, "Nullable AggregateFunction SimpleAggregateFunction Nothing"):
			values = append(values, "ifNull(toString("+column+"), '')")
		case parser.HasType(kind, "Nullable"):
			values = append(values, "ifNull("+column+", defaultValueOfTypeName("+chsql.Literal(base)+"))")
		default:
			values = append(values, column)
			continue
		}
		values = append(values, "isNull("+column+")")
	}
	if t.readsAll {
		return ""
	} else if len(values) == 0 {
		return "toUInt64(0)"
	}
	return "cityHash64(" + strings.Join(values, ", ") + ")"
}

// volatile names the columns that the query may need, and that would be computed anew at each read of a part that lacks them.
func (s *survey) volatile(ctx context.Context, t *table) (names []string, err error) {
	needed := func(name string) bool {
		for column := range t.read {
			if column == name || strings.HasPrefix(column, name+".") {
				return true
			}
		}
		return t.readsAll || t.policed || slices.ContainsFunc(t.shape.Elements, func(e parser.Element) bool {
			_, expression := e.Computed()
			return e.Column != "" && slices.Contains(parser.Mentions(expression), name)
		})
	}
	for _, e := range t.shape.Elements {
		if _, expression := e.Computed(); e.Column != "" && expression != "" && needed(e.Column) {
			if steady, err := s.isSteady(ctx, expression); err != nil {
				return nil, err
			} else if !steady {
				names = append(names, e.Column)
			}
		}
	}
	for column := range t.read {
		if first, _, _ := strings.Cut(column, "."); isVirtual(column) && t.types[column]+t.types[first] == "" {
			return nil, blindness(fmt.Sprintf("the column %s of %s changes with merges", chsql.ShortIdentifier(column), t.through))
		}
	}
	return names, nil
}
