package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
)

// Compute puts a query's rows into the stage. after follows the name of the view that has the query.
type Compute func(ctx context.Context, query, after string) error

const movedOn = "A source has changed since chrefresh looked, so it runs the query again"

// Fill gives the stage the whole result: the dirty keys from the query, and the others from the view's table.
func (b *Book) Fill(ctx context.Context, compute Compute) (err error) {
	if key := b.next.Proof.Key; b.Whole == "" {
		stored := parser.BaseType(parser.Types(b.w.Plan.Shape.Elements)[key])
		dirty := b.isDirty(key, stored, b.rows(dirtyKind, b.changes.listing)+" AND key IS NOT NULL")
		err = publish.KeepRows(ctx, b.w, dirty, func(ctx context.Context) error { return b.runQuery(ctx, compute) })
	} else {
		err = b.runQuery(ctx, compute)
	}
	if err != nil || b.next.Table == "" {
		return err
	}
	return b.sealStage(ctx)
}

// runQuery computes the dirty keys, or all.
func (b *Book) runQuery(ctx context.Context, compute Compute) error {
	query, after, conditions := b.query.SQL, "", []string{}
	isPartial, key := b.Whole == "", b.next.Proof.Key
	switch dirty := b.rows(dirtyKind, b.changes.listing) + " AND key IS NOT NULL"; {
	case !isPartial:
	case b.w.Conn.Has(upstream.DefinerBarrier):
		query = "SELECT * FROM (" + query + "\n) WHERE " + b.isDirty(key, b.next.Proof.KeyType, "(SELECT arrayJoin({chrefresh_keys:Array(String)}) AS key)")
		after = "(chrefresh_keys = (SELECT groupUniqArray(assumeNotNull(key)) FROM " + dirty + "))"
	default:
		conditions = append(conditions, b.isDirty(key, b.next.Proof.KeyType, dirty))
	}
	run := func(conditions ...string) error {
		return compute(ctx, query, after+" WHERE "+strings.Join(append(conditions, "1"), " AND "))
	}
	var err error
	// A set is made after the query has taken its parts, which stay listed while it holds them. So if the
	// guard passes, the query reads just what the listing has. It fails before any row is written.
	exact := b.changes.listing != 0 && !b.changes.moved
	if exact {
		guard := fmt.Sprintf("materialize(0) IN (SELECT throwIf(moved, '%s') FROM (%s))", movedOn, b.movedQuery(b.changes))
		err = run(append(slices.Clone(conditions), guard)...)
		exact = !chsql.HasCode(err, chsql.ThrowIf) || !strings.HasPrefix(chsql.AsError(err).Message, movedOn)
	}
	if !exact {
		err = run(conditions...)
	}
	if err == nil && b.changes.listing != 0 {
		err = b.noteLater(ctx, exact)
	}
	return err
}

// isDirty is the condition on a column of a type. keys is what follows FROM.
func (b *Book) isDirty(column, kind, keys string) string {
	condition := fmt.Sprintf("%s IN (SELECT CAST(%s, %s) FROM %s)", chsql.Identifier(column), keyValue("assumeNotNull(key)", b.next.Proof.KeyType), chsql.Literal(kind), keys)
	if b.changes.hasNull {
		return "(" + condition + " OR " + chsql.Identifier(column) + " IS NULL)"
	}
	return condition
}

const changedMeanwhile = "a source was changed during the last refresh, and not just by inserts"

// noteLater is for what has changed since the listing. The query may have seen some of that, so
// those keys are dirty next time, even if the change is undone by then.
func (b *Book) noteLater(ctx context.Context, exact bool) (err error) {
	steady := true
	if before := b.next.Bounds[0]; len(before) > 0 {
		if b.next.Bounds[1], err = attempt.One[[]int64](ctx, b.w, b.clocked("SELECT "+bounds(b.next.Proof))); err != nil {
			return err
		}
		for i := range before { // as a bound of months may, at their end
			steady = steady && b.next.Bounds[1][i] >= before[i]
		}
	}
	switch {
	case exact && steady:
		return nil
	case b.next.Unscanned:
		b.next.Redo = "a source has changed during the last refresh, which had no time to scan it"
		return nil
	}
	err = b.followSources(ctx, steady)
	if errors.As(err, new(unknowable)) || chsql.IsException(err) { // the next refresh meets that too, and says so
		b.next.Redo, err = changedMeanwhile, nil
	}
	return err
}

