package board

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/proxy/control/systables"
)

func builtInNames(ctx context.Context, conn *upstream.Conn) ([]chsql.Name, error) {
	if !conn.Has(upstream.BuiltInViews) {
		return nil, nil
	}
	return upstream.Rows[chsql.Name](ctx, conn, upstream.Quiet("SELECT database, view FROM system.view_refreshes ORDER BY database, view"))
}

// builtInQuery gives all views as lines of one value, which a limit in the user's profile leaves whole.
// Its texts are in hex and its times are numbers, whatever the user's zone and output settings.
const builtInQuery = `SELECT arrayStringConcat(groupArray(arrayStringConcat(arrayConcat(
arrayMap(s -> concat('x', hex(s)), [database, view, toString(status), exception]),
arrayMap(n -> toString(ifNull(n, 0)), [toUInt32(last_success_time), toUInt32(next_refresh_time), %s, read_rows, total_rows])), ' ')), '\n')
FROM system.view_refreshes`

// builtInViews reads them on the user's session.
func (b *Board) builtInViews(ctx context.Context) (views []View, err error) {
	if !b.rights.readsBuiltIn {
		return nil, nil
	}
	duration := "last_success_duration_ms"
	if !b.r.Conn.Has(upstream.BuiltInAttempts) {
		duration = "duration_ms"
	}
	row, err := b.r.User.Row(ctx, fmt.Sprintf(builtInQuery, duration))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(row[0]) {
		record, err := parseBuiltIn(line)
		if err != nil {
			return nil, fmt.Errorf("reading the server's own system.view_refreshes: %w", err)
		}
		views = append(views, View{systables.Listed{Record: record, Defined: b.rights.Defined.Has(record.Definition.Name)}, true})
	}
	return views, nil
}

func parseBuiltIn(line string) (r view.Record, err error) {
	var texts [4]string
	var success, next, took int64
	if _, err := fmt.Sscan(line, &texts[0], &texts[1], &texts[2], &texts[3], &success, &next, &took, &r.Progress.ReadRows, &r.Progress.TotalRows); err != nil {
		return r, err
	}
	for i, digits := range texts {
		text, err := hex.DecodeString(digits[1:])
		if err != nil {
			return r, err
		}
		texts[i] = string(text)
	}
	r.Definition = &view.Definition{Name: chsql.Name{Database: texts[0], Table: texts[1]}, Body: &view.Body{}}
	r.State = view.State{
		Status: view.Status(texts[2]), Exception: texts[3],
		LastSuccess: moment(1000 * success), NextRefresh: moment(1000 * next), LastSuccessDuration: time.Duration(took) * time.Millisecond,
	}
	return r, nil
}

// moment reads milliseconds since 1970, in which 0 stands for none.
func moment(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}
