package publish

import (
	"context"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// These follow the stage's name in that of a twin, and the twin's in that of its base.
const (
	twinInfix  = "_twin_"
	baseSuffix = "_base"
)

// twin is the target with the range replaced. Most of it is hard links.
type twin struct {
	name  chsql.Name
	uuid  string
	tally view.Tally
	base  Parts
}

// begin makes a twin that has the target's rows outside the range.
func (t *twin) begin(ctx context.Context, w *attempt.Work) error {
	t.name = uniqueName(w, twinInfix)
	base := w.Own(t.name.Table + baseSuffix)
	err := loop.Together(ctx,
		func(ctx context.Context) (err error) { t.base, err = linkBase(ctx, w, base); return err },
		func(ctx context.Context) (err error) { t.uuid, err = w.Copy(ctx, t.name, w.Plan.Stage, ""); return err })
	switch {
	case err != nil:
		return err
	case w.Plan.Reshapes:
		return t.keepCopied(ctx, w, base)
	}
	return t.keepLinked(ctx, w, base)
}

// linkBase copies the whole target. No row policy holds there, and nobody can alter it.
func linkBase(ctx context.Context, w *attempt.Work, base chsql.Name) (Parts, error) {
	target := w.Plan.Definition.Target()
	if _, err := likeTarget(ctx, w, base); err != nil {
		return nil, err
	}
	if err := keepParts(ctx, w, base); err != nil {
		return nil, err
	}
	all, err := ListParts(ctx, w, target)
	if err == nil {
		err = attach(ctx, w, base, target, all.partitions())
	}
	if err != nil {
		return nil, err
	}
	return ListParts(ctx, w, base)
}

// keepLinked copies only the partitions that also have rows inside the range.
func (t *twin) keepLinked(ctx context.Context, w *attempt.Work, base chsql.Name) error {
	inside, _, err := countRows(ctx, w, base)
	if err != nil {
		return err
	}
	rows := t.base.rows()
	kept := slices.DeleteFunc(t.base.partitions(), func(id string) bool { return inside[id] > 0 })
	mixed := slices.DeleteFunc(slices.Sorted(maps.Keys(inside)), func(id string) bool { return inside[id] >= rows[id] })
	link := func(ctx context.Context) error { return attach(ctx, w, t.name, base, kept) }
	if len(mixed) == 0 {
		return link(ctx)
	}
	others := w.Scratch("others")
	err = loop.Together(ctx, link, func(ctx context.Context) error {
		return copyRows(ctx, w, others, base, w.Plan.Staying(w.Conn.Dialect())+upstream.Among("_partition_id", mixed))
	})
	if err != nil {
		return err
	}
	return attach(ctx, w, t.name, others, mixed)
}

// keepCopied is for a twin that the base's parts do not fit.
func (t *twin) keepCopied(ctx context.Context, w *attempt.Work, base chsql.Name) error {
	if err := checkColumnsStay(ctx, w, base); err != nil {
		return err
	}
	others := w.Scratch("others")
	if err := copyRows(ctx, w, others, base, w.Plan.Staying(w.Conn.Dialect())); err != nil {
		return err
	}
	return Link(ctx, w, t.name, others)
}
