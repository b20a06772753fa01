package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// These read the sources' rows, with the definer's rights.

// namesAtOnce bounds the parts that a scan names. With more it reads the whole table.
const namesAtOnce = 2000

// keyOf is a row's key, and the text of that once it has the name chrefresh_key.
func (b *Book) keyOf(s view.Source) (key, text string) {
	if s.Key == "" {
		return "0", "CAST(NULL, 'Nullable(String)')"
	}
	return s.Key, keyText("chrefresh_key", b.next.Proof.KeyType)
}

func (b *Book) scan(ctx context.Context, listing uint64, of stat) error {
	s := b.next.Proof.Sources[of.Source-1]
	if of.Fresh == 0 || !isRead(s) {
		return nil
	}
	filter, checksum := "1", "toUInt64(0)"
	if of.Fresh <= namesAtOnce {
		filter = "_part IN (" + chsql.List(of.Names, chsql.Literal) + ")"
	}
	if s.Checksum != "" {
		checksum = "sum(" + s.Checksum + ")"
	}
	key, text := b.keyOf(s)
	return b.addAsDefiner(ctx, sumKind, listing, of.Source, fmt.Sprintf(
		"SELECT toString(chrefresh_part) AS name, %s AS key, chrefresh_rows AS rows, chrefresh_sum AS checksum FROM "+
			"(SELECT _part AS chrefresh_part, %s AS chrefresh_key, count() AS chrefresh_rows, %s AS chrefresh_sum FROM %s WHERE %s GROUP BY chrefresh_part, chrefresh_key)",
		text, key, checksum, s.Through.SQL(), filter),
		[]chsql.Column{{Name: "name", Type: "String"}, {Name: "key", Type: "Nullable(String)"}, {Name: "rows", Type: "UInt64"}, {Name: "checksum", Type: "UInt64"}})
}

// movedWindows gives, for each source with a bound that has moved, the condition for the rows that it may have passed.
func (b *Book) movedWindows() map[int]string {
	moved, i := map[int]string{}, 0
	for source, s := range b.next.Proof.Sources {
		var passed []string
		for _, w := range s.Windows {
			at := []int64{b.last.Bounds[0][i], b.last.Bounds[1][i], b.seen.Bounds[i]}
			if i++; slices.Min(at) < slices.Max(at) {
				passed = append(passed, fmt.Sprintf("%s %s AND NOT (%[1]s %[3]s)", w.Compares, value(fmt.Sprint(slices.Min(at)), w.Type), value(fmt.Sprint(slices.Max(at)), w.Type)))
			}
		}
		if len(passed) > 0 {
			moved[source+1] = strings.Join(passed, " OR ")
		}
	}
	return moved
}

func (b *Book) scanWindows(ctx context.Context, listing uint64) error {
	for source, passed := range b.movedWindows() {
		s := b.next.Proof.Sources[source-1]
		key, text := b.keyOf(s)
		err := b.addAsDefiner(ctx, dirtyKind, listing, source,
			fmt.Sprintf("SELECT %s AS key FROM (SELECT DISTINCT %s AS chrefresh_key FROM %s WHERE %s)", text, key, s.Through.SQL(), passed),
			[]chsql.Column{{Name: "key", Type: "Nullable(String)"}})
		if err != nil {
			return err
		}
	}
	return nil
}

// keepWindows has the next refresh scan them again, if this one may have missed rows that are listed.
func (b *Book) keepWindows() {
	if b.Keys == 0 && b.changes.moved {
		b.next.Bounds = b.last.Bounds
	}
}

func (b *Book) addAsDefiner(ctx context.Context, kind int, listing uint64, source int, query string, columns []chsql.Column) error {
	id := b.w.NewQueryID()
	rows, err := b.query.Unlimited(ctx, id, query, columns)
	if err != nil {
		return err
	}
	r := b.insertion(kind, listing, "source, "+chsql.List(columns, func(c chsql.Column) string { return c.Name }), fmt.Sprintf("SELECT %d AS source, * FROM %s", source, rows))
	if r = b.query.Request(r); !b.dry {
		r.Progress = func(p view.Progress) {
			b.w.Owner.Progress(view.Progress{ReadRows: p.ReadRows, ReadBytes: p.ReadBytes, TotalRows: p.TotalRows})
		}
	}
	r.ID = id
	// The server's message may quote a row that the query leaves out, and that the view's readers must not see.
	if err = b.w.Do(ctx, r); chsql.IsException(err) {
		s := b.next.Proof.Sources[source-1]
		return unknowable(fmt.Sprintf("the scan of %s failed with code %d: the key must be computable for each of its rows, and the server's query_log has the error under %s", s.Through, chsql.AsError(err).Code, id))
	}
	return err
}
