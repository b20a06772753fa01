package ddl

import (
	"cmp"
	"context"
	"time"
	"unicode/utf8"

	"github.com/chrefresh/chrefresh/proxy/control/systables"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store/message"
)

// NeedTrust admits a user to the jobs, whose statements have the service account's rights.
func NeedTrust(ctx context.Context, r *request.Request) error {
	switch err := r.User.Identify(ctx); {
	case err != nil:
		return err
	case !r.Trust.Trusts(r.User.Name):
		return chsql.Errorf(chsql.AccessDenied, "%s: Not enough privileges. Jobs run with the rights of chrefresh's own account, "+
			"so only the users in --trusted-users may schedule or remove them", r.User.Name)
	case r.User.Readonly:
		return r.User.ReadonlyError()
	}
	return nil
}

func jobName(ctx context.Context, r *request.Request, text string) (chsql.Name, error) {
	name, err := parser.ParseName(text)
	if err == nil {
		err = r.Leader.Sync(ctx)
	}
	if err == nil {
		err = NeedTrust(ctx, r)
	}
	return name.In(r.User.Database), err
}

// Job is the arguments of chrefresh_schedule.
type Job struct{ Name, Clause, Statement string }

// Schedule creates or replaces a job.
func Schedule(ctx context.Context, r *request.Request, job Job, o Options) error {
	d, how, err := draftJob(ctx, r, job, o)
	if d != nil {
		defer d.discard(ctx)
	}
	if err != nil {
		return err
	}
	if f := o.Restored; f != nil {
		if how.Stopped = f.Stopped; !f.Saved.Watermark.IsZero() {
			how.Resume = &message.Resume{View: d.def.ID, Watermark: f.Saved.Watermark}
		}
	}
	return d.commit(ctx, how)
}

func draftJob(ctx context.Context, r *request.Request, job Job, o Options) (d *draft, how message.Redefinition, err error) {
	name, err := jobName(ctx, r, job.Name)
	if err != nil {
		return nil, how, err
	}
	if d, err = newDraft(ctx, r); err != nil {
		return nil, how, err
	}
	d.def.ID, d.def.Revision, d.def.Name, d.assumed = view.ID(uuid.NewString()), 1, name, o.Assumed
	d.def.Body = d.newBody()
	d.def.Body.Definer, d.def.Body.Job = r.User.Name, &view.Job{Database: r.User.Database}
	if o.Restored != nil {
		d.def.Body.Job.Database, d.fallback = o.Restored.Definition.Body.Job.Database, []chsql.Column{}
	}
	old, replaces := r.Catalog.Named(name)
	if replaces {
		d.def.ID, d.def.Revision, d.basis = old.Definition.ID, old.Definition.Revision+1, old.Definition.Basis()
	}
	err = loop.Steps(ctx,
		func(ctx context.Context) error { return d.checkJobName(ctx, old.Definition) },
		func(ctx context.Context) error { return d.setJobClause(ctx, job.Clause) },
		func(ctx context.Context) error { return d.setStatement(ctx, job.Statement) },
		func(context.Context) error { return d.def.ValidateRanges() },
		d.checkHost, d.checkParents,
		func(ctx context.Context) error { return d.setChecks(ctx, nil) })
	if err != nil {
		return d, how, err
	}
	// A script that is run again must not cost a job its place in the schedule.
	same := replaces && old.Definition.ScheduleStatement() == d.def.ScheduleStatement()
	keepsWatermark := replaces && old.Definition.Body.Incremental && d.def.Body.Incremental
	return d, message.Redefinition{Empty: true, Reset: !same && !keepsWatermark}, nil
}

func (d *draft) checkJobName(ctx context.Context, old *view.Definition) error {
	if !utf8.ValidString(d.def.Name.String()) {
		return chsql.Errorf(chsql.BadArguments, "chrefresh needs names in valid UTF-8")
	}
	if engine, err := d.r.Conn.DatabaseEngine(ctx, d.def.Name.Database); err != nil || engine == "" {
		return cmp.Or(err, chsql.NoDatabase(d.def.Name.Database))
	}
	table, err := d.r.Conn.Table(ctx, d.def.Name)
	if old == nil && table.UUID != "" || old != nil && !old.IsJob() {
		return chsql.Errorf(chsql.TableAlreadyExists, "%s is the name of a table or a view: give the job another", d.def.Name)
	}
	return err
}

