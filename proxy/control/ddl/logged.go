package ddl

import (
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
)

// A Replicated database takes a view's DDL to all its servers by itself.

// fitDatabase completes a statement about a view in one.
func (c *creation) fitDatabase(ctx context.Context) error {
	s, database := &c.statement, c.def.Name.Database
	if s.Cluster != "" && s.Cluster != database {
		return chsql.Errorf(chsql.IncorrectQuery, "ON CLUSTER is not allowed in the Replicated database %s, which reaches its servers by itself", chsql.ShortIdentifier(database))
	}
	if c.def.Cluster = ""; s.Table.Engine == "" && s.To.IsZero() {
		s.Table = s.Table.WithDefaults().Replica()
	}
	for _, conn := range c.r.Store.Servers().Up() {
		if engine, err := conn.DatabaseEngine(ctx, database); chsql.IsException(err) {
			return err
		} else if err == nil && engine != upstream.ReplicatedDatabase {
			return notSafe("The upstream %s is no replica of the database %s", conn.Addr(), chsql.ShortIdentifier(database))
		}
	}
	return c.r.Conn.SyncDatabase(ctx, database)
}

// commentClause ends a CREATE. Only after a comment does the server take SETTINGS for the statement's own.
func (c *creation) commentClause() string {
	clause := "\nCOMMENT " + chsql.Literal(c.def.Body.Comment)
	switch {
	case c.def.Logged && c.r.Conn.Server().HasSetting(upstream.ExplicitUUIDs):
		return clause + " SETTINGS " + upstream.ExplicitUUIDs + " = 1"
	case c.def.Body.Comment == "" || c.def.Body.Inline:
		return ""
	}
	return clause
}

// apart keeps the actions that each server runs on its own from those that a table replicates, which such a database wants.
func apart(actions []string) (groups [][]string) {
	isOwn := func(action string) bool { return strings.HasPrefix(action, "MODIFY COMMENT") }
	for _, own := range []bool{false, true} {
		if group := slices.DeleteFunc(slices.Clone(actions), func(action string) bool { return isOwn(action) != own }); len(group) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// logged names the Replicated databases that have some of the views.
func logged(views ...*view.Definition) (databases []string) {
	for _, d := range views {
		if d.Logged && !slices.Contains(databases, d.Name.Database) {
			databases = append(databases, d.Name.Database)
		}
	}
	return databases
}
