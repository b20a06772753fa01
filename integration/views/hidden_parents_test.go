package views

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// learnsNothingOfHiddenParents needs the view d.private, which has failed, and its dependent team.child.
func learnsNothingOfHiddenParents(t *testing.T, s *tb.Stack, team, guest *tb.Client) {
	t.Helper()
	var refusals []string
	for _, parent := range []string{"private", "missing"} {
		refusal := team.Fails(497, mv+"team.probe REFRESH DEPENDS ON d."+parent+" AS SELECT 1 AS x")
		refusals = append(refusals, strings.ReplaceAll(refusal, parent, ""))
		team.Fails(497, "ALTER TABLE team.v MODIFY REFRESH DEPENDS ON d."+parent)

		s.Exec("ALTER TABLE team.child MODIFY REFRESH DEPENDS ON d."+parent, "ALTER TABLE d.shown MODIFY REFRESH DEPENDS ON d."+parent)
		team.Exec("ALTER TABLE team.child MODIFY REFRESH DEPENDS ON d." + parent + " SETTINGS priority = 1") // a parent that it has may stay
		team.Is("WaitingForDependencies The view waits for d."+parent+".", tb.State("team.child", "status, reason"))
		guest.Is("WaitingForDependencies The view waits for a dependency that you may not see.", tb.State("d.shown", "status, reason"))
	}
	assert.Equal(t, refusals[0], refusals[1])
	s.Is("MissingDependencies", tb.State("team.child", "status"))

	s.Exec(mv+"d.missing REFRESH DEPENDS ON d.private AS SELECT 1 AS x", "ALTER TABLE d.private MODIFY REFRESH DEPENDS ON team.v")
	team.Exec("ALTER TABLE team.v MODIFY REFRESH DEPENDS ON team.child")
	assert.NotContains(t, team.Text(tb.State("team.v", "reason")), "d.private")
}