func (d *draft) setJobClause(ctx context.Context, text string) (err error) {
	if d.def.Refresh, err = parser.ParseJobClause(text); err != nil {
		return err
	}
	s := &d.def.Refresh.Settings
	if d.def.Refresh.Append || s.RangeColumn != "" || !s.Lookback.IsZero() || s.PublishIf != "" || s.KeepVersions > 0 || s.SkipIfUnchanged || s.RefreshMode != "" ||
		len(s.UniqueKey)+len(s.IndexTemplates) > 0 || s.DeleteIf != "" || s.HasLag() {
		return chsql.Errorf(chsql.BadArguments, "A job has no rows of its own, so it takes none of APPEND, range_column, unique_key, delete_if, lookback, target_lag, index_templates, "+
			"publish_if, keep_versions, refresh_mode and skip_if_unchanged: guard it with run_if, or create a view")
	}
	d.def.Refresh.DependsOn, err = d.r.User.QualifyAll(ctx, d.def.Refresh.DependsOn)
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
	slot := time.Now()
	sample, err := view.Expand(statement, slot)
	if err != nil {
		return err
	}
	if err := cmp.Or(refuseOurs(sample), systables.RefuseFixed(ctx, d.r, sample)); err != nil {
		return err
	}
	d.def.Body.Timed, d.def.Body.Incremental = parser.UsesTime(statement)
	if d.def.Body.Text, err = d.shownStatement(ctx, statement, slot); err != nil || d.def.Body.Text == statement {
		return chsql.Within("the job's statement", err)
	}
	d.def.Body.Query, err = d.hold(ctx, statement, d.def.Body.Text)
	return err
}

// shownStatement checks the syntax, and gives the statement without its secrets.
func (d *draft) shownStatement(ctx context.Context, statement string, slot time.Time) (string, error) {
	switch dialect := d.r.Conn.Dialect(); {
	case d.def.Body.Inline && parser.HasSecret(statement):
		return "", checkInline(statement)
	case !dialect.HasRowsInStatements() && parser.HasData(statement):
		return "", chsql.Errorf(chsql.NotImplemented, "This server takes no rows inside a statement: use INSERT … SELECT")
	case !dialect.HasExplain():
		return statement, nil
	}
	ask := func(text string) (string, error) {
		sample, err := view.Expand(text, slot)
		if err != nil {
			return "", err
		}
		return d.r.Conn.Masked(ctx, sample)
	}
	// The server masks only what it can parse, and not all of that. Neither a typo nor
	// a gap in its knowledge may leave a password in its log or in its error.
	sent := parser.MaskMissed(statement)
	if _, err := ask(parser.MaskArguments(sent)); chsql.HasCode(err, chsql.SyntaxError) {
		return "", err
	}
	shown, err := ask(sent)
	if chsql.IsException(err) {
		return "", chsql.Errorf(chsql.AsError(err).Code, "%s", parser.MaskMessage(chsql.AsError(err).Message, parser.Unshown(sent, "")...))
	}
	masked := parser.MaskUnshown(sent, slot, shown)
	switch {
	case err != nil || !d.def.Body.Inline:
		return masked, err
	case masked != sent && shown != "":
		return "", chsql.Errorf(chsql.NotImplemented, "This server has no definers, so chrefresh keeps no statement with a password: use a named collection")
	}
	return statement, nil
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
	}
	if ours {
		return chsql.Errorf(chsql.NotImplemented, "A job's statement goes straight to ClickHouse, so it cannot use chrefresh's own "+
			"statements. To refresh a view after a job, give the view DEPENDS ON")
	}
	return err
}

// Unschedule removes a job.
func Unschedule(ctx context.Context, r *request.Request, text string) error {
	name, err := jobName(ctx, r, text)
	if err != nil {
		return err
	}
	record, ok := r.Catalog.Named(name)
	if !ok || !record.Definition.IsJob() {
		return chsql.Errorf(chsql.BadArguments, "Job %s doesn't exist", name)
	}
	_, err = r.Change(ctx, message.Change{
		Verb: "DROP", Names: []chsql.Name{name}, Seen: []view.Basis{record.Definition.Basis()}, Forget: []view.ID{record.Definition.ID},
	})
	return err
}

func nameOfJob(name chsql.Name) error {
	return chsql.Errorf(chsql.TableAlreadyExists, "%s is the name of a job: remove it first with chrefresh_unschedule", name)
}
