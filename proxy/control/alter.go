package control

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/store/message"
)

// alteration is an ALTER TABLE of a view on its way.
type alteration struct {
	*draft
	statement *parser.Alter
	record    view.Record
	// actions are for the table at the view's name, on the user's session.
	actions []string
}

func (r *request) alter(ctx context.Context, s *parser.Alter) (session.Reply, error) {
	record, ours, err := r.findStanding(ctx, s.Name)
	if err == nil && !ours && s.Refresh != nil {
		err = r.explainMissing(ctx, s.Name)
	}
	if err != nil || !ours {
		return session.Reply{Forward: true}, err
	}
	if record.Definition.IsJob() {
		return session.Reply{}, chsql.Errorf(chsql.NotImplemented, "%s is a job: change it with chrefresh_schedule", record.Definition.Name)
	}
	// An ALTER goes to the view's cluster, whether it says so or not.
	if err = s.Err; err == nil {
		err = r.checkCluster(ctx, record.Definition, cmp.Or(s.Cluster, record.Definition.Cluster))
	}
	if err != nil {
		return session.Reply{}, err
	}
	d, err := r.newDraft(ctx)
	if err != nil {
		return session.Reply{}, err
	}
	defer d.discard(ctx)
	old := record.Definition
	d.Definition, d.basis = *old, old.Basis()
	d.Body, d.Revision = new(*old.Body), old.Revision+1
	a := &alteration{draft: d, statement: s, record: record}
	if err := loop.Steps(ctx, a.admit, a.modifyDefinition, a.modifyTable); err != nil {
		if now, _ := r.Catalog.Named(old.Name); now.Definition.Basis() != d.basis {
			err = message.Conflict{} // what was missed may have gone with that revision
		}
		return session.Reply{}, err
	}
	return session.Reply{}, a.commit(ctx, message.Redefinition{Outdate: a.outdates(), Pending: record.PendingTemplate()}, a.ddl()...)
}

func (a *alteration) ddl() []string {
	switch {
	case len(a.actions) == 0:
		return nil
	case !a.conn.Has(upstream.AlterInBrackets): // all that is left for such a server replicates by itself
		return []string{"ALTER TABLE " + a.Name.SQL() + " " + strings.Join(a.actions, "\n, ")}
	}
	return []string{"ALTER TABLE " + a.Name.SQL() + chsql.OnCluster(a.Cluster) + " " + chsql.List(a.actions, func(action string) string { return "(" + action + "\n)" })}
}

// explainMissing says why chrefresh can know of no view, unless the name is one
// of the built-in's.
func (r *request) explainMissing(ctx context.Context, name chsql.Name) error {
	name, err := r.user.qualify(ctx, name)
	if err != nil {
		return err
	}
	if builtIn, err := r.conn.IsBuiltIn(ctx, name); err != nil || builtIn {
		return err
	}
	return r.Instance.Sync(ctx)
}

