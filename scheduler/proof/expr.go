package proof

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/parser"
)

// expr is a value that one row alone decides: a column, a literal, or a function of such.
type expr struct {
	kind           string // its type
	column, source string
	literal        string
	function       string
	args           []*expr
}

var plainLiteral = regexp.MustCompile(`^(?:(?:U?Int64|Float64|Bool)_(-?[0-9][0-9.e+-]*)|('(?:[^'\\]|\\.)*'|NULL))$`)

// readExpr gives nil for anything else, such as an aggregate or a subquery.
func readExpr(n *node) *expr {
	e := &expr{kind: n.resultType()}
	switch {
	case n.kind == "COLUMN":
		e.column, e.source = n.between("column_name", "result_type"), n.text[strings.LastIndex(n.text, " ")+1:]
	case n.kind == "CONSTANT" && n.has("EXPRESSION"):
		return readExpr(n.one("EXPRESSION"))
	case n.kind == "CONSTANT":
		m := plainLiteral.FindStringSubmatch(n.between("constant_value", "constant_value_type"))
		if m == nil {
			return nil
		}
		if e.literal = m[1] + m[2]; e.kind != "String" && e.literal != "NULL" {
			e.literal = "CAST(" + e.literal + ", " + chsql.Literal(e.kind) + ")"
		}
	case n.field("function_type") != "ordinary" || n.has("PARAMETERS") || n.function() == "arrayJoin":
		return nil
	default:
		e.function = strings.TrimPrefix(n.function(), "_")
		for _, arg := range n.all("ARGUMENTS") {
			e.args = append(e.args, readExpr(arg))
		}
	}
	if slices.Contains(e.args, nil) {
		return nil
	}
	return e
}

func (e *expr) sql() string {
	switch {
	case e.function != "":
		return chsql.ShortIdentifier(e.function) + "(" + chsql.List(e.args, (*expr).sql) + ")"
	case e.column != "":
		return chsql.ShortIdentifier(e.column)
	}
	return e.literal
}

func (e *expr) equals(other *expr) bool {
	return other != nil && e.column == other.column && e.source == other.source && e.literal == other.literal && e.function == other.function &&
		slices.EqualFunc(e.args, other.args, (*expr).equals)
}

func (e *expr) columns() (columns []*expr) {
	if e.column != "" {
		return []*expr{e}
	}
	for _, arg := range e.args {
		columns = append(columns, arg.columns()...)
	}
	return columns
}

// isFrom reports whether all its columns come from a table, a query or a join.
func (e *expr) isFrom(n *node) bool {
	return !slices.ContainsFunc(e.columns(), func(c *expr) bool { return !n.gives(c.source) })
}

// replace puts what with gives in the place of each largest part for which it gives anything. It is nil if a column is left.
func (e *expr) replace(with func(*expr) *expr) *expr {
	if other := with(e); other != nil || e.column != "" {
		return other
	}
	next := *e
	next.args = nil
	for _, arg := range e.args {
		next.args = append(next.args, arg.replace(with))
	}
	if slices.Contains(next.args, nil) {
		return nil
	}
	return &next
}

// follows reports whether rows that agree in some values agree in e.
func (e *expr) follows(values []*node) bool {
	return e.replace(func(part *expr) *expr {
		if slices.ContainsFunc(values, func(n *node) bool { return part.equals(readExpr(n)) }) {
			return part
		}
		return nil
	}) != nil
}

// as is e for a reader who takes it to have a type.
func (e *expr) as(kind string) *expr {
	if e == nil || parser.Same(parser.BaseType(e.kind), parser.BaseType(kind)) {
		return e
	}
	return &expr{kind: kind, function: "CAST", args: []*expr{e, {kind: "String", literal: chsql.Literal(kind)}}}
}

func isClock(function string) bool {
	return slices.Contains([]string{"now", "now64", "today", "yesterday", "UTCTimestamp", "current_timestamp", "current_date", "curdate"}, function)
}

func (e *expr) readsClock() bool {
	return isClock(e.function) || slices.ContainsFunc(e.args, (*expr).readsClock)
}

// neverFalls matches the functions whose result does not fall as their first argument grows.
var neverFalls = regexp.MustCompile(`^(plus|minus|(add|subtract)[A-Z][a-z]+s|toStartOf\w+|toLastDayOf\w+|toMonday|toDate|toDate32|toDateTime|toDateTime64|` +
	`toTime[Zz]one|toUnixTimestamp\w*|toU?Int64|toUInt32|toYear|toYYYYMM|toYYYYMMDD|CAST)$`)

// isBound reports whether it follows the clock, and nothing else.
func (e *expr) isBound() bool {
	if isClock(e.function) {
		return len(e.columns()) == 0 && !slices.ContainsFunc(e.args, func(arg *expr) bool { return arg.literal == "" })
	}
	args := e.args
	if e.function == "dateTrunc" && len(args) > 1 {
		args = slices.Concat(args[1:2], args[:1], args[2:])
	} else if !neverFalls.MatchString(e.function) || len(args) == 0 {
		return false
	}
	return args[0].isBound() && !slices.ContainsFunc(args[1:], func(arg *expr) bool { return !arg.isAmount() })
}

// isAmount is for what a bound may be moved by. Our own account evaluates bounds, so that is arithmetic alone.
func (e *expr) isAmount() bool {
	known := strings.HasPrefix(e.function, "toInterval") || slices.Contains([]string{"plus", "minus", "multiply", "negate"}, e.function)
	return e.literal != "" || known && !slices.ContainsFunc(e.args, func(arg *expr) bool { return !arg.isAmount() })
}
