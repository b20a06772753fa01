package definer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// No view changes what currentUser() gives, nor as whom a cluster with a secret runs its part
// of a query, nor its definer's default database. So all that a query reaches is searched for these.

// lookUpsAtOnce bounds the length of one query on system.tables.
const lookUpsAtOnce = 100

// way is how a table is reached.
type way struct {
	// asAnother says that the policies of some other user apply there.
	asAnother bool
	// secret is a cluster that has one, so that the service account reads the table.
	secret string
}

type step struct {
	parser.Reach
	way
}

type search struct {
	query   *Query
	pending []step
	seen    map[step]bool
	// callers has who calls each function, where the server may not have expanded a user's.
	callers  map[string]string
	unopened []string
	shards   map[string]*shards
	// local are the tables that were reached on this server.
	local []found
	// parallel says that some setting turns parallel replicas on. replicas are all clusters that one names for them.
	parallel bool
	replicas []string
}

type found struct {
	table
	step step
}

func (q *Query) checkReach(ctx context.Context) error {
	s := &search{query: q, seen: map[step]bool{}, callers: map[string]string{}, shards: map[string]*shards{}}
	err := s.scanFixed("the query", "SELECT ("+parser.FixUser(q.text.Shown, "")+"\n)", way{})
	if q.text.Holder != "" { // what is masked may read tables too
		s.noteCalls("the query", q.SQL)
		err = cmp.Or(err, s.scanFixed("the query", "SELECT ("+q.SQL+"\n)", way{}))
	}
	err = cmp.Or(err, s.scanSettings(maps.All(q.Settings), way{}), s.scanFilter(parser.FixUser(q.Settings["additional_result_filter"], ""), way{}))
	for err == nil && len(s.pending)+len(s.unopened) > 0 {
		steps := s.pending[:min(len(s.pending), lookUpsAtOnce)]
		if s.pending = s.pending[len(steps):]; len(steps) > 0 {
			err = s.visit(ctx, steps)
		} else {
			err = s.openFunctions(ctx)
		}
	}
	if err != nil {
		return err
	}
	return s.checkJoined(ctx)
}

func (s *search) refuse(cause string) error {
	return chsql.Errorf(chsql.AccessDenied, "The refresh could get other rows than its definer %s would: %s",
		chsql.ShortIdentifier(s.query.login.work.Plan.Definition.Body.Definer), cause)
}

func (s *search) refuseStray(place string) error {
	return s.refuse(place + " goes by the current database, which in a refresh is the definer's default one. Name the database there")
}

// scan looks at SQL that the server evaluates for the query.
func (s *search) scan(place, sql string, w way) error {
	if l := s.query.login; l.strays && parser.FixDatabase(sql, l.database()) != sql {
		return s.refuseStray(place)
	}
	if !s.query.login.isUs() && parser.HidesExpression(sql) {
		return s.refuse("the server hides the arguments of an encryption function in " + place + ", so they cannot be checked. Call it in the query itself")
	}
	return s.scanFixed(place, sql, w)
}

// scanFixed is scan for SQL into which the database is put.
func (s *search) scanFixed(place, sql string, w way) error {
	if !s.query.login.isUs() && parser.CallsUser(sql) {
		return s.refuse(place + " uses currentUser(), which in a refresh is the account of chrefresh. Name the user or a role there instead")
	}
	return cmp.Or(s.scanSettings(parser.EverySetting(sql), w), s.follow(place, sql, s.query.login.database(), w))
}

func (s *search) follow(place, sql, database string, w way) error {
	reaches, ok := parser.Reaches(sql)
	if !ok {
		return s.refuse(place + " reads too many tables to check")
	}
	for _, r := range reaches {
		if r.Name.Database == "" && !r.IsDatabasePattern {
			if typedIn := s.query.text.Database; typedIn != "" {
				other := r
				other.Name.Database = typedIn
				s.add(step{other, w})
			}
			r.Name.Database = database
		}
		s.add(step{r, w})
	}
	return nil
}

func (s *search) add(next step) {
	if !s.seen[next] {
		s.seen[next], s.pending = true, append(s.pending, next)
	}
}

