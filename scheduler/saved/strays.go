package saved

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
)

// Strays finds the tables that have come back without their views. It also
// gives the cards that we have written and not dropped yet.
func Strays(ctx context.Context, s *store.Store, conn *upstream.Conn, policy *trust.Policy, views []view.Record) (strays []Found, ours []chsql.Name, err error) {
	if !conn.Has(upstream.Definers) { // which came long after BACKUP and UNDROP
		return nil, nil, nil
	}
	dropped, err := s.NotedNames(ctx, store.DroppedNote)
	if err != nil {
		return nil, nil, err
	}
	uuids, err := listTables(ctx, conn, append(view.Names(views), dropped...))
	if err != nil {
		return nil, nil, err
	}
	hasCards := false
	for name, uuid := range uuids {
		if isCard := strings.HasPrefix(name.Table, view.CardPrefix); isCard && written.Owns(uuid) {
			ours = append(ours, name)
		} else {
			hasCards = hasCards || isCard
		}
	}
	if hasCards {
		if strays, err = Cards(ctx, conn, policy, "1"); err != nil {
			return nil, nil, err
		}
	}
	dealtWith := map[chsql.Name]bool{}
	for _, f := range strays {
		dealtWith[f.Name] = true
	}
	for _, r := range views {
		d := r.Definition
		if uuid := uuids[d.Name]; uuid != "" && !d.ID.Owns(uuid) && !dealtWith[d.Name] {
			table, err := conn.Table(ctx, d.Name)
			if err != nil {
				return nil, nil, err
			} else if !d.ID.Owns(table.UUID) && Resembles(table, d) {
				strays = append(strays, Found{Saved: r.Saved(), Name: d.Name})
			}
		}
		dealtWith[d.Name] = true
	}
	for _, name := range slices.DeleteFunc(dropped, func(name chsql.Name) bool { return uuids[name] == "" || dealtWith[name] }) {
		var found *Found
		table, err := conn.Table(ctx, name)
		if err == nil {
			found, err = noted(ctx, s, table)
		}
		if err != nil {
			return nil, nil, err
		} else if found != nil {
			strays = append(strays, *found)
		}
	}
	slices.SortFunc(strays, func(a, b Found) int { return a.Name.Compare(b.Name) })
	return strays, ours, nil
}

// listTables gives the uuids of all cards, and of all tables in the names' databases.
func listTables(ctx context.Context, conn *upstream.Conn, names []chsql.Name) (map[chsql.Name]string, error) {
	databases := map[string]bool{"": true}
	for _, name := range names {
		databases[name.Database] = true
	}
	rows, err := upstream.Rows[struct {
		Name chsql.Name
		UUID string
	}](ctx, conn, upstream.Request{
		SQL: fmt.Sprintf("SELECT database, name, toString(uuid) FROM system.tables WHERE database IN (SELECT name FROM system.databases WHERE engine IN ('Atomic', 'Replicated')) "+
			"AND (database IN (%s) OR startsWith(name, '%s'))", chsql.List(slices.Collect(maps.Keys(databases)), chsql.Literal), view.CardPrefix),
		Settings: map[string]string{"log_queries": "0", "max_threads": "1"},
	})
	uuids := make(map[chsql.Name]string, len(rows))
	for _, row := range rows {
		uuids[row.Name] = row.UUID
	}
	return uuids, err
}
