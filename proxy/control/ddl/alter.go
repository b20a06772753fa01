package ddl

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/store/message"
)

// alteration is an ALTER TABLE of a view on its way.
type alteration struct {
	draft     *draft
	r         *request.Request // the draft's
	def       *view.Definition // likewise
	statement *parser.Alter
	record    view.Record
	// actions are for the table at the view's name, on the user's session.
	actions []string
	table   parser.Table // that one, if it has the view's rows
}

// Alter changes a view of ours, and forwards any other ALTER.
func Alter(ctx context.Context, r *request.Request, s *parser.Alter) (session.Reply, error) {
	record, ours, err := r.FindStanding(ctx, s.Name)
	if err == nil && !ours && s.Refresh != nil {
		err = explainMissing(ctx, r, s.Name)
	}
	if err != nil || !ours {
		return session.Reply{Forward: true}, err
	}
	if record.Definition.IsJob() {
		return session.Reply{}, chsql.Errorf(chsql.NotImplemented, "%s is a job: change it with chrefresh_schedule", record.Definition.Name)
	}
	// An ALTER goes to the view's cluster, whether it says so or not.
	if err = s.Err; err == nil {
		err = checkCluster(ctx, r, record.Definition, cmp.Or(s.Cluster, record.Definition.Cluster))
	}
	if err != nil {
		return session.Reply{}, err
	}
	if s = new(*s); s.Refresh != nil || len(s.Settings) > 0 {
		var clause view.Clause
		if clause, err = s.Clause(record.Definition.Refresh); err != nil {
			return session.Reply{}, err
		}
		s.Refresh = &clause
	}
	d, err := newDraft(ctx, r)
	if err != nil {
		return session.Reply{}, err
	}
	defer d.discard(ctx)
	old := record.Definition
	d.def, d.basis = *old, old.Basis()
	d.def.Body, d.def.Revision = new(*old.Body), old.Revision+1
	a := &alteration{draft: d, r: r, def: &d.def, statement: s, record: record}
	if err := loop.Steps(ctx, a.admit, a.modifyDefinition, a.modifyTable); err != nil {
		if now, _ := r.Catalog.Named(old.Name); now.Definition.Basis() != d.basis {
			err = message.Conflict{} // what was missed may have gone with that revision
		}
		return session.Reply{}, err
	}
	how := message.Redefinition{Outdate: outdates(old, a.def), Pending: record.PendingTemplate()}
	if owed := record.State.Rebuild; owed != nil && owed.Of == a.def.Recipe() && old.Recipe() != owed.Of && how.Pending == "" {
		how.Reverts = true
	} else if old.HoldsHistory() && !a.def.HoldsHistory() {
		how.Rebuild = &view.Scope{Whole: true, Of: old.Recipe(), Column: old.Refresh.Settings.RangeColumn}
	}
	return session.Reply{}, d.commit(ctx, how, append(d.dropIndexes(a.table, a.actions), d.alterTable(a.actions)...)...)
}

// explainMissing says why chrefresh can know of no view, unless the name is one
// of the built-in's.
func explainMissing(ctx context.Context, r *request.Request, name chsql.Name) error {
	name, err := r.User.Qualify(ctx, name)
	if err != nil {
		return err
	}
	if builtIn, err := r.Conn.IsBuiltIn(ctx, name); err != nil || builtIn {
		return err
	}
	return r.Leader.Sync(ctx)
}

// Reshape leaves the statement to the server, unless its effect would be lost.
func Reshape(ctx context.Context, r *request.Request, s *parser.Reshape) error {
	record, ours, err := r.Find(ctx, s.Name)
	if err != nil {
		return err
	} else if !ours || record.PendingTemplate() == "" {
		return makeWay(ctx, r, s)
	}
	if _, ours, err = r.FindStanding(ctx, s.Name); err != nil || !ours {
		return err
	}
	if visible, err := r.User.Has(ctx, access.OnTable(access.ShowTables, record.Definition.Name)); !visible {
		return err
	}
	return awaitsNewTable(record.Definition.Name)
}

