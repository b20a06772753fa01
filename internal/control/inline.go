package control

import (
	"cmp"
	"context"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// These serve a definition whose SQL is stored as text: see view.Body.Inline.

// checkInline refuses SQL that cannot be stored or run as it stands.
func checkInline(sql string) error {
	if parser.HasSecret(sql) {
		return view.Errorf(view.NotImplemented, "This server cannot hide a password, so chrefresh keeps no SQL that may hold one: "+
			"create a table or a dictionary for that source, and read it instead")
	}
	return nil
}

// qualified has the server write a query with the database of each table.
func (d *draft) qualified(ctx context.Context, query string) (string, error) {
	if err := parser.CheckQuery(query); err != nil {
		return "", err
	}
	const slot, from, to = probeTime, probeTime + 1, probeTime + 2
	shown, err := d.hide(ctx, "VIEW", "query", "AS ("+parser.FixTime(query, slot, from, to)+"\n)", nil)
	if err != nil {
		return "", err
	}
	return parser.UnfixTime(shown.Select, slot, from, to), cmp.Or(parser.CheckQuery(shown.Select), d.conn.Drop(ctx, shown.Name))
}
