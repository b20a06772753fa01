package ddl

import (
	"context"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/store/message"
)

// Move runs DROP, RENAME and their kin. The server does them; the views follow.
func Move(ctx context.Context, r *request.Request, s *parser.Move) (session.Reply, error) {
	r.Leader.TrySync(ctx)
	names, err := r.User.QualifyAll(ctx, s.Names)
	if err != nil {
		return session.Reply{}, err
	}
	c := message.Change{Verb: s.Verb, Names: names, Databases: s.Databases, Anywhere: s.Cluster != ""}
	concerned := r.Catalog.Concerned(&c)
	if len(concerned) == 0 {
		if err := r.AwaitChanges(ctx, &c); err != nil {
			return session.Reply{}, err
		}
		concerned = r.Catalog.Concerned(&c)
	}
	// A job has no table, so only statements about its database concern it.
	isAside := func(v view.Record) bool { return v.Definition.IsJob() && len(c.Databases) == 0 }
	if job := slices.IndexFunc(concerned, isAside); job >= 0 && len(concerned) > 1 && (s.Verb == "RENAME" || s.Verb == "EXCHANGE") {
		return session.Reply{}, nameOfJob(concerned[job].Definition.Name)
	}
	concerned = slices.DeleteFunc(concerned, isAside)
	switch {
	case len(concerned) == 0:
		return session.Reply{Forward: true}, nil
	case s.Read != nil && slices.ContainsFunc(s.Read.Places(), func(p parser.Place) bool { return parser.IsOwnTable(p.Name.Table) }):
		return session.Reply{}, chsql.Errorf(chsql.NotImplemented, "A view's table cannot be replaced by a query on chrefresh's system tables")
	}
	for _, record := range concerned {
		if d := record.Definition; c.Covers(d.Name) {
			c.Logged = slices.Compact(append(c.Logged, logged(d)...))
			if err := checkCluster(ctx, r, d, s.Cluster); err != nil {
				return session.Reply{}, err
			}
		}
	}
	if err := checkMarkers(ctx, r, &c, concerned); err != nil {
		return session.Reply{}, err
	}
	ddl := []string{s.Text}
	if s.Verb == "RENAME" || s.Verb == "EXCHANGE" {
		r.Details = s.Text
	}
	if s.Verb == "DROP" || s.Verb == "DETACH" || s.Verb == "ATTACH" {
		if ddl, err = prepareRemoval(ctx, r, s, &c); err != nil {
			return session.Reply{}, err
		}
	}
	_, err = r.Change(ctx, c, ddl...)
	return session.Reply{}, err
}

// checkMarkers refuses to rename a view along with a copy of its table that has the
// same marker, since the view could then follow either.
func checkMarkers(ctx context.Context, r *request.Request, c *message.Change, concerned []view.Record) error {
	if c.Verb != "RENAME" || r.Conn.Has(upstream.AtomicDatabases) {
		return nil
	}
	uuids, err := r.Conn.UUIDs(ctx, c.Names, nil)
	for name, uuid := range uuids {
		for _, record := range concerned {
			if d := record.Definition; name != d.Name && d.ID.Owns(uuid) && d.ID.Owns(uuids[d.Name]) {
				return chsql.Errorf(chsql.BadArguments, "%s is a copy of %s, with the column by which that view knows its table: "+
					"drop its column %s first", name, d.Name, chsql.Identifier(r.Conn.Dialect().Marker(uuid)[0].Name))
			}
		}
	}
	return err
}

// prepareRemoval gives the statement for the server, which knows most of our
// views as tables, and notes the views that have no table left to drop.
func prepareRemoval(ctx context.Context, r *request.Request, s *parser.Move, c *message.Change) (ddl []string, err error) {
	onlyViews, nothingToDrop := true, len(c.Names) > 0
	for _, name := range c.Names {
		record, ours := r.Catalog.Named(name) // before its table, which another statement may be dropping
		c.Seen = append(c.Seen, record.Definition.Basis())
		table, err := r.Conn.Table(ctx, name)
		if err != nil {
			return nil, err
		}
		owned := ours && record.Definition.ID.Owns(table.UUID)
		onlyViews = onlyViews && (owned || table.UUID == "" || strings.HasSuffix(table.Engine, "View"))
		lost := s.Verb == "DROP" && ours && !owned && !record.State.Detached && !record.Definition.IsJob()
		nothingToDrop = nothingToDrop && lost && (table.UUID == "" || s.OfView)
		if lost {
			if err := r.User.Need(ctx, access.OnTable(access.DropView, name)); err != nil {
				return nil, err
			}
			c.Forget = append(c.Forget, record.Definition.ID)
		}
	}
	if s.Verb != "ATTACH" {
		if c.Interrupt, err = mayDrop(ctx, r, c); err != nil {
			return nil, err
		}
	}
	switch {
	case nothingToDrop && s.Cluster == "":
		return nil, nil
	case onlyViews && s.Synced != "" && r.Conn.Has(upstream.AtomicDatabases) && slices.ContainsFunc(r.Catalog.Concerned(c), ownsReplica(c)):
		return []string{s.Synced}, nil
	case onlyViews:
		return []string{s.AsTable}, nil
	}
	return []string{s.Text}, nil
}

// ownsReplica picks the views whose paths in the Keeper would stay taken for minutes after a DROP without SYNC.
func ownsReplica(c *message.Change) func(view.Record) bool {
	return func(v view.Record) bool {
		table, _ := parser.ParseShape(v.Definition.Body.Table)
		return c.Covers(v.Definition.Name) && table.IsReplicated() && !v.Definition.Logged
	}
}

// mayDrop keeps a statement that the server will refuse from aborting refreshes.
func mayDrop(ctx context.Context, r *request.Request, c *message.Change) (may bool, err error) {
	for _, name := range c.Names {
		if may, err = r.User.Has(ctx, access.OnTable(access.DropTable, name)); !may {
			return false, err
		}
	}
	for _, database := range c.Databases {
		if may, err = r.User.Has(ctx, access.OnDatabase(access.DropDatabase, database)); !may {
			return false, err
		}
	}
	return true, nil
}
