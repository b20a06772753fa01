package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// These steps take rows to a table of another shape.

// likeTarget makes an empty table that the target's parts fit.
func likeTarget(ctx context.Context, w *attempt.Work, name chsql.Name) (uuid string, err error) {
	p := w.Plan
	if !p.Reshapes {
		return w.Copy(ctx, name, p.Stage, "")
	}
	return copyTarget(ctx, w, name)
}

func copyTarget(ctx context.Context, w *attempt.Work, name chsql.Name) (uuid string, err error) {
	var storage string
	if shape := w.Plan.Target.Shape(); shape.IsReplicated() {
		storage = shape.Local().Storage
	}
	if uuid, err = w.Copy(ctx, name, w.Plan.Definition.Target(), storage); err != nil {
		return "", err
	}
	return uuid, vetCopy(ctx, w, name)
}

// Readable gives a table with all the target's rows, which we may read.
func Readable(ctx context.Context, w *attempt.Work) (chsql.Name, error) {
	p := w.Plan
	shape := p.Target.Shape()
	switch {
	case shape.HasParts() && (len(p.Policies) > 0 || !w.Trusted()) && w.Conn.Has(upstream.Definers):
		table := w.Scratch("snapshot")
		if _, err := copyTarget(ctx, w, table); err != nil {
			return table, err
		}
		return table, linkTarget(ctx, w, table)
	case len(p.Policies) > 0:
		return p.Target.Name, chsql.Errorf(chsql.NotImplemented, "%s has a row policy and is no MergeTree, so chrefresh cannot be sure to see all its rows", p.Target.Name)
	case shape.Engine == "": // the name of a view that had TO
		return p.Target.Name, nil
	}
	_, err := w.Vet(ctx, p.Target.Table)
	return p.Target.Name, err
}

// Link gives a table all parts of another.
func Link(ctx context.Context, w *attempt.Work, to, from chsql.Name) error {
	all, err := w.Conn.Partitions(ctx, from)
	if err != nil {
		return err
	}
	return attach(ctx, w, to, from, all)
}

// linkTarget gives an empty table all parts of the target.
func linkTarget(ctx context.Context, w *attempt.Work, table chsql.Name) error {
	return patched(ctx, w, func(ctx context.Context, w *attempt.Work) error {
		refusal := Link(ctx, w, table, w.Plan.Definition.Target())
		if chsql.HasCode(refusal, unappliedPatches) { // the partitions before the refused one have come, and would come twice
			return cmp.Or(w.Do(ctx, w.Request("TRUNCATE TABLE "+table.SQL(), map[string]string{"max_table_size_to_drop": "0"})), refusal)
		}
		return refusal
	})
}

// sharedColumns narrows a table's columns to those that another has, and fails if one would change the value of a row.
func sharedColumns(ctx context.Context, w *attempt.Work, columns []upstream.Column, from chsql.Name, condition string) ([]upstream.Column, error) {
	old, err := w.Conn.Columns(ctx, from)
	if err != nil {
		return nil, err
	}
	var shared []upstream.Column
	for _, c := range columns {
		i := slices.IndexFunc(old, func(o upstream.Column) bool { return o.Name == c.Name && o.Default != "EPHEMERAL" })
		if i < 0 {
			continue
		}
		if shared = append(shared, c); parser.Same(c.Type, old[i].Type) {
			continue
		}
		changed, err := attempt.One[uint64](ctx, w, w.Request(fmt.Sprintf("SELECT count() FROM (SELECT %s AS `.old` FROM %s WHERE %s) WHERE "+
			"toString(tuple(`.old`)) != toString(tuple(CAST(CAST(`.old` AS %s) AS %s))) OR startsWith(toString(`.old`), '-') != startsWith(toString(CAST(`.old` AS %[4]s)), '-')",
			chsql.Identifier(c.Name), from.SQL(), condition, c.Type, old[i].Type), nil))
		if changed > 0 {
			err = chsql.Errorf(chsql.NoCommonType, "%d of the rows that stay have a value of %s that its new type, %s, does not hold: give it one that does",
				changed, chsql.ShortIdentifier(c.Name), c.Type)
		}
		if err != nil {
			return nil, chsql.Within("the column "+chsql.ShortIdentifier(c.Name), err)
		}
	}
	return shared, nil
}

// checkColumnsStay fails if rows that stay would lose a column, as when the query has renamed it.
func checkColumnsStay(ctx context.Context, w *attempt.Work, from chsql.Name) error {
	p := w.Plan
	old, err := w.Conn.Columns(ctx, from)
	types := parser.Types(p.Shape.Elements)
	i := slices.IndexFunc(old, func(c upstream.Column) bool {
		return types[c.Name] == "" && c.Default != "ALIAS" && c.Default != "EPHEMERAL"
	})
	if err != nil || i < 0 || p.Rebuild().MayLose() {
		return err
	}
	if stay, err := attempt.One[bool](ctx, w, w.Request("SELECT count() FROM "+from.SQL()+" WHERE "+p.Staying(w.Conn.Dialect()), nil)); err != nil || !stay {
		return err
	}
	return chsql.Errorf(chsql.RefreshFailed, "The rebuild is not published, since the rows that stay would lose their column %s. To keep it, list it in the definition. "+
		"To lose it, run SELECT chrefresh_rebuild(%s, 'discard')", chsql.ShortIdentifier(old[i].Name), chsql.Literal(p.Definition.Name.String()))
}

// CopyKept adds the rows that stay to the stage, for a target that cannot be swapped beside others' writes.
// It fails if it sees any.
func CopyKept(ctx context.Context, w *attempt.Work) error {
	p := w.Plan
	if p.Target.HasDetached {
		return chsql.Errorf(chsql.NotImplemented, "%s has detached parts, which a table of another shape could not attach: attach or drop them first", p.Target.Name)
	}
	before, err := countTargetRows(ctx, w)
	if err != nil {
		return err
	}
	from, err := Readable(ctx, w)
	if err == nil {
		err = checkColumnsStay(ctx, w, from)
	}
	if err != nil {
		return err
	}
	if err := insertRows(ctx, w, p.Stage, from, p.Staying(w.Conn.Dialect())); err != nil {
		return err
	}
	w.Trail.Copied = &before
	return nil
}

// checkCopied keeps rows from being lost that came after CopyKept.
func checkCopied(ctx context.Context, w *attempt.Work) error {
	if w.Trail.Copied == nil {
		return nil
	}
	now, err := countTargetRows(ctx, w)
	if err != nil || now == *w.Trail.Copied {
		return err
	}
	return chsql.Errorf(chsql.CannotAssignAlter, "Others have written to %s while its rows were copied to the new shape: pause them until that is done", w.Plan.Target.Name)
}

func countTargetRows(ctx context.Context, w *attempt.Work) (int64, error) {
	return attempt.One[int64](ctx, w, w.Look("SELECT count() FROM "+w.Plan.Definition.Target().SQL()))
}
