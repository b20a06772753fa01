package proof

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// These find what could change a result while no source does.

// unsteady matches the functions that some server takes for deterministic, though they look past their arguments.
var unsteady = regexp.MustCompile(`^(running\w+|neighbor|rowNumberIn\w+|block[A-Z]\w+|hasColumnInTable|__getScalar|nowInBlock\w*|dict\w+|joinGet\w*|file|indexHint)$`)

func (s *survey) areSteady(ctx context.Context, functions ...string) (bool, error) {
	if slices.ContainsFunc(functions, unsteady.MatchString) {
		return false, nil
	}
	return s.Conn.AreDeterministic(ctx, functions)
}

func (s *survey) hasSteadyFunctions(ctx context.Context, sql string) (bool, error) {
	if parser.HasBareTime(sql) || parser.HidesExpression(sql) {
		return false, nil
	}
	return s.areSteady(ctx, parser.Functions(sql)...)
}

// isSteady reports whether a row alone decides an expression.
func (s *survey) isSteady(ctx context.Context, expression string) (bool, error) {
	if tables, complete := parser.Sources("SELECT "+expression, ""); len(tables) > 0 || !complete {
		return false, nil
	}
	return s.hasSteadyFunctions(ctx, expression)
}

// harmless matches the settings that a subquery or a view may have for itself. Our scans do not get those.
var harmless = regexp.MustCompile(`^(max_(threads|memory|bytes_before|bytes_ratio|execution_time|block_size)|optimize_|query_plan_|join_use_nulls$|join_algorithm$|log_comment$|priority$)`)

// checkSettings takes those that hold for the whole statement.
func (s *survey) checkSettings(query string, whole map[string]string) error {
	for name, value := range parser.EverySetting(query) {
		own, given := whole[s.Conn.Server().ProperName(name)]
		if strings.HasSuffix(name, "_overflow_mode") && value != "throw" || (!given || own != value) && !harmless.MatchString(name) {
			return blindness("the setting " + name + " may change which rows the query reads")
		}
	}
	usual := map[string]string{
		"final": "0", "limit": "0", "offset": "0", "additional_table_filters": "{}", "apply_deleted_mask": "1", "apply_patch_parts": "1", "join_default_strictness": "ALL",
		"allow_experimental_analyzer": "1", "allow_experimental_parallel_reading_from_replicas": "0", "max_result_rows": "0", "max_result_bytes": "0",
		"select_sequential_consistency": "0", "max_rows_in_set": "0", "max_bytes_in_set": "0",
	}
	for name := range whole {
		if strings.HasSuffix(name, "_overflow_mode") {
			usual[name] = "throw"
		}
	}
	for name, wanted := range usual {
		if value, given := whole[s.Conn.Server().ProperName(name)]; given && value != wanted {
			return blindness("the setting " + name + " changes or limits the rows that the query reads or gives: do without it")
		}
	}
	return nil
}

// comparisons gives, for each with a bound on its right, the conditions whose truth it follows.
func comparisons() map[string][]string {
	return map[string][]string{
		"less": {">="}, "greaterOrEquals": {">="}, "greater": {">"}, "lessOrEquals": {">"}, "equals": {">=", ">"}, "notEquals": {">=", ">"},
	}
}

// checkFunctions notes the windows, and refuses any other use of the clock. from is what the nearest query reads.
func (s *survey) checkFunctions(n, from *node) (err error) {
	n.walk(func(part *node) bool {
		switch name := part.function(); {
		case err != nil:
			return false
		case part.view != nil:
			err = s.checkFunctions(part.view, nil)
		case part != n && part.isQuery():
			err = s.checkFunctions(part, nil)
			return false
		case part.kind == "QUERY":
			from = part.one("JOIN TREE")
		case comparisons()[name] != nil && s.noteWindow(part, from):
			for _, arg := range part.all("ARGUMENTS") {
				if !readExpr(arg).isBound() {
					err = s.checkFunctions(arg, from)
				}
			}
			return false
		case isClock(name):
			err = blindness(name + "() makes the result change with time. It can be followed only as a bound, as in ts >= now() - INTERVAL 90 DAY")
		case part.field("function_type") == "ordinary" && !slices.Contains(s.functions, name):
			s.functions = append(s.functions, name)
		}
		return true
	})
	return err
}

// noteWindow reports whether a comparison is between a value of some tables' rows and a bound that moves with the clock.
func (s *survey) noteWindow(comparison, from *node) bool {
	args := comparison.all("ARGUMENTS")
	if len(args) != 2 || from == nil {
		return false
	}
	value, bound, operators := readExpr(args[0]), readExpr(args[1]), comparisons()[comparison.function()]
	if value != nil && value.isBound() {
		value, bound, operators = bound, value, []string{">=", ">"}
	}
	if value == nil || bound == nil || !bound.isBound() || !view.IsBoundType(parser.BaseType(bound.kind)) {
		return false
	}
	origins, err := tracer{}.below(from, value)
	if err != nil || len(origins) == 0 {
		return false
	}
	for _, o := range origins {
		for _, operator := range operators {
			s.windows[o.at] = append(s.windows[o.at], view.Window{Compares: o.value.sql() + " " + operator, Bound: bound.sql(), Type: parser.BaseType(bound.kind)})
		}
	}
	return true
}

func (s *survey) checkDeterminism(ctx context.Context) error {
	var called []string
	for _, text := range s.texts {
		if parser.HidesExpression(text) {
			return blindness("the server hides a part of the query")
		}
		called = append(called, parser.Functions(text)...)
	}
	var err error
	if s.proof.UserFunctions, err = s.Conn.HasFunction(ctx, called, "origin != 'System'"); err != nil {
		return err
	}
	if steady, err := s.areSteady(ctx, s.functions...); err != nil || steady {
		return err
	}
	for _, name := range s.functions {
		if steady, err := s.areSteady(ctx, name); err != nil {
			return err
		} else if !steady && strings.HasPrefix(name, "dict") {
			return blindness(name + " reads a dictionary, which cannot be watched for changes: join its table instead")
		} else if !steady {
			return blindness(fmt.Sprintf("the function %s may give another result for the same rows", name))
		}
	}
	return unreadable
}
