// Package backup owns BACKUP, RESTORE and UNDROP, which the server runs. It puts a card for each view
// into a backup, and defines the views again whose tables have come back, with the user's rights.
package backup

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// storeWait is for an instance that has only just started, as one does before a restore.
const storeWait = 5 * time.Second

// hasStore reports whether views can be saved and defined. If not, a statement goes to the server as it is.
func hasStore(ctx context.Context, r *request.Request) bool {
	timeout := loop.Until(ctx, loop.Pace{First: 20 * time.Millisecond, Limit: storeWait}, func() (bool, error) { return r.Leader.Trouble() == nil, nil })
	r.Leader.TrySync(ctx)
	return timeout == nil && r.Conn.Has(upstream.Definers)
}

// items are what a statement is about, with qualified names.
type items []parser.BackupItem

func qualify(ctx context.Context, r *request.Request, s *parser.Backup) (items, error) {
	list := slices.Clone(s.Items)
	err := r.User.Identify(ctx)
	for i := range list {
		item := &list[i]
		item.Name, item.As = item.Name.In(r.User.Database), cmp.Or(item.As, item.Name).In(r.User.Database)
		for j, name := range item.Except {
			item.Except[j] = name.In(r.User.Database)
		}
	}
	return list, err
}

// find gives the item that has a name.
func (list items) find(name chsql.Name) (parser.BackupItem, bool) {
	for _, item := range list {
		has := item.Name.IsZero() || item.Name == name || item.Name == chsql.Name{Database: name.Database}
		if has && !slices.Contains(item.Except, name) && !slices.Contains(item.Except, chsql.Name{Database: name.Database}) {
			return item, true
		}
	}
	return parser.BackupItem{}, false
}

// hasWhole reports whether all rows of a table are meant.
func (list items) hasWhole(name chsql.Name) bool {
	item, ok := list.find(name)
	return ok && !item.IsPartial
}

// rename gives the name that AS gives a table.
func (list items) rename(name chsql.Name) chsql.Name {
	renamed := name
	for _, item := range list {
		switch item.Name {
		case name:
			return item.As
		case chsql.Name{Database: name.Database}:
			renamed.Database = item.As.Database
		}
	}
	return renamed
}

// destinations are the items under the names that they get.
func (list items) destinations() (after items) {
	for _, item := range list {
		except := slices.Clone(item.Except)
		for i, name := range except {
			except[i] = list.rename(name)
		}
		after = append(after, parser.BackupItem{Name: item.As, As: item.As, Except: except, IsPartial: item.IsPartial})
	}
	return after
}

// renamed is a view whose tables have other names, in its query too. A job's statement cannot follow, so it is stopped.
func renamed(s view.Saved, rename func(chsql.Name) chsql.Name) view.Saved {
	d := *s.Definition
	d.Name, d.Body, d.Refresh.DependsOn = rename(d.Name), new(*d.Body), slices.Clone(d.Refresh.DependsOn)
	for i, parent := range d.Refresh.DependsOn {
		d.Refresh.DependsOn[i] = rename(parent)
	}
	if !d.To.IsZero() {
		d.To = rename(d.To)
	}
	if d.IsJob() {
		s.Stopped = s.Stopped || d.Name != s.Definition.Name
	} else if text := parser.RenameTables(d.Body.Text, rename); text != d.Body.Text {
		d.Body.Text, d.Body.Typed, d.Body.Gist = text, "", ""
	}
	for _, sql := range []string{d.Refresh.Settings.PublishIf, d.Refresh.Settings.CompleteUntil, d.Refresh.Settings.RunIf} {
		d.Refresh.Settings.Text = strings.ReplaceAll(d.Refresh.Settings.Text, chsql.Literal(sql), chsql.Literal(parser.RenameTables(sql, rename)))
	}
	s.Definition = &d
	return s
}

// operation is a BACKUP or a RESTORE on the server.
type operation struct {
	r          *request.Request
	id, status string
}

func newOperation(r *request.Request, s *parser.Backup) *operation {
	return &operation{r: r, id: cmp.Or(s.ID, uuid.NewString())}
}

func (o *operation) run(ctx context.Context, queryID, sql string) error {
	rows, err := o.r.User.Session.Run(ctx, queryID, sql)
	if len(rows) == 1 && len(rows[0]) > 1 {
		o.status = rows[0][1]
	}
	return err
}

// look gives its row in system.backups.
func (o *operation) look(ctx context.Context) (status string, files uint64, err error) {
	row, err := upstream.One[struct {
		Status string
		Files  uint64
	}](ctx, o.r.Conn, upstream.SQL("SELECT max(toString(status)), max(num_files) FROM system.backups WHERE id = "+chsql.Literal(o.id)))
	return row.Status, row.Files, err
}

func (o *operation) reply(s *parser.Backup) session.Reply {
	return session.Reply{Query: "SELECT " + chsql.Literal(o.id) + " AS id, " + chsql.Literal(o.status) + " AS status " + s.Tail}
}
