// Package widening owns which type holds the values of two others.
package widening

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// Holding gives a type that holds the values of both: the first if it does, and "" if none does.
func Holding(ctx context.Context, conn *upstream.Conn, has, other string) (string, error) {
	const enums = "Enum8 Enum16"
	within := func(few, many string) bool {
		return !slices.ContainsFunc(parser.Strings(few), func(name string) bool { return !slices.Contains(parser.Strings(many), name) })
	}
	empty := func(kind string) string { return "CAST([] AS Array(" + kind + "))" }
	common := func(a, b string) string { return "toTypeName(arrayConcat(" + empty(a) + ", " + empty(b) + "))" }
	types, err := upstream.One[struct{ Both, Has, Other string }](ctx, conn, upstream.Request{
		SQL:      "SELECT " + common(has, other) + " AS a, " + common(has, has) + " AS b, " + common(other, other) + " AS c",
		Settings: map[string]string{"use_variant_as_common_type": "0", "allow_suspicious_low_cardinality_types": "1"},
	})
	both := chsql.OneLine(types.Both)
	switch isEnum := parser.HasType(has, enums) || parser.HasType(other, enums); {
	case chsql.HasCode(err, chsql.NoCommonType):
		return "", nil
	case err != nil:
		return "", err
	case types.Both == types.Has:
		return has, nil
	case types.Both == types.Other:
		return other, nil
	case !isEnum:
		return both[len("Array(") : len(both)-1], nil
	case !parser.HasType(has, enums) || !parser.HasType(other, enums):
	case within(other, has): // the server would take both for their numbers
		return has, nil
	case within(has, other):
		return other, nil
	}
	return "", nil
}
