package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// checkNoneLost looks among the replaced parts for one that came after the last look.
func (c content) checkNoneLost(ctx context.Context, w *attempt.Work, known Parts) error {
	if w.Plan.OwnsPartitions() {
		return nil
	}
	all, err := ListParts(ctx, w, w.Plan.Definition.Target())
	for _, p := range all.where(func(p Part) bool { return !p.Active && !p.IsPatch && slices.Contains(c.partitions, p.Partition) }) {
		isKnown := p.Last <= c.read[p.Partition].Last && c.read[p.Partition].Rows > 0 ||
			slices.ContainsFunc(known.in(p.Partition), func(old Part) bool { return old.Last >= p.Last })
		hasMerged := slices.ContainsFunc(all.in(p.Partition).live(), func(now Part) bool { return now.First <= p.First && p.Last <= now.Last })
		if !isKnown && !hasMerged {
			return attempt.Unknown(fmt.Sprintf("Someone wrote the part %s of %s, with %d rows, in the instant in which its partition was replaced. "+
				"Insert those again if they lie outside the range, and then run SYSTEM START VIEW", p.Name, w.Plan.Definition.Target(), p.Rows))
		}
	}
	return err
}

// mendSplice replaces a partition again that has both its old and its new parts,
// or its rows outside the range would be kept twice.
func mendSplice(ctx context.Context, w *attempt.Work, intent view.Intent) error {
	p := w.Plan
	built, err := ownTables(ctx, w, spliceInfix)
	if err != nil || len(built) == 0 || p.Target.Replicated { // which goes by its Keeper's list of parts
		return err
	}
	last := built[len(built)-1]
	if torn, err := hasRestarted(ctx, w); err != nil || !torn {
		return err
	}
	ours, err := ListParts(ctx, w, last)
	if err != nil {
		return err
	}
	all, err := ListParts(ctx, w, p.Definition.Target())
	if err != nil {
		return err
	}
	var both []string
	for _, id := range ours.partitions() {
		now := all.in(id).live()
		newer := all.in(id).after(intent.Block)
		linked, others := newer.where(func(p Part) bool { return p.First == p.Last }).split(ours)
		merged := slices.ContainsFunc(newer, func(p Part) bool { return p.First != p.Last })
		switch {
		case len(now) == 0 || now[0].First > intent.Block || len(linked) == 0 && !merged:
		case len(others) == 0 && len(linked) > 0 && linked[len(linked)-1].Last == now.Tally().Block:
			both = append(both, id)
		default:
			return attempt.Unknown(fmt.Sprintf("The server was killed while it replaced the partition %s of %s, which may now have rows twice. "+
				"%s has what it should hold, but for others' later writes. Put it right, and then run SYSTEM START VIEW", chsql.Literal(id), p.Definition.Target(), last))
		}
	}
	return replacePartitions(ctx, w, both, last)
}