func (s *search) noteCalls(place, sql string) {
	for _, name := range parser.Functions(sql) {
		if s.callers[name] == "" {
			s.callers[name], s.unopened = place, append(s.unopened, name)
		}
	}
}

func (s *search) openFunctions(ctx context.Context) error {
	defined, err := upstream.Rows[struct{ Name, Create string }](ctx, s.query.login.work.Conn,
		upstream.Quiet("SELECT name, create_query FROM system.functions WHERE origin = 'SQLUserDefined'"+upstream.Among("name", s.unopened)))
	s.unopened = nil
	for _, f := range defined {
		s.noteCalls(s.callers[f.Name], f.Create)
		err = cmp.Or(err, s.scan(s.callers[f.Name], f.Create, way{}))
	}
	return err
}

// table is one that a step has found.
type table struct {
	Step                         int
	Name                         chsql.Name
	UUID, Engine, Create, Select string
}

func (s *search) visit(ctx context.Context, steps []step) error {
	var lookUps []string
	for i := range steps {
		if err := s.enterCluster(ctx, &steps[i]); err != nil {
			return err
		}
		lookUps = append(lookUps, lookUp(i, steps[i].Reach))
	}
	tables, err := upstream.Rows[table](ctx, s.query.login.work.Conn, upstream.Quiet(strings.Join(lookUps, " UNION ALL ")))
	if err != nil {
		return err
	}
	for i, st := range steps { // its policies count even if only the shards have it
		if st.Remote && st.Name.Table != "" && !slices.ContainsFunc(tables, func(t table) bool { return t.Step == i }) {
			tables = append(tables, table{Step: i, Name: st.Name})
		}
	}
	var databases []string
	for _, t := range tables {
		databases = append(databases, t.Name.Database)
	}
	policies, err := s.query.login.work.RowPolicies(ctx, databases...)
	for _, t := range tables {
		if !steps[t.Step].Remote {
			s.local = append(s.local, found{t, steps[t.Step]})
		}
		if err == nil {
			err = cmp.Or(s.checkPolicies(t.Name, steps[t.Step], policies), s.open(t, steps[t.Step].way))
		}
		if st := steps[t.Step]; err == nil && st.IsCluster && st.secret != "" {
			err = s.checkGrants(ctx, t, st.secret)
		}
	}
	return err
}

func lookUp(number int, r parser.Reach) string {
	is := func(column, value string, isPattern bool) string {
		if isPattern {
			return "match(" + column + ", " + chsql.Literal(value) + ")"
		}
		return column + " = " + chsql.Literal(value)
	}
	return fmt.Sprintf("SELECT toInt32(%d), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE %s AND %s",
		number, is("database", r.Name.Database, r.IsDatabasePattern), is("name", r.Name.Table, r.IsTablePattern))
}

// open goes on to what reading a table evaluates.
func (s *search) open(t table, w way) error {
	place := t.Name.String()
	switch t.Engine {
	case "View":
		w.asAnother = w.asAnother || parser.RunsAsAnother(t.Create)
		return s.scan("the view "+place, t.Select, w)
	case "MaterializedView":
		m, err := parser.ParseMaterializedView(t.Create)
		w.asAnother = w.asAnother || parser.RunsAsAnother(t.Create)
		s.add(step{parser.Reach{Name: cmp.Or(m.To, upstream.InnerTable(t.Name, t.UUID))}, w})
		return err
	case "", "Dictionary": // which reads as an account of its own
		return nil
	}
	parsed, unreadable := parser.ParseTable(t.Create)
	if unreadable != nil { // it stands for a table function
		return s.follow(place, t.Create, t.Name.Database, w)
	}
	for _, e := range parsed.Elements {
		if alias := e.Definition().Alias; alias != "" {
			if err := s.scan("the column "+chsql.ShortIdentifier(e.Column)+" of "+place, "SELECT "+alias, w); err != nil {
				return err
			}
		}
	}
	return s.follow(place, chsql.Identifier(parsed.Engine)+"("+strings.Join(parsed.EngineArgs, ", ")+")", t.Name.Database, w)
}
