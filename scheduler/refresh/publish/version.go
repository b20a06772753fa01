package publish

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// newVersion makes an empty table like the target, for the result that the attempt replaces.
func newVersion(ctx context.Context, w *attempt.Work) (*view.Version, error) {
	kept := w.Scratch("version")
	uuid, err := likeTarget(ctx, w, kept)
	if err != nil {
		return nil, err
	}
	return w.Plan.Version(kept, uuid), w.Close(ctx, kept)
}

// keepVersion keeps the target as it is, if the view's settings ask for that.
func keepVersion(ctx context.Context, w *attempt.Work) (version *view.Version, err error) {
	if !w.Plan.KeepsVersion() {
		return nil, nil //nolint:nilnil // none is asked for
	}
	if err := catchUp(ctx, w); err != nil {
		return nil, err
	}
	if version, err = newVersion(ctx, w); err != nil {
		return nil, err
	}
	return version, linkTarget(ctx, w, w.Own(version.Table))
}