// checkReshape leaves the statement to the server, unless its effect would be lost.
func (r *request) checkReshape(ctx context.Context, s *parser.Reshape) error {
	record, ours, err := r.find(ctx, s.Name)
	if err != nil || !ours || record.PendingTemplate() == "" {
		return err
	}
	if _, ours, err = r.findStanding(ctx, s.Name); err != nil || !ours {
		return err
	}
	if visible, err := r.user.has(ctx, onTable(showTables, record.Definition.Name)); !visible {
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
	for privilege, asked := range map[privileges]bool{
		modifyRefresh: s.Refresh != nil, modifyQuery: s.Query != nil, modifySecurity: s.Security != nil, modifyComment: s.Comment != nil,
	} {
		if !asked {
			continue
		}
		if err := a.user.need(ctx, onTable(privilege, a.Name)); err != nil {
			return err
		}
	}
	switch {
	case len(s.Others) > 0 && (s.Refresh != nil || s.Query != nil):
		return chsql.Errorf(chsql.NotImplemented, "Changes to a view's table do not go together with MODIFY QUERY or MODIFY REFRESH: send them first")
	case s.Reshapes && a.record.PendingTemplate() != "":
		return awaitsNewTable(a.Name)
	case s.Refresh != nil && s.Refresh.Append != a.Refresh.Append:
		return chsql.Errorf(chsql.NotImplemented, "Adding or removing APPEND is not supported: use CREATE OR REPLACE")
	}
	return nil
}

func (a *alteration) modifyDefinition(ctx context.Context) (err error) {
	s := a.statement
	a.actions = slices.Clone(s.Others)
	if s.Comment != nil {
		a.Body.Comment = *s.Comment
		if !a.Body.Inline {
			a.actions = append(a.actions, "MODIFY COMMENT "+chsql.Literal(*s.Comment))
		}
	}
	if s.Refresh != nil {
		a.Refresh = *s.Refresh
		if a.Refresh.DependsOn, err = a.user.qualifyAll(ctx, s.Refresh.DependsOn); err != nil {
			return err
		}
	}
	if s.Security != nil {
		if err := a.setDefiner(ctx, *s.Security); err != nil {
			return err
		}
		if !a.To.IsZero() && !a.Body.Inline {
			a.actions = append(a.actions, "MODIFY "+a.Body.Security())
		}
	}
	if s.Query == nil && s.Security == nil {
		return nil
	}
	// Whoever says what runs decides what is written, and with whose rights.
	if err := a.user.needToActAs(ctx, a.Body.Definer, a.Name); err != nil {
		return err
	}
	if err := a.user.needToWrite(ctx, &a.Definition); err != nil {
		return err
	}
	if s.Query != nil {
		if err := a.setQuery(ctx, *s.Query); err != nil {
			return err
		}
	}
	return a.setLimits(ctx)
}

// modifyTable fits the table to the query, and checks the settings against both.
func (a *alteration) modifyTable(ctx context.Context) error {
	s := a.statement
	if s.Query == nil && s.Refresh == nil && s.Security == nil {
		return nil
	}
	model, err := a.model(ctx, a.record)
	if err != nil {
		return err
	}
	if model.UUID == "" {
		// A schedule does not depend on the TO table, which may be between two names.
		if set := a.Refresh.Settings; !a.To.IsZero() && s.Query == nil && s.Security == nil && set.RangeColumn+set.PublishIf == "" {
			if err := a.checkSettings(ctx, parser.Table{}); err != nil {
				return err
			}
			return a.setChecks(ctx)
		}
		return chsql.Errorf(chsql.UnknownTable, "The view's table %s is gone, or another table has taken its name: use CREATE OR REPLACE", a.Target())
	}
	ofQuery := maps.Clone(a.types)
	present, err := a.learnTypes(ctx, model.Name)
	if err != nil {
		return err
	}
	table, unreadable := parser.ParseTable(model.Create)
	if a.Overwrites() || a.To.IsZero() {
		if err := cmp.Or(unreadable, a.Trust.Table(a.Body.Definer, table)); err != nil {
			return err
		}
	}
	replicated, err := a.isReplicated(ctx)
	if err != nil {
		return err
	}
	reshapes := !replicated && (a.Overwrites() && a.Refresh.Settings.RangeColumn == "" || a.record.PendingTemplate() != "")
	switch {
	case s.Query == nil:
	case !a.To.IsZero():
		if slices.Equal(a.Body.Columns, a.record.Definition.Body.Columns) {
			break
		}
		if a.Body.Inline {
			return dropFirst(a.Name, "this server cannot change the columns of a view with TO")
		}
		a.actions = append(a.actions, "MODIFY QUERY "+chsql.NoRows(a.forwardedColumns(a.Body.Columns)))
	case reshapes:
		err = a.reshapeLater(ctx, table)
		if a.Body.Inferred {
			maps.Copy(a.types, ofQuery)
		}
	default: // old rows or the table itself stay, so columns can only be added
		for _, c := range a.columns {
			if slices.Contains(present, c.Name) {
				continue
			}
			if a.record.PendingTemplate() != "" {
				return awaitsNewTable(a.Name)
			}
			a.actions, a.Body.Table = append(a.actions, "ADD COLUMN "+c.SQL()), ""
		}
	}
	if err = cmp.Or(err, a.checkVersions(replicated)); err != nil {
		return err
	}
	if err := a.checkSettings(ctx, table); err != nil || s.Refresh == nil {
		return err
	}
	return a.setChecks(ctx)
}

func (a *alteration) isReplicated(ctx context.Context) (bool, error) {
	target, err := a.conn.Table(ctx, a.Target())
	return parser.Table{Engine: target.Engine}.IsReplicated(), err
}

func (a *alteration) reshapeLater(ctx context.Context, table parser.Table) error {
	elements := a.reshape(table.Elements, a.record.Definition.Body.Columns, a.types)
	if slices.Equal(elements, table.Elements) {
		return nil
	}
	table.Elements = elements
	return a.setTemplate(ctx, table, a.conn.Server().CopySettings())
}

// outdates reports whether a running attempt would publish what is no longer asked for.
func (a *alteration) outdates() bool {
	old := a.record.Definition
	result := func(s view.Settings) [5]any {
		return [5]any{s.RangeColumn, s.Align, s.Timezone, s.PublishIf, s.CompleteUntil}
	}
	newPassword := a.statement.Query != nil && strings.Contains(a.Body.Text, chsql.Masked)
	return newPassword || a.Body.Text != old.Body.Text || a.Body.Database != old.Body.Database || a.Body.Definer != old.Body.Definer ||
		a.Body.Template != old.Body.Template || result(a.Refresh.Settings) != result(old.Refresh.Settings)
}
