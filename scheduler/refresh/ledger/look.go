package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/proof"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// look is all that an attempt must know to find that nothing has changed.
type look struct {
	Boot        string
	Definitions string // a digest
	Mutating    string // a table
	Parts       uint64
	Target      uint64
	Size        uint64 // of the ledger's table
	Bounds      []int64
}

// among picks some tables' rows from a system table, in a form that lets the server skip the others.
func among(column string, names []chsql.Name) string {
	if len(names) == 0 {
		return "0"
	}
	return fmt.Sprintf("database IN (%s) AND %s IN (%s) AND (database, %[2]s) IN (%[4]s)",
		chsql.List(names, func(n chsql.Name) string { return chsql.Literal(n.Database) }), column,
		chsql.List(names, func(n chsql.Name) string { return chsql.Literal(n.Table) }), chsql.List(append(slices.Clone(names), chsql.Name{}), tuple))
}

func tuple(n chsql.Name) string {
	return "(" + chsql.Literal(n.Database) + ", " + chsql.Literal(n.Table) + ")"
}

// definitions is the query for a digest of what a proof rests on, on the server.
func (b *Book) definitions(p view.Proof) string {
	digest := func(columns, from string) string {
		return "SELECT sum(sipHash64(toString((" + columns + ")))) AS digest FROM system." + from
	}
	policed, readers := slices.Clone(p.Names), chsql.List(b.query.Readers(), chsql.Literal)
	for _, name := range p.Names {
		policed = append(policed, chsql.Name{Database: name.Database})
	}
	grants, profiles := "grants WHERE ifNull(user_name, role_name) IN ("+readers+")", "settings_profile_elements WHERE setting_name IN ('limit', 'offset') OR inherit_profile IS NOT NULL"
	queries := []string{
		digest("database, name, create_table_query, if(engine = 'View', toString(uuid), '')", "tables WHERE "+among("name", p.Names)),
		digest("id, name, select_filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except", "row_policies WHERE "+among("table", policed)),
	}
	if p.Foreign {
		grants, profiles, queries = "grants", "settings_profile_elements", append(queries, digest("0, *", "role_grants"))
	}
	if queries = append(queries, digest("0, *", grants)); p.Foreign || !b.w.Conn.Has(upstream.QueryConstruction) {
		queries = append(queries, digest("0, *", profiles))
	}
	if p.UserFunctions {
		queries = append(queries, digest("name, create_query", "functions WHERE origin != 'System'"))
	}
	return "SELECT toString(arraySort(groupArray(digest))) FROM (" + strings.Join(queries, " UNION ALL ") + ")"
}

// tableDigest is a query for what a write to a table changes, and a plain merge does not.
func tableDigest(name chsql.Name) string {
	return fmt.Sprintf("SELECT sum(digest) FROM (SELECT sipHash64(partition_id, min(min_block_number), max(max_block_number), max(%s), sum(rows)) AS digest "+
		"FROM system.parts WHERE active AND rows > 0 AND %s GROUP BY partition_id)", mutation, upstream.Is("table", name))
}

// withUUID is for a digest that must not be that of a twin.
func withUUID(digest uint64, uuid string) uint64 {
	sum := sha256.Sum256([]byte(uuid))
	return digest + binary.BigEndian.Uint64(sum[:])
}

func bounds(p view.Proof) string {
	var values []string
	for _, s := range p.Sources {
		for _, w := range s.Windows {
			values = append(values, number(w.Bound, w.Type))
		}
	}
	return "CAST([" + strings.Join(values, ", ") + "], 'Array(Int64)')"
}

// clocked is the request for a query with bounds, which must be in the definer's zone.
func (b *Book) clocked(sql string) upstream.Request {
	r := b.w.Look(sql)
	if zone, ok := b.query.Settings["session_timezone"]; ok {
		r.Settings["session_timezone"], r.Needs = zone, append(r.Needs, "session_timezone")
	}
	return r
}

