package systables

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/store"
)

// Stored gives a query that the server is to run without us, with the mirrors in the place of our tables.
func Stored(ctx context.Context, r *request.Request, query string) (string, error) {
	read, err := parser.FindStored(query)
	if read == nil {
		return query, err
	}
	reply, err := Read(ctx, r, read)
	if reply.Forward {
		return query, err
	}
	return reply.Query, err
}

// RefuseFixed is for SQL that the server runs without us, and that is kept as it was typed.
func RefuseFixed(ctx context.Context, r *request.Request, sql string) error {
	read, err := parser.FindStored(sql)
	if read == nil {
		return err
	}
	for _, place := range read.Places() {
		if name, err := r.User.Qualify(ctx, place.Name); err != nil || name.Database == "system" {
			return cmp.Or(err, needsMirror(r, name.Table))
		}
	}
	return nil
}

func needsMirror(r *request.Request, table string) error {
	if !r.Conn.Has(upstream.Definers) {
		return chsql.Errorf(chsql.NotImplemented, "On this server, system.%s can be read only by a plain query through chrefresh", table)
	}
	return chsql.Errorf(chsql.NotImplemented, "The server would read system.%s without chrefresh, and miss its views: write %s instead", table, r.Store.Name(table))
}

// mirrorFor is what stands for one of our tables where its rows cannot be sent along.
func (g *reading) mirrorFor(ctx context.Context, place parser.Place) (string, error) {
	r := g.r
	mirror := r.Store.Name(place.Name.Table)
	if !r.Conn.Has(upstream.Definers) && place.Before != "" { // a newer server may be meant
		return "", nil
	} else if place.Fixed || !r.Conn.Has(upstream.Definers) {
		return "", needsMirror(r, mirror.Table)
	}
	r.Store.NoteMirrorReader()
	if err := cmp.Or(r.Store.Mirror(ctx, r.Conn), r.Leader.Flush(ctx)); err != nil || place.Before == "" {
		return mirror.SQL(), err
	}
	var settings string
	if typed := g.read.Setting("skip_unavailable_shards"); typed != "" {
		settings = " SETTINGS skip_unavailable_shards = " + typed
	}
	// Each server answers for itself, and says which of the two tables it shows.
	servers, err := r.User.Run(ctx, fmt.Sprintf("SELECT toString(min(n)), toString(id) FROM %s GROUP BY id",
		place.Through(fmt.Sprintf("view(SELECT materialize(serverUUID()) AS id, count() AS n FROM system.tables WHERE %s)", upstream.Is("name", mirror))))+settings)
	if err != nil {
		return "", err
	}
	own, err := upstream.One[string](ctx, r.Conn, upstream.SQL("SELECT toString(serverUUID())"))
	if err != nil {
		return "", err
	}
	everywhere := true
	for _, server := range servers {
		lacks, isOurs := server[0] == "0", server[1] == own
		if everywhere = everywhere && !lacks; lacks && isOurs {
			return "", chsql.Errorf(chsql.AccessDenied, "Not enough privileges. Through remote() or a cluster, chrefresh's views are read from %s, "+
				"so the user who reads there needs GRANT SELECT ON %[1]s", mirror)
		}
	}
	if everywhere || mirror.Table != "view_refreshes" {
		return mirror.SQL(), nil
	}
	// A server without chrefresh has only the built-in's table, and so all give only its columns.
	return fmt.Sprintf("view(SELECT %s FROM merge(REGEXP(%s), '^view_refreshes$') LIMIT 1 BY database, view)",
		chsql.List(store.BuiltInColumns(), columnName), chsql.Literal("^(system|"+regexp.QuoteMeta(mirror.Database)+")$")), nil
}
