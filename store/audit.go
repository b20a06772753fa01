package store

import (
	"context"
	"fmt"

	"github.com/chrefresh/chrefresh/internal/view"
)

// AuditTable holds the control log: AuditColumns, then what tells a row from one
// that was written twice. Read it with FINAL.
func (s *Store) AuditTable() view.Name { return s.Name("control_log") }

// AuditColumns are the columns of system.view_control_log.
func AuditColumns() []view.Column {
	return []view.Column{
		{Name: "event_time", Type: "DateTime64(3)"},
		{Name: "user", Type: "String"},
		{Name: "database", Type: "String"},
		{Name: "view", Type: "String"},
		{Name: "action", Type: "String"},
	}
}

// AppendAudit adds a row to the control log for each view of each statement.
func (s *Store) AppendAudit(ctx context.Context, audits []view.Audit) error {
	var rows []string
	for _, a := range audits {
		for _, name := range a.Views {
			rows = append(rows, fmt.Sprintf("%s, %s, %d, %d", milliseconds(a.At),
				view.List([]string{a.User, name.Database, name.Table, a.Action}, view.Literal), a.At.UnixNano(), a.At.Add(s.retention).Unix()))
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return s.insert(ctx, "", s.AuditTable(), "", rows)
}