func (b *Book) look(ctx context.Context, p view.Proof) (recipe string, err error) {
	w, plan := b.w, b.w.Plan
	tables := append(tablesOf(p.Sources), plan.Target.Name)
	values := []string{
		w.Store.BootQuery(), b.definitions(p),
		"SELECT max(concat(database, '.', table)) FROM system.mutations WHERE NOT is_done AND " + among("table", tables),
		"SELECT " + partsDigest + " FROM (" + parts(p.Sources) + ")", tableDigest(plan.Target.Name),
		"SELECT sum(ifNull(total_rows, 0)) FROM system.tables WHERE " + upstream.Is("name", chsql.Name{Database: w.Term.Staging(), Table: b.last.Table}),
	}
	b.seen, err = attempt.One[look](ctx, w, b.clocked("SELECT "+chsql.List(values, func(query string) string { return "assumeNotNull((" + query + "))" })+", "+bounds(p)))
	if err == nil && b.seen.Boot == "" {
		b.seen.Boot, err = w.Store.Boot(ctx, w.Conn)
	}
	b.seen.Target = withUUID(b.seen.Target, plan.Target.UUID)
	// A server that has restarted may have another version or zone, and may have lost rows of the ledger.
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendln(nil,
		b.seen.Boot, b.seen.Definitions, b.query.SQL, plan.Definition.Name.Database, b.query.Settings, b.query.Readers(), plan.Shape.Shape(), plan.Routing))), err
}

// prove keeps the last proof while all that it rests on is the same. Otherwise it says why the ledger starts over.
func (b *Book) prove(ctx context.Context) (cause string, err error) {
	p, d := b.last.Proof, b.w.Plan.Definition
	if d.Body.Inline {
		b.next.Proof, err = b.proveAnew(ctx)
		return "", err
	}
	cause = "its query, the definition of a table, a row policy, a grant or a setting has changed, or the server has restarted"
	if b.last.Recipe == "" {
		p.Names, cause = slices.SortedFunc(slices.Values(d.Body.Sources), chsql.Name.Compare), "it is the first refresh that looks for changes"
	}
	// The look comes first, so that a change during the proof shows next time. That needs the proof's names.
	for range 3 {
		recipe, err := b.look(ctx, p)
		if err != nil {
			return "", err
		}
		if recipe == b.last.Recipe {
			b.next = view.Ledger{Recipe: recipe, Proof: b.last.Proof}
			return "", nil
		}
		looked := b.definitions(p)
		if p, err = b.proveAnew(ctx); err != nil {
			return "", err
		}
		if b.definitions(p) == looked {
			b.last, b.next = view.Ledger{}, view.Ledger{Recipe: recipe, Proof: p}
			_, err = b.look(ctx, p) // for its sources
			return cause, err
		}
	}
	return "", unknowable("the definitions of its sources keep changing")
}

func (b *Book) proveAnew(ctx context.Context) (view.Proof, error) {
	w := b.w
	p, err := proof.Prove(ctx, proof.Subject{
		Conn: w.Conn, Definition: w.Plan.Definition, Query: b.query.SQL, Settings: b.query.Settings, Readers: b.query.Readers(), Target: w.Plan.Shape, Explain: b.explain,
	})
	slices.SortFunc(p.Names, chsql.Name.Compare)
	if err != nil || p.Blind {
		return p, err
	}
	if limited, err := b.query.IsLimited(ctx); err != nil || !limited {
		return p, err
	}
	return view.Proof{Names: p.Names, Blind: true, Obstacle: "the definer's profile has a limit or an offset, which picks rows across keys"}, nil
}

func (b *Book) explain(ctx context.Context, query string) ([]string, error) {
	r := b.w.Request("", map[string]string{proof.TreeSetting: "0"})
	source, err := b.query.Unlimited(ctx, r.ID, proof.Tree(query), []chsql.Column{{Name: "line", Type: "String"}})
	if err != nil {
		return nil, err
	}
	r.SQL = "SELECT line FROM " + source
	return attempt.Rows[string](ctx, b.w, b.query.Request(r))
}

// checkColumns refuses a part that lacks a column whose default is not always the same.
func (b *Book) checkColumns(ctx context.Context) error {
	for _, s := range b.next.Proof.Sources {
		if len(s.Volatile) == 0 {
			continue
		}
		lacking, err := attempt.Rows[string](ctx, b.w, b.w.Look(fmt.Sprintf("SELECT arrayJoin([%s]) AS needed FROM (SELECT groupArray(column) AS stored FROM system.parts_columns "+
			"WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND %s GROUP BY name) WHERE NOT has(stored, needed) LIMIT 1",
			chsql.List(s.Volatile, chsql.Literal), upstream.Is("table", s.Table))))
		if err != nil {
			return err
		} else if len(lacking) > 0 {
			return unknowable(fmt.Sprintf("the column %s of %s is computed at each read, and may not always give the same: store it, as by MATERIALIZE COLUMN", chsql.ShortIdentifier(lacking[0]), s.Table))
		}
	}
	return nil
}
