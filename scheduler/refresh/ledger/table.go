package ledger

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// The kinds of rows in the table. Each belongs to a listing, by its number.
const (
	// partKind is a part that was listed. Its checksums are under the listing scan and the name scanned.
	partKind = 1
	// sumKind is the rows and their checksum for one key of one part.
	sumKind = 2
	// dirtyKind is a key that has changed up to the listing.
	dirtyKind = 3
)

const (
	columns = "kind UInt8, listing UInt64, source UInt16, name String, key Nullable(String), rows UInt64, checksum UInt64, " +
		"identity UInt64, place UInt64, trace UInt64, live UInt8, partition String, first Int64, last Int64, mutation Int64, scan UInt64, scanned String"
	// slack is how many rows the table may gain, beyond doubling, before those that count are moved to a new one.
	slack = 20_000
)

// mutation is the number of the last one that a part has had, or 0.
const mutation = "if(data_version = min_block_number, 0, data_version)"

// partsDigest sums up rows of parts.
const partsDigest = "sumIf(sipHash64(source, identity), live)"

// traceOfPart tells one row of system.parts from any other. It is odd while the part's rows count.
const traceOfPart = "toUInt64(sipHash64(path, hash_of_all_files) * 2 + (active AND rows > 0))"

func tablesOf(sources []view.Source) (tables []chsql.Name) {
	for _, s := range sources {
		tables = append(tables, s.Table)
	}
	return tables
}

// sourcesWhere is the condition for the sources that have a property. They count from 1.
func sourcesWhere(sources []view.Source, has func(view.Source) bool) string {
	numbers := "0"
	for i, s := range sources {
		if has(s) {
			numbers += fmt.Sprint(", ", i+1)
		}
	}
	return "source IN (" + numbers + ")"
}

// parts is the query for the sources' parts, also those that have just gone. Two with one identity give the same rows: it has
// the files' hash, which outlasts a link into another table, and the lightweight updates of the partition. Those are in a partition
// of their own, named patch-<hash>-<id>. Under FINAL the order of parts matters too. place is the same only for the very same part.
func parts(sources []view.Source) string {
	return fmt.Sprintf("SELECT source, name, rows, partition, first, last, mutation, trace, live, "+
		"sipHash64(partition, hash, patches, if(patches = 0, '', name), if(%s, first, 0)) AS identity, sipHash64(path, identity) AS place "+
		"FROM (SELECT *, sumIf(sipHash64(name, hash), active AND patch) OVER (PARTITION BY source, if(patch, substring(partition, 40), partition)) AS patches "+
		"FROM (SELECT toUInt16(arrayJoin(arrayFilter(i -> all[i] = (database, table), arrayEnumerate([%s] AS all)))) AS source, name, rows, partition_id AS partition, path, active, "+
		"min_block_number AS first, max_block_number AS last, %s AS mutation, hash_of_all_files AS hash, %s AS trace, "+
		"startsWith(partition_id, 'patch-') AS patch, active AND rows > 0 AND NOT patch AS live FROM system.parts WHERE %s))",
		sourcesWhere(sources, func(s view.Source) bool { return s.Final || s.Ordered }), chsql.List(append(tablesOf(sources), chsql.Name{}), tuple), mutation, traceOfPart, among("table", tablesOf(sources)))
}

func newNumber() uint64 { return max(1, rand.Uint64()>>1) }

func (b *Book) name() chsql.Name {
	return chsql.Name{Database: b.w.Term.Staging(), Table: b.next.Table}
}

// rows is what follows FROM for some of a kind.
func (b *Book) rows(kind int, listings ...uint64) string {
	return fmt.Sprintf("%s WHERE kind = %d AND listing IN (%s)", b.name().SQL(), kind, chsql.List(listings, func(n uint64) string { return fmt.Sprint(n) }))
}

