package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// rounds is how often the parts are listed while merges take them away before their scan.
const rounds = 5

// comparison says what to compare the present parts with.
type comparison struct {
	from view.Ledger
	// compares is false if only their checksums are wanted.
	compares bool
	carried  uint64 // a listing whose dirty keys stay so
	windows  bool
	// maySkipScan is for a refresh that is cheaper in full than its scan.
	maySkipScan bool
}

// changes is what a comparison has found.
type changes struct {
	listing, parts uint64
	unscanned      bool
	// trace sums up the parts that counted then. moved says that the parts have changed since.
	trace uint64
	moved bool

	whole   string // why all must be computed
	keys    uint64
	hasNull bool
}

// settle lists the parts, scans the new ones, and notes the dirty keys under the listing's number.
func (b *Book) settle(ctx context.Context, with comparison) (changes, error) {
	var before uint64
	for range rounds {
		c := changes{listing: newNumber()}
		stats, err := b.list(ctx, c.listing, with.from, before)
		if err != nil {
			return c, err
		}
		if b.weigh(&c, stats, with); c.unscanned {
			return c, nil
		}
		for _, s := range stats {
			err = cmp.Or(err, b.scan(ctx, c.listing, s))
		}
		if err == nil && with.compares && c.whole == "" {
			err = b.noteDirty(ctx, c.listing, with)
		}
		if err != nil {
			return c, err
		}
		if confirmed, err := b.confirm(ctx, &c, stats); err != nil || confirmed {
			return c, err
		}
		before = c.listing
	}
	return changes{}, unknowable("its sources' parts are replaced faster than they can be scanned")
}

// stat is about one source in a new listing.
type stat struct {
	Source       int
	Rows         uint64
	Parts, Trace uint64
	// Fresh parts have no checksums yet. Names has the first of them.
	Fresh uint64
	Names []string
	// Changed counts the identities that came or went, and Unknown those that went before their scan.
	Changed, Unknown uint64
	// Rewritten is a guess at the rows that changed, in which a merge does not count.
	Rewritten uint64
}

// scanned is the condition for the parts of a ledger's listing that have checksums.
func scanned(l view.Ledger) string {
	if l.Unscanned {
		return fmt.Sprint("scan != ", l.Listing)
	}
	return "1"
}

// list takes over the checksums of the last listing, and those of the round before whose parts outlasted their scan.
func (b *Book) list(ctx context.Context, listing uint64, from view.Ledger, before uint64) ([]stat, error) {
	present := parts(b.next.Proof.Sources)
	known := "SELECT source, identity, scan, scanned FROM " + b.rows(partKind, from.Listing) + " AND live AND " + scanned(from)
	if before != 0 {
		known += fmt.Sprintf(" UNION ALL SELECT source, identity, scan, scanned FROM %s AND live AND (scan != listing OR place IN (SELECT place FROM (%s) WHERE live))", b.rows(partKind, before), present)
	}
	const listed = "source, name, rows, partition, first, last, mutation, trace, live, identity, place"
	err := b.add(ctx, partKind, listing, listed+", scan, scanned", fmt.Sprintf(
		"SELECT %s, if(ifNull(known_scan, 0) = 0, %d, assumeNotNull(known_scan)) AS scan, if(ifNull(known_scan, 0) = 0, name, assumeNotNull(known_name)) AS scanned FROM (%s) AS present "+
			"ALL LEFT JOIN (SELECT source AS known_source, identity AS known_identity, (any((scan, scanned)) AS pair).1 AS known_scan, pair.2 AS known_name FROM (%s) GROUP BY source, identity) AS known "+
			"ON source = known_source AND identity = known_identity", listed, listing, present, known))
	if err != nil {
		return nil, err
	}
	// Each step folds the one before: by identity, by partition, by source.
	return attempt.Rows[stat](ctx, b.w, b.w.Look(fmt.Sprintf(
		"SELECT source, sum(p_rows), sum(p_digest), sum(p_trace), sum(p_fresh), groupArrayArray(%[4]d)(p_names), sum(p_changed), sum(p_unknown), "+
			"toUInt64(sum(if(grew, least(p_came, abs(toInt64(p_rows) - toInt64(p_had))), p_came))) FROM ("+
			"SELECT source, sum(i_rows) AS p_rows, sum(i_had) AS p_had, sum(i_digest) AS p_digest, sum(i_trace) AS p_trace, sum(length(i_names)) AS p_fresh, groupArrayArray(%[4]d)(i_names) AS p_names, "+
			"countIf(weight != 0) AS p_changed, countIf(weight != 0 AND NOT has_sums) AS p_unknown, sumIf(i_rows, weight > 0) AS p_came, "+
			"maxIf(i_mutation, i_rows > 0) = maxIf(i_old_mutation, i_had > 0) AND minIf(i_first, i_rows > 0) = minIf(i_old_first, i_had > 0) AS grew FROM ("+
			"WITH listing = %[2]d AS is_new SELECT source, partition, sumIf(rows, live AND is_new) AS i_rows, sumIf(rows, live AND NOT is_new) AS i_had, "+
			"sumIf(sipHash64(source, identity), live AND is_new) AS i_digest, sumIf(trace, is_new AND trace %% 2) AS i_trace, groupArrayIf(name, live AND is_new AND scan = listing) AS i_names, "+
			"sumIf(if(is_new, 1, -1), live) AS weight, max(live AND (is_new OR %[3]s)) AS has_sums, maxIf(mutation, live AND is_new) AS i_mutation, maxIf(mutation, live AND NOT is_new) AS i_old_mutation, "+
			"minIf(first, live AND is_new) AS i_first, minIf(first, live AND NOT is_new) AS i_old_first FROM %[1]s GROUP BY source, partition, identity"+
			") GROUP BY source, partition) GROUP BY source ORDER BY source",
		b.rows(partKind, listing, from.Listing), listing, scanned(from), namesAtOnce)))
}