func (b *Book) followSources(ctx context.Context, steady bool) error {
	later, err := b.settle(ctx, comparison{from: b.next, compares: true})
	if err == nil && steady {
		steady, err = b.onlyGrew(ctx, b.next.Listing, later.listing)
	}
	if err != nil {
		return err
	}
	if !steady && b.Whole == "" {
		b.next.Bounds[0] = b.last.Bounds[0] // the windows' scan may have missed rows too
		if err := b.add(ctx, dirtyKind, later.listing, "source, key", "SELECT DISTINCT source, key FROM "+b.rows(dirtyKind, b.next.Listing)); err != nil {
			return err
		}
	} else if !steady {
		later.whole = changedMeanwhile
	}
	b.next.Listing, b.next.Parts, b.next.Pending, b.next.Redo = later.listing, later.parts, later.keys > 0 || !steady, later.whole
	return nil
}

// onlyGrew reports whether inserts and merges account for all that happened between two listings. Then no
// row has come and gone unseen. Under FINAL, merges may remove rows, but their keys are dirty anyway.
func (b *Book) onlyGrew(ctx context.Context, from, to uint64) (bool, error) {
	sources := b.next.Proof.Sources
	return attempt.One[bool](ctx, b.w, b.w.Look(fmt.Sprintf(
		"SELECT min(accounted) AND sum(came) > 0 FROM (SELECT countIf(is_new) AS came, "+
			"(sumIf(part_rows, is_live) = sumIf(part_rows, was_live) + sumIf(part_rows, is_insert) OR %s) AND countIf(is_new AND (part_rows = 0 OR is_patch) OR is_another) = 0 AND "+
			"max(part_mutation) = maxIf(part_mutation, NOT is_new) AND "+
			"(countIf(is_insert) = max(part_last) - maxIf(part_last, NOT is_new) OR %s) AS accounted FROM ("+
			"SELECT source, min(listing = %[3]d) AS is_new, max(live AND listing = %[3]d) AS is_live, max(live AND listing != %[3]d) AS was_live, uniqExact(place) > 1 AS is_another, "+
			"max(rows) AS part_rows, max(mutation) AS part_mutation, max(last) AS part_last, max(startsWith(partition, 'patch-')) AS is_patch, is_new AND max(first) = part_last AS is_insert "+
			"FROM %[4]s GROUP BY source, name) GROUP BY source)",
		sourcesWhere(sources, func(s view.Source) bool { return s.Final }), sourcesWhere(sources, func(s view.Source) bool { return s.Replicated }), to, b.rows(partKind, from, to))))
}

// sealStage notes the parts that the view's table will have. The rows that were kept must be the view's own.
func (b *Book) sealStage(ctx context.Context) error {
	w, p := b.w, b.w.Plan
	found, err := attempt.One[struct {
		Stage, Target uint64
		UUID          string
	}](ctx, w, w.Look(fmt.Sprintf("SELECT assumeNotNull((%s)), assumeNotNull((%s)), toString(any(uuid)) FROM system.tables WHERE %s",
		tableDigest(p.Stage), tableDigest(p.Target.Name), upstream.Is("name", p.Stage))))
	if b.next.Target = withUUID(found.Stage, found.UUID); err == nil && b.Whole == "" && withUUID(found.Target, p.Target.UUID) != b.seen.Target {
		return attempt.RunAgain("the view's table was written to meanwhile")
	}
	return err
}

// SealReplica is for a table that got the stage's parts under other names. If it has more than those, or the
// server does not say, the ledger stays as it is, and does not fit the table.
func (b *Book) SealReplica(ctx context.Context, staged int64) error {
	target := b.w.Plan.Target
	if double := b.w.Plan.Double; double != nil {
		target.UUID = double.UUID
	}
	found, err := attempt.One[struct {
		Digest uint64
		IsOurs bool
	}](ctx, b.w, b.w.Look(fmt.Sprintf("SELECT assumeNotNull((%s)), sum(rows) = %d AND max(%s) = 0 FROM system.parts WHERE active AND rows > 0 AND %s",
		tableDigest(target.Name), staged, mutation, upstream.Is("table", target.Name))))
	if err == nil && found.IsOurs {
		b.next.Target = withUUID(found.Digest, target.UUID)
	}
	return err
}
