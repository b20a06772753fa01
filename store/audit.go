package store

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/store/message"
)

// AuditTable holds the control log: AuditColumns, the view's id, then what tells a row from one
// that was written twice. Read it with FINAL.
func (s *Store) AuditTable() chsql.Name { return s.Name("control_log") }

// AuditColumns are the columns of system.view_control_log.
func AuditColumns() []chsql.Column {
	return []chsql.Column{
		{Name: "event_time", Type: "DateTime64(3)"},
		{Name: "user", Type: "String"},
		{Name: "database", Type: "String"},
		{Name: "view", Type: "String"},
		{Name: "action", Type: "String"},
		{Name: "details", Type: "String"},
	}
}

func auditTableColumns() []chsql.Column {
	return append(AuditColumns(), chsql.Column{Name: "id", Type: "UUID"}, chsql.Column{Name: "number", Type: "UInt64"}, chsql.Column{Name: "expires", Type: "DateTime"})
}

// AppendAudit adds a row to the control log for each view of each statement.
func (t *Term) AppendAudit(ctx context.Context, audits []message.Audit) error {
	s := t.store
	conn, in := s.Conn(), insertion{table: s.AuditTable(), columns: auditTableColumns(), durable: true}
	for _, a := range audits {
		for _, v := range a.Views {
			in.rows = append(in.rows, []string{
				conn.Dialect().Moment(a.At), chsql.Literal(a.User), chsql.Literal(v.Name.Database), chsql.Literal(v.Name.Table), chsql.Literal(a.Action),
				chsql.Literal(a.Details), chsql.Literal(string(v.ID)), number(a.At.UnixNano()), number(a.At.Add(s.retention).Unix()),
			})
		}
	}
	return s.insert(ctx, conn, in)
}