// isRead is false for a source of which it is enough to know whether any part came or went.
func isRead(s view.Source) bool { return s.Key != "" || s.Checksum != "" }

func changedWhole(s view.Source) string {
	return fmt.Sprintf("%s has changed, and each of its rows may reach every key", s.Through)
}

// weigh finds what the listing alone shows.
func (b *Book) weigh(c *changes, stats []stat, with comparison) {
	var rows, rewritten uint64
	var tables []string
	for _, s := range stats {
		source := b.next.Proof.Sources[s.Source-1]
		if c.parts += s.Parts; !slices.Contains(tables, source.Table.SQL()) {
			tables, c.trace, rows, rewritten = append(tables, source.Table.SQL()), c.trace+s.Trace, rows+s.Rows, rewritten+s.Rewritten
		}
		switch {
		case !isRead(source) && s.Changed > 0:
			c.whole = changedWhole(source)
		case isRead(source) && s.Unknown > 0:
			c.whole = cmp.Or(c.whole, fmt.Sprintf("parts of %s have gone that the last refresh had no time to scan", source.Through))
		}
	}
	if with.maySkipScan && with.from.Listing != 0 && rewritten > max(large, rows/2) {
		c.whole, c.unscanned = mostChanged, true
	}
}

const mostChanged = "most of its sources' rows have changed, so a full refresh is cheaper"

func (b *Book) noteDirty(ctx context.Context, listing uint64, with comparison) error {
	weights := fmt.Sprintf("SELECT source AS of_source, (argMax((scan, scanned), listing = %[1]d) AS pair).1 AS of_scan, pair.2 AS of_name, sum(if(listing = %[1]d, 1, -1)) AS weight "+
		"FROM %s AND live GROUP BY source, identity HAVING weight != 0", listing, b.rows(partKind, listing, with.from.Listing))
	query := fmt.Sprintf("SELECT source, key, came AS rows FROM (SELECT source, key, sumIf(rows, weight > 0) AS came FROM "+
		"(SELECT listing, source, name, key, rows, checksum FROM %[1]s WHERE kind = %[2]d AND (listing, source, name) IN (SELECT of_scan, of_source, of_name FROM (%[3]s))) AS sums "+
		"ALL INNER JOIN (%[3]s) AS weights ON listing = of_scan AND source = of_source AND name = of_name "+
		"GROUP BY source, key HAVING %[4]s OR sum(weight * toInt64(rows)) != 0 OR sum(toUInt64(weight) * checksum) != 0)",
		b.name().SQL(), sumKind, weights, sourcesWhere(b.next.Proof.Sources, func(s view.Source) bool { return s.Checksum == "" }))
	if with.carried != 0 {
		query += " UNION ALL SELECT DISTINCT source, key, toUInt64(0) FROM " + b.rows(dirtyKind, with.carried)
	}
	if err := b.add(ctx, dirtyKind, listing, "source, key, rows", query); err != nil || !with.windows {
		return err
	}
	return b.scanWindows(ctx, listing)
}

// confirm sums the dirty keys up, and reports whether each scan was of the part that was listed.
func (b *Book) confirm(ctx context.Context, c *changes, stats []stat) (bool, error) {
	sources := b.next.Proof.Sources
	found, err := attempt.One[struct {
		Moved      bool
		Keys, Rows uint64
		HasNull    bool
		Whole      int
	}](ctx, b.w, b.w.Look(fmt.Sprintf("SELECT assumeNotNull((%s)), uniqExact((isNull(key), ifNull(key, ''))), sum(rows), max(isNull(key)), maxIf(source, %s) FROM %s",
		b.movedQuery(*c), sourcesWhere(sources, func(s view.Source) bool { return s.Key == "" }), b.rows(dirtyKind, c.listing))))
	var rows uint64
	for _, s := range stats {
		rows += s.Rows
	}
	switch c.moved, c.keys, c.hasNull = found.Moved, found.Keys, found.HasNull; {
	case found.Whole > 0:
		c.whole = changedWhole(sources[found.Whole-1])
	case found.Rows > max(large, rows/2):
		c.whole = mostChanged
	}
	if err != nil || !c.moved {
		return true, err
	}
	// A part must still be there, and if its scan gave nothing, as it does for one that has merged, still be active.
	return attempt.One[bool](ctx, b.w, b.w.Look(fmt.Sprintf(
		"SELECT count() = 0 FROM %s AND live AND scan = listing AND %s AND (place, 1) NOT IN (%s) AND NOT ((place, 0) IN (%[3]s) AND (source, name) IN (SELECT source, name FROM %[4]s))",
		b.rows(partKind, c.listing), sourcesWhere(sources, isRead), "SELECT place, live FROM ("+parts(sources)+")", b.rows(sumKind, c.listing))))
}

// movedQuery asks whether anything has happened to the parts since a listing, but for the removal of outdated ones.
func (b *Book) movedQuery(c changes) string {
	return fmt.Sprintf("SELECT sumIf(trace, trace %% 2) != %d OR countIf(trace NOT IN (SELECT trace FROM %s)) > 0 AS moved FROM (SELECT %s AS trace FROM system.parts WHERE %s)",
		c.trace, b.rows(partKind, c.listing), traceOfPart, among("table", tablesOf(b.next.Proof.Sources)))
}