func awaitsNewTable(name chsql.Name) error {
	return chsql.Errorf(chsql.NotImplemented, "%s gets a new table at its next successful refresh, and this change would be lost with the old one: "+
		"run SYSTEM REFRESH VIEW and SYSTEM WAIT VIEW first, or use CREATE OR REPLACE", name)
}

func (a *alteration) admit(ctx context.Context) error {
	s := a.statement
	for privilege, asked := range map[access.Privileges]bool{
		access.ModifyRefresh: s.Refresh != nil, access.ModifyQuery: s.Query != nil, access.ModifySecurity: s.Security != nil, access.ModifyComment: s.Comment != nil,
	} {
		if !asked {
			continue
		}
		if err := a.r.User.Need(ctx, access.OnTable(privilege, a.def.Name)); err != nil {
			return err
		}
	}
	switch {
	case len(s.Others) > 0 && (s.Refresh != nil && len(s.Settings) == 0 || s.Query != nil):
		return chsql.Errorf(chsql.NotImplemented, "Changes to a view's table do not go together with MODIFY QUERY or MODIFY REFRESH: send them first")
	case s.Reshapes && a.record.PendingTemplate() != "":
		return awaitsNewTable(a.def.Name)
	case s.Refresh != nil && s.Refresh.Append != a.def.Refresh.Append:
		return chsql.Errorf(chsql.NotImplemented, "Adding or removing APPEND is not supported: use CREATE OR REPLACE")
	}
	return nil
}

func (a *alteration) modifyDefinition(ctx context.Context) (err error) {
	s := a.statement
	a.actions = slices.Clone(s.Others)
	if s.Comment != nil {
		a.def.Body.Comment = *s.Comment
		if !a.def.Body.Inline {
			a.actions = append(a.actions, "MODIFY COMMENT "+chsql.Literal(*s.Comment))
		}
	}
	if s.Refresh != nil {
		a.def.Refresh = *s.Refresh
		if a.def.Refresh.DependsOn, err = a.r.User.QualifyAll(ctx, s.Refresh.DependsOn); err != nil {
			return err
		}
	}
	if is, was := a.def.Refresh.Settings, a.record.Definition.Refresh.Settings; !slices.Equal(is.UniqueKey, was.UniqueKey) || is.DeleteIf != was.DeleteIf {
		if err := a.r.User.NeedToWrite(ctx, a.def); err != nil { // they say which rows go
			return err
		}
	}
	if s.Security != nil {
		if err := a.draft.setDefiner(ctx, *s.Security); err != nil {
			return err
		}
		if !a.def.To.IsZero() && !a.def.Body.Inline {
			a.actions = append(a.actions, "MODIFY "+a.def.Body.Security())
		}
	}
	if s.Query == nil && s.Security == nil {
		return nil
	}
	// Whoever says what runs decides what is written, and with whose rights.
	if err := a.r.User.NeedToActAs(ctx, a.def.Body.Definer, a.def.Name); err != nil {
		return err
	}
	if err := a.r.User.NeedToWrite(ctx, a.def); err != nil {
		return err
	}
	if s.Query != nil {
		if err := a.draft.setQuery(ctx, *s.Query); err != nil {
			return err
		}
	}
	return loop.Steps(ctx, a.draft.checkDefiner, a.draft.checkConstraints)
}

