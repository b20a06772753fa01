package definer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/refresh/attempt"
)

// shards is what the servers of a cluster say of themselves.
type shards struct {
	// hasSecret says that they run their part of our queries as the service account.
	hasSecret bool
	policies  []upstream.RowPolicy
	// grantAlike says that they were found to grant the definer what this server does.
	grantAlike bool
}

func runsAsUs(cluster string) string {
	return "the cluster " + chsql.ShortIdentifier(cluster) + " runs its part of the query as the account of chrefresh. " +
		"Read through a cluster that has an account of its own in place of a secret, or make the account of chrefresh the definer"
}

// enterCluster notes in a step whose rights count behind it.
func (s *search) enterCluster(ctx context.Context, st *step) (err error) {
	if st.asAnother = st.asAnother || st.Remote; !st.IsCluster || s.query.login.isUs() {
		return nil
	}
	if st.Cluster == "" {
		return s.refuse("it computes the name of a cluster, which therefore cannot be checked for a secret")
	}
	if s.shards[st.Cluster] == nil {
		if s.shards[st.Cluster], err = s.askShards(ctx, st.Cluster); err != nil {
			return chsql.Within("chrefresh's question as whom the cluster "+chsql.ShortIdentifier(st.Cluster)+" runs queries", err)
		}
	}
	if s.shards[st.Cluster].hasSecret {
		if st.secret = st.Cluster; st.Name.Table == "" {
			return s.refuse(runsAsUs(st.Cluster))
		}
	}
	return nil
}

// askShards goes by the account that they use, since no system table shows a secret.
func (s *search) askShards(ctx context.Context, cluster string) (*shards, error) {
	w := s.query.login.work
	users, err := onShards[string](ctx, w, cluster, "(user String)", "SELECT user FROM system.processes WHERE initial_query_id = initialQueryID() AND NOT is_initial_query")
	if chsql.HasCode(err, chsql.ClusterDoesNotExist) { // a named collection, or the query fails by itself
		return &shards{}, nil
	}
	// A refusal begins with the name of whom it refuses.
	isUs := slices.Contains(users, w.Conn.User()) || chsql.HasCode(err, chsql.AccessDenied) && strings.Contains(err.Error(), " "+w.Conn.User()+": Not enough privileges")
	if err != nil && (isUs || !chsql.HasCode(err, chsql.AccessDenied)) {
		return nil, err
	}
	policies, err := onShards[upstream.RowPolicy](ctx, w, cluster, upstream.RowPolicyColumns, upstream.SelectRowPolicies)
	if !isUs && chsql.HasCode(err, chsql.AccessDenied) { // this server's policies have to stand for theirs
		err = nil
	}
	return &shards{hasSecret: isUs, policies: policies}, err
}

// onShards asks every server that is up. The view spares the service account a grant to reach any address.
func onShards[T any](ctx context.Context, w *attempt.Work, cluster, columns, query string) ([]T, error) {
	name, r := w.Scratch("shards"), w.Request("", map[string]string{"prefer_localhost_replica": "0", "skip_unavailable_shards": "1"})
	r.SQL, r.Needs = "SELECT * FROM clusterAllReplicas("+chsql.Literal(cluster)+", view("+query+"))", append(r.Needs, "prefer_localhost_replica")
	if !w.Conn.Has(upstream.CheckGrant) { // 24.8 cannot run that inside a view
		rows, err := attempt.Rows[T](ctx, w, r)
		if chsql.HasCode(err, chsql.AccessDenied) && !strings.Contains(err.Error(), "Received from") {
			err = chsql.Errorf(chsql.QueryIsProhibited, "%s", chsql.AsError(err).Message)
		}
		return rows, err
	}
	err := w.Conn.Exec(ctx, fmt.Sprintf("CREATE VIEW %s %s SQL SECURITY NONE AS SELECT * FROM (%s) WHERE %s",
		name.SQL(), columns, r.SQL, chsql.Guard("initialQueryID() = "+chsql.Literal(r.ID)+" AND currentUser() = "+chsql.Literal(w.Conn.User()))))
	if chsql.HasCode(err, chsql.AccessDenied) { // which is not the shards'
		return nil, chsql.Errorf(chsql.QueryIsProhibited, "%s", chsql.AsError(err).Message)
	} else if err != nil {
		return nil, err
	}
	r.SQL = "SELECT * FROM " + name.SQL()
	return attempt.Rows[T](ctx, w, r)
}

// checkJoined is for the tables beside a cluster with a secret. Its shards read their own for a JOIN or an IN.
func (s *search) checkJoined(ctx context.Context) error {
	for _, cluster := range slices.Sorted(maps.Keys(s.shards)) {
		for _, t := range s.local {
			if !s.shards[cluster].hasSecret || t.Engine == "Distributed" {
				continue
			}
			policies, err := s.query.login.work.RowPolicies(ctx, t.Name.Database)
			if err == nil {
				err = s.checkPolicies(t.Name, step{way: way{asAnother: true, secret: cluster}}, policies)
			}
			// An ordinary view lends no rights, and behind another the definer needs none.
			if err == nil && !t.step.asAnother && (t.Engine != "View" || parser.RunsAsAnother(t.Create)) {
				err = s.checkGrants(ctx, t.table, cluster)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// compareGrants finds out whether the shards grant the definer what this server does.
func (s *search) compareGrants(ctx context.Context, cluster string) error {
	l := s.query.login
	ours := "ifNull(user_name, role_name) IN (" + chsql.List(l.names(), chsql.Literal) + ")"
	grants := "SELECT sum(n) AS digest FROM (SELECT cityHash64(toString((user_name, role_name, database, table, column, is_partial_revoke))) AS n FROM system.grants " +
		"WHERE toString(access_type) IN ('SELECT', 'ALL') AND " + ours + " UNION ALL " +
		"SELECT cityHash64(toString((user_name, role_name, granted_role_name, granted_role_is_default))) FROM system.role_grants WHERE " + ours + ")"
	here, err := upstream.One[uint64](ctx, l.work.Conn, upstream.Quiet(grants))
	if err != nil {
		return err
	}
	there, err := onShards[uint64](ctx, l.work, cluster, "(digest UInt64)", grants)
	s.shards[cluster].grantAlike = err == nil && !slices.ContainsFunc(there, func(digest uint64) bool { return digest != here })
	return err
}

// checkGrants lets the service account read a table on the shards for a definer who may
// read it here, if the shards grant the definer what this server does.
func (s *search) checkGrants(ctx context.Context, t table, cluster string) error {
	q, w := s.query, s.query.login.work
	if w.Trusted() {
		return nil
	}
	if !s.shards[cluster].grantAlike {
		if err := s.compareGrants(ctx, cluster); err != nil {
			return err
		}
	}
	refusal := s.refuse("the definer may lack the right to read " + t.Name.String() + " on the shards, and " + runsAsUs(cluster))
	if t.Engine == "" || !s.shards[cluster].grantAlike {
		return refusal
	}
	r := w.Request("", nil)
	source, err := q.Number(ctx, r.ID, "(SELECT count() FROM (SELECT * FROM "+t.Name.SQL()+" LIMIT 0) WHERE NOT ignore(*))")
	if err != nil {
		return err
	}
	r.SQL = "SELECT n FROM " + source
	if _, err = attempt.One[int64](ctx, w, q.Request(r)); chsql.HasCode(err, chsql.AccessDenied) {
		return refusal
	}
	return err
}
