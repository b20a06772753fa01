package ddl

import (
	"cmp"
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
)

// CheckServersView refuses a view of the built-in's that would wait for ever, since the server cannot see our views run.
func CheckServersView(ctx context.Context, r *request.Request, s *parser.ServersView) error {
	for _, parent := range s.Parents {
		record, ours, err := r.Find(ctx, parent)
		if err != nil {
			return err
		} else if !ours {
			continue
		}
		if err := r.User.Need(ctx, access.OnTable(access.ShowTables, record.Definition.Name)); err != nil {
			return err
		}
		return chsql.Errorf(chsql.NotImplemented, "A view with %s is run by the server, which cannot follow chrefresh's view %s: "+
			"give it a schedule of its own, without DEPENDS ON", s.Form, record.Definition.Name)
	}
	return nil
}

// IsServers reports whether an ATTACH is about a view of the built-in's, whose inner table is there already.
func IsServers(ctx context.Context, r *request.Request, s *parser.CreateView) (bool, error) {
	if !s.Attaches || s.UUID == "" || !s.To.IsZero() {
		return false, nil
	}
	name, err := r.User.Qualify(ctx, s.Name)
	if err != nil {
		return false, err
	}
	return r.Conn.Exists(ctx, upstream.InnerTable(name, s.UUID))
}

// allowMissingSources lets the column list stand for the query's columns, where the built-in would.
func (c *creation) allowMissingSources(ctx context.Context) (allowed bool, err error) {
	if c.def.Body.Inline || c.draft.fallback != nil {
		return false, nil
	}
	if !c.statement.Attaches {
		const setting = "allow_materialized_view_with_bad_select"
		ask := "SELECT toString(toUInt8(getSetting('" + setting + "')))"
		if typed := parser.QuerySettings(c.statement.Query)[setting]; typed != "" {
			ask += " SETTINGS " + setting + " = " + typed
		}
		row, err := c.r.User.Row(ctx, ask)
		if chsql.HasCode(err, chsql.UnknownSetting) || err == nil && row[0] == "0" {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	types := parser.Types(c.statement.Table.Elements)
	for _, e := range c.statement.Table.Elements {
		if types[e.Column] != "" && parser.MayGive(c.statement.Query, e.Column) {
			c.draft.fallback = append(c.draft.fallback, chsql.Column{Name: e.Column, Type: types[e.Column]})
		}
	}
	return c.draft.fallback != nil, nil
}

// setQuery asks for the session's setting only when that matters.
func (c *creation) setQuery(ctx context.Context) error {
	refusal := c.draft.setQuery(ctx, c.statement.Query)
	if !chsql.HasCode(refusal, chsql.UnknownTable, chsql.UnknownDatabase) {
		return refusal
	}
	if allowed, err := c.allowMissingSources(ctx); !allowed {
		return cmp.Or(err, refusal)
	}
	err := c.draft.setQuery(ctx, c.statement.Query)
	c.def.Body.Types = nil // the first refresh finds them
	return err
}

// awaitsRows reports whether a backup tool is about to attach the view's rows. A range or an append
// that came first would be there twice.
func (c *creation) awaitsRows() bool {
	return c.statement.Attaches && c.statement.Empty && c.def.Body.Incremental
}