// modifyTable fits the table to the query, and checks the settings against both.
func (a *alteration) modifyTable(ctx context.Context) error {
	s := a.statement
	if s.Query == nil && s.Refresh == nil && s.Security == nil {
		return nil
	}
	model, err := a.r.Model(ctx, a.record)
	if err != nil {
		return err
	}
	if model.UUID == "" {
		// A schedule does not depend on the TO table, which may be between two names.
		if set := a.def.Refresh.Settings; !a.def.To.IsZero() && s.Query == nil && s.Security == nil && set.RangeColumn+set.PublishIf == "" && len(set.UniqueKey)+len(set.IndexTemplates) == 0 {
			if err := a.draft.checkSettings(ctx, parser.Table{}); err != nil {
				return err
			}
			return a.draft.setChecks(ctx, a.record.Definition)
		}
		return chsql.Errorf(chsql.UnknownTable, "The view's table %s is gone, or another table has taken its name: use CREATE OR REPLACE", a.def.Target())
	}
	ofQuery := maps.Clone(a.draft.types)
	if _, err := a.draft.learnTypes(ctx, model.Name); err != nil {
		return err
	}
	if model, err = a.draft.holder(ctx, model); err != nil {
		return err
	}
	table, unreadable := parser.ParseTable(model.Create)
	if a.def.To.IsZero() && a.record.PendingTemplate() == "" {
		a.table = table
	}
	if table = table.Declared(); a.def.Overwrites() || a.def.To.IsZero() {
		if err := cmp.Or(unreadable, a.r.Trust.Standing(ctx, a.r.Conn, a.def, table)); err != nil {
			return err
		}
	}
	replicated, err := a.isReplicated(ctx)
	if err != nil {
		return err
	}
	reshapes := !replicated && (a.def.Mode() == view.ReplacesAll || a.record.PendingTemplate() != "")
	switch {
	case s.Query == nil:
	case !a.def.To.IsZero():
		if _, err = a.draft.widen(ctx, a.draft.types, a.record.Definition); err != nil || slices.Equal(a.def.Body.Columns, a.record.Definition.Body.Columns) {
			break
		}
		if a.def.Body.Inline {
			return dropFirst(a.def.Name, "this server cannot change the columns of a view with TO")
		}
		a.actions = append(a.actions, "MODIFY QUERY "+chsql.NoRows(a.draft.forwardedColumns(a.def.Body.Columns)))
	case reshapes:
		err = a.reshapeLater(ctx, table)
		if a.def.Body.Inferred {
			maps.Copy(a.draft.types, ofQuery)
		}
	default: // old rows or the table itself stay, so columns can only be added or widened
		var actions []string
		actions, err = a.draft.fitColumns(ctx, table, a.record.Definition)
		a.actions = append(a.actions, actions...)
	}
	if err = cmp.Or(err, a.draft.checkVersions()); err != nil {
		return err
	}
	if err := a.draft.checkSettings(ctx, table); err != nil || s.Refresh == nil {
		return err
	}
	return a.draft.setChecks(ctx, a.record.Definition)
}

func (a *alteration) isReplicated(ctx context.Context) (bool, error) {
	target, err := a.r.Conn.Table(ctx, a.def.Target())
	return parser.Table{Engine: target.Engine}.IsReplicated(), err
}

func (a *alteration) reshapeLater(ctx context.Context, table parser.Table) error {
	next := table
	if a.def.Refresh.Append || !a.def.Body.Inferred { // whose columns stay
		wider, err := a.draft.widen(ctx, a.draft.types, a.record.Definition)
		if err != nil {
			return err
		}
		next.Elements = a.draft.extended(table.Retyped(wider).Elements)
	} else {
		next.Elements = a.draft.reshape(table.Elements, a.record.Definition.Body.Columns, a.draft.types)
	}
	if slices.Equal(next.Elements, table.Elements) {
		return nil
	}
	return a.draft.setTemplate(ctx, next, a.r.Conn.Server().CopySettings())
}

// outdates reports whether a running attempt would publish what is no longer asked for.
func outdates(old, d *view.Definition) bool {
	result := func(s view.Settings) [7]any {
		return [7]any{s.RangeColumn, s.Align, s.Timezone, s.PublishIf, s.CompleteUntil, chsql.List(s.UniqueKey, chsql.Identifier), s.DeleteIf}
	}
	return d.Body.Query != old.Body.Query || d.Recipe() != old.Recipe() || d.Body.Definer != old.Body.Definer || !slices.Equal(d.Body.Columns, old.Body.Columns) ||
		d.Body.Template != old.Body.Template || result(d.Refresh.Settings) != result(old.Refresh.Settings)
}
