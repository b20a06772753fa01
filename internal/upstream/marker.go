package upstream

import (
	"context"
	"regexp"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/view"
)

// noMetadata is the code CANNOT_GET_CREATE_TABLE_QUERY.
const noMetadata view.Code = 390

const (
	markerPattern = `_chrefresh_([0-9a-fA-F-]{36})`
	// markerType is one that count() never picks as the smallest to read, and has no
	// string, which ClickHouse 18.16 could not replicate.
	markerType = "Array(UInt8) ALIAS range(0)"
	// shownText passes over a statement's quoted parts whole.
	shownText = "^(?:[^`']|`(?:[^`\\\\]|\\\\.)*`|'(?:[^'\\\\]|\\\\.)*')*?"
)

var (
	markerName  = regexp.MustCompile(`^` + markerPattern + `$`)
	shownMarker = regexp.MustCompile(",\\s*`" + markerPattern + "` " + regexp.QuoteMeta(markerType))
	shownEngine = regexp.MustCompile(`(?s)` + shownText + `\sENGINE = (\w+)`)
	shownSelect = regexp.MustCompile(`(?s)` + shownText + `\sAS\s+((?:SELECT|WITH)\s.*?)\s*$`)
	shownView   = regexp.MustCompile(`^CREATE (MATERIALIZED )?VIEW `)
)

// Marker is the column that gives a table a uuid on a server that has none. It
// holds no data, and SELECT * leaves it out. A table without one has a uuid that
// is made of its name. A column's comment would show less, but ClickHouse 18.16
// cannot replicate a table that has one.
func Marker(tableUUID string) view.Column {
	return view.Column{Name: "_chrefresh_" + tableUUID, Type: markerType}
}

// markedTable does not ask system.tables, which may miss a table that is being swapped.
func (c *Conn) markedTable(ctx context.Context, name view.Name) (Table, error) {
	// SHOW CREATE shows a detached table too.
	if exists, err := c.Value(ctx, Request{SQL: "EXISTS TABLE " + name.SQL()}); exists != "1" {
		return Table{Name: name}, err
	}
	create, err := c.Value(ctx, Request{SQL: "SHOW CREATE TABLE " + name.SQL()})
	if view.HasCode(err, view.UnknownTable, view.UnknownDatabase, noMetadata) {
		return Table{Name: name}, nil
	} else if err != nil {
		return Table{Name: name}, err
	}
	t := Table{Name: name, UUID: markedUUID(name, create), Create: shownMarker.ReplaceAllString(create, ""), Engine: "View"}
	switch kind := shownView.FindStringSubmatch(create); {
	case kind == nil:
		t.Engine = firstGroup(shownEngine, create)
	case kind[1] != "":
		t.Engine = "MaterializedView"
	default:
		t.Select = firstGroup(shownSelect, create)
	}
	return t, nil
}

func (c *Conn) markedUUIDs(ctx context.Context, names []view.Name, databases []string) (map[view.Name]string, error) {
	uuids := map[view.Name]string{}
	for _, name := range names {
		t, err := c.markedTable(ctx, name)
		if err != nil {
			return nil, err
		}
		if t.UUID != "" {
			uuids[name] = t.UUID
		}
	}
	if len(databases) == 0 {
		return uuids, nil
	}
	rows, err := c.Rows(ctx, "SELECT database, name, create_table_query FROM system.tables WHERE database IN ("+view.List(databases, view.Literal)+")")
	for _, r := range rows {
		name := view.Name{Database: r[0], Table: r[1]}
		uuids[name] = markedUUID(name, r[2])
	}
	return uuids, err
}

func markedUUID(name view.Name, create string) string {
	if marked := firstGroup(shownMarker, create); marked != "" {
		return marked
	}
	return uuid.NewSHA1(uuid.Nil, []byte(name.SQL())).String()
}

func firstGroup(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
