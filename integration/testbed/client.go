package testbed

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"
)

// Timeout bounds every wait for a condition. It is generous because it only
// decides how soon a broken test ends.
const Timeout = 60 * time.Second

// Client is one native connection, with helpers that fail the test on an error.
type Client struct {
	Conn clickhouse.Conn
	t    testing.TB
}

// Connect prepares a connection as the user "default".
func Connect(t testing.TB, addr string) *Client {
	t.Helper()
	return ConnectAs(t, addr, clickhouse.Auth{})
}

// ConnectAs prepares a connection, which opens at its first statement.
func ConnectAs(t testing.TB, addr string, auth clickhouse.Auth) *Client {
	t.Helper()
	conn, err := clickhouse.Open(&clickhouse.Options{
		Addr: []string{addr}, Auth: auth, MaxOpenConns: 1, MaxIdleConns: 1, ReadTimeout: Timeout,
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &Client{Conn: conn, t: t}
}

// Try runs a statement and returns its error.
func (c *Client) Try(sql string) error { return c.Conn.Exec(c.t.Context(), sql) }

// Exec runs statements that must succeed.
func (c *Client) Exec(statements ...string) {
	c.t.Helper()
	for _, sql := range statements {
		require.NoError(c.t, c.Try(sql), sql)
	}
}

// Fails runs a statement that must fail with the code, and returns the message.
func (c *Client) Fails(code int, sql string) string {
	c.t.Helper()
	var e *clickhouse.Exception
	require.ErrorAs(c.t, c.Try(sql), &e, sql)
	require.Equal(c.t, code, int(e.Code), "%s\n%s", sql, e.Message)
	return e.Message
}

// TryText returns a query's result: a line per row, a space between values.
func (c *Client) TryText(sql string) (string, error) {
	rows, err := c.Conn.Query(c.t.Context(), sql)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var lines []string
	for rows.Next() {
		var targets []any
		for _, column := range rows.ColumnTypes() {
			targets = append(targets, reflect.New(column.ScanType()).Interface())
		}
		if err := rows.Scan(targets...); err != nil {
			return "", err
		}
		values := make([]string, len(targets))
		for i, target := range targets {
			values[i] = format(reflect.ValueOf(target))
		}
		lines = append(lines, strings.Join(values, " "))
	}
	// The driver gives the connection back a moment late, and would open another
	// for the next statement, without the effect of USE or SET.
	for tries := 0; rows.Err() == nil && c.Conn.Stats().Idle == 0 && tries < 1000; tries++ {
		time.Sleep(200 * time.Microsecond)
	}
	return strings.Join(lines, "\n"), rows.Err()
}

func format(v reflect.Value) string {
	for v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return "NULL"
		}
		v = v.Elem()
	}
	if at, ok := v.Interface().(time.Time); ok {
		return at.UTC().Format(time.DateTime)
	}
	return fmt.Sprint(v.Interface())
}

// Text is TryText for a query that must succeed.
func (c *Client) Text(sql string) string {
	c.t.Helper()
	text, err := c.TryText(sql)
	require.NoError(c.t, err, sql)
	return text
}

// Is asserts a query's result.
func (c *Client) Is(want, sql string) {
	c.t.Helper()
	require.Equal(c.t, want, c.Text(sql), sql)
}

// Await repeats a query until it gives the result.
func (c *Client) Await(want, sql string) {
	c.t.Helper()
	deadline := time.Now().Add(Timeout)
	for {
		got, err := c.TryText(sql)
		if err == nil && got == want {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("%s\nwant %q, still got %q (error: %v)", sql, want, got, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Code is the ClickHouse code of an error: 0 for none, -1 for another kind.
func Code(err error) int {
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return int(e.Code)
	}
	if err != nil {
		return -1
	}
	return 0
}