// insertion is the request that adds a query's rows, under the columns that follow kind and listing.
func (b *Book) insertion(kind int, listing uint64, names, query string) upstream.Request {
	return b.w.Insert(b.name(), strings.Split("kind, listing, "+names, ", "), fmt.Sprintf("(SELECT %d AS kind, %d AS listing, * FROM (%s))", kind, listing, query), nil)
}

func (b *Book) add(ctx context.Context, kind int, listing uint64, names, query string) error {
	r := b.insertion(kind, listing, names, query)
	maps.Copy(r.Settings, b.w.Look("").Settings)
	return b.w.Do(ctx, r)
}

// openTable goes on with the last table, unless there is none, or most of it is outdated.
func (b *Book) openTable(ctx context.Context) error {
	w, last := b.w, &b.last
	if last.Table != "" && b.seen.Size == 0 { // it may be gone
		*last = view.Ledger{Recipe: last.Recipe, Proof: last.Proof, Target: last.Target, Bounds: last.Bounds}
	}
	if b.next.Table, b.next.Size = last.Table, last.Size; last.Size == 0 {
		b.next.Size = b.seen.Size
	}
	if last.Table != "" && (b.dry || b.seen.Size <= 2*b.next.Size+slack) {
		return nil
	}
	old, listed, pending := b.name(), b.rows(partKind, last.Listing), b.rows(dirtyKind, last.Listing)
	b.next.Table, b.next.Size = w.Scratch("ledger").Table, 0
	err := w.Create(ctx, "CREATE TABLE "+b.name().SQL()+" ("+columns+") ENGINE = MergeTree ORDER BY (kind, listing, source, name) SETTINGS index_granularity = 1024, old_parts_lifetime = 10")
	if err == nil {
		err = b.close(ctx)
	}
	if err != nil || last.Table == "" {
		return err
	}
	var names []string
	for column := range strings.SplitSeq(columns, ", ") {
		names = append(names, strings.Fields(column)[0])
	}
	return w.Do(ctx, w.Insert(b.name(), names, fmt.Sprintf("(SELECT * FROM %s UNION ALL SELECT * FROM %s UNION ALL "+
		"SELECT * FROM %s WHERE kind = %d AND (listing, source, name) IN (SELECT scan, source, scanned FROM %[1]s AND live))", listed, pending, old.SQL(), sumKind), nil))
}

// close keeps others from the keys, which the sources' policies may hide from them.
func (b *Book) close(ctx context.Context) error {
	p := b.w.Plan
	if b.next.Proof.Policed {
		p.Policies = append([]upstream.RowPolicy{{ToAll: true}}, p.Policies...)
	}
	return b.w.With(p).Close(ctx, b.name())
}

// number is a value of a bound's type as a whole number, and value the other way.
func number(value, kind string) string {
	if strings.HasPrefix(kind, "DateTime64") {
		return "reinterpretAsInt64(" + value + ")"
	}
	return "toInt64(" + value + ")"
}

func value(number, kind string) string {
	if strings.HasPrefix(kind, "DateTime64") {
		return "reinterpret(toInt64(" + number + "), " + chsql.Literal(kind) + ")"
	}
	return "CAST(toInt64(" + number + "), " + chsql.Literal(kind) + ")"
}

// keyText is a key as the table has it, whatever its type and the session's zone, and keyValue the other way.
func keyText(key, kind string) string {
	key = "CAST(" + key + ", " + chsql.Literal("Nullable("+kind+")") + ")"
	switch {
	case strings.HasPrefix(kind, "Date"):
		return "toString(" + number(key, kind) + ")"
	case strings.Contains(kind, "String") && !strings.HasPrefix(kind, "Enum"):
		return "hex(" + key + ")"
	}
	return "toString(" + key + ")"
}

func keyValue(text, kind string) string {
	switch {
	case strings.HasPrefix(kind, "Date"):
		return value(text, kind)
	case strings.Contains(kind, "String") && !strings.HasPrefix(kind, "Enum"):
		text = "unhex(" + text + ")"
	}
	return "CAST(" + text + ", " + chsql.Literal(kind) + ")"
}
