package control

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/store/message"
)

// jobName admits a user to the jobs, whose statements have the service account's rights.
func (r *request) jobName(ctx context.Context, text string) (chsql.Name, error) {
	name, err := parser.ParseName(text)
	if err == nil {
		err = loop.Steps(ctx, r.Instance.Sync, r.user.identify)
	}
	if err != nil {
		return name, err
	}
	if name = name.In(r.user.database); !r.Trust.Trusts(r.user.name) {
		return name, chsql.Errorf(chsql.AccessDenied, "%s: Not enough privileges. Jobs run with the rights of chrefresh's own account, "+
			"so only the users in --trusted-users may schedule or remove them", r.user.name)
	}
	if r.user.readonly {
		return name, r.user.readonlyError()
	}
	return name, nil
}

// schedule creates or replaces a job.
func (r *request) schedule(ctx context.Context, nameText, clause, statement string) error {
	name, err := r.jobName(ctx, nameText)
	if err != nil {
		return err
	}
	d, err := r.newDraft(ctx)
	if err != nil {
		return err
	}
	defer d.discard(ctx)
	d.ID, d.Revision, d.Name = view.ID(uuid.NewString()), 1, name
	d.Body = d.newBody()
	d.Body.Definer, d.Body.Job = r.user.name, &view.Job{Database: r.user.database}
	old, replaces := r.Catalog.Named(name)
	if replaces {
		d.ID, d.Revision, d.basis = old.Definition.ID, old.Definition.Revision+1, old.Definition.Basis()
	}
	if err := d.checkJobName(ctx, old.Definition); err != nil {
		return err
	}
	if err := d.setJobClause(ctx, clause); err != nil {
		return err
	}
	if err := d.setStatement(ctx, statement); err != nil {
		return err
	}
	if err := d.ValidateRanges(); err != nil {
		return err
	}
	if err := loop.Steps(ctx, d.checkHost, d.setChecks); err != nil {
		return err
	}
	// A script that is run again must not cost a job its place in the schedule.
	same := replaces && old.Definition.ScheduleStatement() == d.ScheduleStatement()
	keepsWatermark := replaces && old.Definition.Body.Incremental && d.Body.Incremental
	return d.commit(ctx, message.Redefinition{Empty: true, Reset: !same && !keepsWatermark})
}

func (d *draft) checkJobName(ctx context.Context, old *view.Definition) error {
	if !utf8.ValidString(d.Name.String()) {
		return chsql.Errorf(chsql.BadArguments, "chrefresh needs names in valid UTF-8")
	}
	if engine, err := d.conn.DatabaseEngine(ctx, d.Name.Database); err != nil || engine == "" {
		return cmp.Or(err, chsql.NoDatabase(d.Name.Database))
	}
	table, err := d.conn.Table(ctx, d.Name)
	if old == nil && table.UUID != "" || old != nil && !old.IsJob() {
		return chsql.Errorf(chsql.TableAlreadyExists, "%s is the name of a table or a view: give the job another", d.Name)
	}
	return err
}

func (d *draft) setJobClause(ctx context.Context, text string) (err error) {
	if d.Refresh, err = parser.ParseJobClause(text); err != nil {
		return err
	}
	s := &d.Refresh.Settings
	if d.Refresh.Append || s.RangeColumn != "" || !s.Lookback.IsZero() || s.PublishIf != "" || s.KeepVersions > 0 || s.SkipIfUnchanged {
		return chsql.Errorf(chsql.BadArguments, "A job has no rows of its own, so it takes none of APPEND, range_column, lookback, "+
			"publish_if, keep_versions and skip_if_unchanged: guard it with run_if, or create a view")
	}
	d.Refresh.DependsOn, err = d.user.qualifyAll(ctx, d.Refresh.DependsOn)
	return err
}

// setStatement has the server check the statement's syntax. The tables that it
// names may not exist before its slot.
func (d *draft) setStatement(ctx context.Context, text string) error {
	statement, err := parser.JobStatement(text)
	if err != nil {
		return err
	}
	if !utf8.ValidString(statement) {
		return chsql.Errorf(chsql.BadArguments, `The job's statement is not valid UTF-8: write other bytes as \xNN in its strings`)
	}
	sample, err := view.Expand(statement, time.Now())
	if err != nil {
		return err
	}
	if err := refuseOurs(sample); err != nil {
		return err
	}
	if err := d.checkSyntax(ctx, sample); err != nil {
		return chsql.Within("the job's statement", err)
	}
	if _, d.Body.Timed, d.Body.Incremental = parser.BindTime(statement); d.Body.Inline {
		d.Body.Text = statement
		return nil
	}
	if d.Body.Text = parser.MaskSecrets(statement); d.Body.Text == statement {
		return nil
	}
	// The server masks what encrypt is given, in all its tables and logs. That is
	// the only purpose: the key protects nothing.
	const mode, key = "'aes-128-ecb'", "'0000000000000000'"
	holder, err := d.hideQuery(ctx, "statement", []chsql.Column{{Name: "statement", Type: "String"}},
		"SELECT decrypt("+mode+", encrypt("+mode+", "+chsql.Literal(statement)+", "+key+"), "+key+") AS statement")
	d.Body.Query = holder.Name.Table
	return err
}

func (d *draft) checkSyntax(ctx context.Context, statement string) error {
	switch dialect := d.conn.Dialect(); {
	case d.Body.Inline && parser.HasSecret(statement):
		return checkInline(statement)
	case !dialect.HasRowsInStatements() && parser.HasData(statement):
		return chsql.Errorf(chsql.NotImplemented, "This server takes no rows inside a statement: use INSERT … SELECT")
	case !dialect.HasExplain():
		return nil
	}
	return d.conn.Do(ctx, upstream.Request{SQL: "EXPLAIN AST " + statement, Settings: map[string]string{"log_queries": "0"}})
}

// refuseOurs refuses what only chrefresh could run, since a job's statement goes
// straight to the server.
func refuseOurs(sql string) error {
	statement, err := parser.Parse(sql, nil)
	var ours bool
	switch s := statement.(type) {
	case *parser.CreateView, *parser.Call:
		ours = true
	case *parser.System:
		ours = !s.Bare
	case *parser.Read:
		ours = slices.ContainsFunc(s.Tables(), func(n chsql.Name) bool { return n.Database == "system" && strings.HasPrefix(n.Table, "view_") })
	}
	if ours {
		return chsql.Errorf(chsql.NotImplemented, "A job's statement goes straight to ClickHouse, so it cannot use chrefresh's own "+
			"statements or tables. To refresh a view after a job, give the view DEPENDS ON")
	}
	return err
}

func (r *request) unschedule(ctx context.Context, text string) error {
	name, err := r.jobName(ctx, text)
	if err != nil {
		return err
	}
	record, ok := r.Catalog.Named(name)
	if !ok || !record.Definition.IsJob() {
		return chsql.Errorf(chsql.BadArguments, "Job %s doesn't exist", name)
	}
	_, err = r.change(ctx, message.Change{
		Verb: "DROP", Names: []chsql.Name{name}, Seen: []view.Basis{record.Definition.Basis()}, Forget: []view.ID{record.Definition.ID},
	})
	return err
}

func nameOfJob(name chsql.Name) error {
	return chsql.Errorf(chsql.TableAlreadyExists, "%s is the name of a job: remove it first with chrefresh_unschedule", name)
}
