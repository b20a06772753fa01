package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
	"github.com/chrefresh/chrefresh/scheduler/refresh/publish"
)

const lacksRows = "the view's table lacks rows since the server restarted"

// Restarted compares the plan's target with its marks, and fails with attempt.Mend if it has lost parts.
func Restarted(ctx context.Context, w *attempt.Work) error {
	p := w.Plan
	last := p.Storage.Marks[len(p.Storage.Marks)-1]
	parts, err := publish.ListParts(ctx, w, p.Target.Name)
	if err != nil {
		return err
	}
	now := parts.Tally()
	// Rows tell nothing where merges or a user may have removed some.
	counts := p.Target.Shape().KeepsRows() && !slices.ContainsFunc(parts, func(part publish.Part) bool {
		return part.Version != part.First && part.Version > min(last.Before.Block, last.After.Block)
	})
	lacks := now.Block < last.After.Block || counts && now.Rows < last.After.Rows
	switch mode := p.Definition.Mode(); {
	case mode.ReplacesSome() && now.Rows == 0 && hadRows(p):
		return startOver()
	case mode == view.ReplacesRange:
		return checkRange(ctx, w, last, now, counts)
	case mode == view.Upserts && counts && now.Rows < last.After.Rows-last.Staged:
		return attempt.Mend{Redo: &last.Range, Stop: true, Cause: fmt.Sprintf("Since the server restarted, %s has %d rows, and it had %d beside those of its last refresh. "+
			"Run chrefresh_backfill from the time of the oldest that is missing, and then SYSTEM START VIEW", p.Target.Name, now.Rows, last.After.Rows-last.Staged)}
	case mode == view.Appends && p.Target.UUID != p.Storage.Bound: // another view has swapped it, and its parts have other numbers
	case mode == view.Appends && (lacks || lacksPart(parts, last)):
		return mendAppends(p, parts)
	case lacks:
		return attempt.Mend{Cause: lacksRows + ", so it is refreshed again", Redo: &last.Range}
	}
	return nil
}

// lacksPart sees a loss that others' writes would hide from the tally.
func lacksPart(parts publish.Parts, m view.Mark) bool {
	partition, hash, known := strings.Cut(m.Part, " ")
	return known && !slices.ContainsFunc(parts, func(p publish.Part) bool {
		return p.Partition == partition && p.Last > m.Before.Block && (p.Hash == hash || p.IsRewritten())
	})
}

// checkRange has only the last range computed again, since an earlier one may since have got others' rows.
func checkRange(ctx context.Context, w *attempt.Work, m view.Mark, now view.Tally, counts bool) error {
	p := w.Plan
	p.Range = m.Range
	inside, visible, err := publish.CountRange(ctx, w.With(p))
	switch had := m.After.Rows - m.Staged; {
	case err != nil:
		return err
	case counts && visible >= now.Rows && visible-inside < had:
		return attempt.Mend{Redo: &m.Range, Stop: true, Cause: fmt.Sprintf("Since the server restarted, %s has %d rows outside its last range, and it had %d. "+
			"Run chrefresh_backfill for the times that lack rows, and then SYSTEM START VIEW", p.Target.Name, visible-inside, had)}
	case now.Block < m.After.Block || counts && inside != m.Staged:
		return attempt.Mend{Cause: "the view's last range has other rows since the server restarted, so it is computed again", Redo: &m.Range}
	}
	return nil
}

// mendAppends goes back only if the table is exactly as it was before some append, and feeds no view that may still have it.
func mendAppends(p attempt.Plan, parts publish.Parts) error {
	marks, now := p.Storage.Marks, parts.Tally()
	i := slices.IndexFunc(marks, func(m view.Mark) bool { return m.Before == now && m.After != now })
	switch {
	case i < 0 || p.Target.Feeds:
	case i > 0 && lacksPart(parts, marks[i-1]), marks[i].Part != "" && !lacksPart(parts, marks[i]): // a later part has taken a lost one's number
	case p.Definition.Body.Incremental:
		return attempt.Mend{Cause: lacksRows + ", so its last ranges are appended again", Rewind: &marks[i].Range.From, Sound: i}
	case i == len(marks)-1:
		return attempt.Mend{Cause: lacksRows + ", so its last slot is appended again", Slot: marks[i].Slot, Sound: i}
	}
	last := marks[len(marks)-1]
	return attempt.Mend{Stop: true, Cause: fmt.Sprintf("Since the server restarted, %s lacks rows of the appends up to the slot %s UTC, after which it had %d. "+
		"Insert what is missing, or accept the gap, and then run SYSTEM START VIEW: those slots do not run again",
		p.Target.Name, last.Slot.UTC().Format(time.DateTime), last.After.Rows)}
}
