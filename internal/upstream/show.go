package upstream

import (
	"context"
	"regexp"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

const shownName = "(?:\\w+|`(?:[^`\\\\]|\\\\.)*`)"

var shownUUID = regexp.MustCompile(`^CREATE TABLE ` + shownName + `\.` + shownName + ` UUID '([0-9a-f-]{36})'`)

// ShowCreate is Table at a quarter of the server's work, for the lookups of every
// refresh. It fills only the name, UUID and Create.
func (c *Conn) ShowCreate(ctx context.Context, name chsql.Name) (Table, error) {
	if !c.Has(AtomicDatabases) {
		return c.Table(ctx, name)
	}
	shown, err := One[string](ctx, c, Request{SQL: "SHOW CREATE TABLE " + name.SQL(), Settings: map[string]string{
		"show_table_uuid_in_table_create_query_if_not_nil": "1", "log_queries": "0",
	}})
	if err != nil && !chsql.IsException(err) {
		return Table{Name: name}, err
	}
	match := shownUUID.FindStringSubmatch(shown)
	if match == nil { // it is missing, or no plain table
		t, err := c.Table(ctx, name)
		return Table{Name: name, UUID: t.UUID, Create: t.Create}, err
	}
	return Table{Name: name, UUID: match[1], Create: chsql.OneLine(shown)}, nil
}
