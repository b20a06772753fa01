package definer

import (
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

func (l *Login) names() []string {
	return append([]string{l.work.Plan.Definition.Body.Definer}, l.roles...)
}

// checkPolicies scans the filters that may apply to a table.
func (s *search) checkPolicies(name chsql.Name, st step, all []upstream.RowPolicy) error {
	for _, cluster := range []string{st.Cluster, st.secret} {
		if there := s.shards[cluster]; there != nil {
			all = slices.Concat(all, there.policies)
		}
	}
	policies := slices.DeleteFunc(slices.Clone(all), func(p upstream.RowPolicy) bool {
		return !p.Covers(name) || !st.asAnother && !p.HoldsFor(s.query.login.names()...)
	})
	permitsAll := !st.asAnother && slices.ContainsFunc(policies, func(p upstream.RowPolicy) bool { return !p.Restrictive && p.Filter == "1" })
	for _, p := range policies {
		if st.secret != "" {
			return s.refuse(name.String() + " has a row policy, and " + runsAsUs(st.secret))
		}
		if permitsAll && !p.Restrictive {
			continue
		}
		place := "the row policy " + chsql.ShortIdentifier(p.Name) + " of " + name.String()
		s.noteCalls(place, p.Filter)
		if err := s.scan(place, "SELECT "+p.Filter, st.way); err != nil {
			return err
		}
	}
	return nil
}
