package upstream

import (
	"context"
	"fmt"
	"reflect"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Rows runs a query. T is the type of its first column, or a struct whose fields
// are its first columns in order. A value that does not fit is an error.
func Rows[T any](ctx context.Context, c *Conn, r Request) ([]T, error) {
	rows, err := c.query(ctx, r)
	if err != nil {
		return nil, err
	}
	typed := make([]T, len(rows))
	for i, row := range rows {
		if _, err := fill(reflect.ValueOf(&typed[i]).Elem(), row); err != nil {
			return nil, fmt.Errorf("reading the server's answer: %w", err)
		}
	}
	return typed, nil
}

// One is Rows for a query that gives one row.
func One[T any](ctx context.Context, c *Conn, r Request) (one T, err error) {
	rows, err := Rows[T](ctx, c, r)
	if err != nil {
		return one, err
	}
	if len(rows) != 1 {
		return one, chsql.Errorf(chsql.BadArguments, "A query gave %d rows where one was expected", len(rows))
	}
	return rows[0], nil
}

// Text gives rows as a client's session does.
func (c *Conn) Text(ctx context.Context, r Request) ([][]string, error) {
	rows, err := c.query(ctx, r)
	text := make([][]string, len(rows))
	for i, row := range rows {
		for _, value := range row {
			text[i] = append(text[i], fmt.Sprint(reflect.Indirect(reflect.ValueOf(value))))
		}
	}
	return text, err
}

// fill takes as many values as it needs, and gives the rest. The width and sign of a
// column's numbers differ between servers, so it goes by the value.
func fill(to reflect.Value, values []any) (rest []any, err error) {
	if to.Kind() == reflect.Struct {
		for i := 0; i < to.NumField() && err == nil; i++ {
			values, err = fill(to.Field(i), values)
		}
		return values, err
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("a row has no column for a %s", to.Type())
	}
	from := reflect.Indirect(reflect.ValueOf(values[0]))
	isNumber := from.CanInt() || from.CanUint()
	switch {
	case from.Kind() == to.Kind() && from.CanConvert(to.Type()):
		to.Set(from.Convert(to.Type()))
	case isNumber && to.Kind() == reflect.Bool:
		to.SetBool(!from.IsZero())
	case isNumber && (to.CanInt() || to.CanUint()) && fmt.Sprint(from.Convert(to.Type())) == fmt.Sprint(from):
		to.Set(from.Convert(to.Type()))
	default:
		return nil, fmt.Errorf("a value of type %s does not fit a %s", from.Kind(), to.Type())
	}
	return values[1:], nil
}
