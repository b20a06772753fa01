package trust

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// Condition refuses a publish_if that we must not evaluate. Its subqueries do not
// count, since they run as the definer.
func (p *Policy) Condition(ctx context.Context, conn *upstream.Conn, definer, condition string) error {
	bare, err := parser.SplitSubqueries(condition, func(string) string { return "1" })
	if err != nil || p.Trusts(definer) {
		return err
	}
	if err := parser.CheckExpression(bare); err != nil {
		return err
	}
	return p.Functions(ctx, conn, definer, bare)
}
