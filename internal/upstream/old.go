package upstream

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// noMetadata is the code CANNOT_GET_CREATE_TABLE_QUERY.
const noMetadata chsql.Code = 390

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

// old is the dialect of ClickHouse 18.16, and of any server without Atomic databases.
type old struct{}

func (old) DatabaseEngine() string { return "Ordinary" }

func (old) UUIDClause(string) string { return "" }

// Marker holds no data, and SELECT * leaves it out. A table without one has a uuid
// that is made of its name. A column's comment would show less, but ClickHouse
// 18.16 cannot replicate a table that has one.
func (old) Marker(tableUUID string) []chsql.Column {
	return []chsql.Column{{Name: "_chrefresh_" + tableUUID, Type: markerType}}
}

func (old) Fit(columns []chsql.Column) []chsql.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if c.Type == "DateTime64(3)" {
			columns[i].Type = "DateTime"
		}
	}
	return columns
}

func (old) Moment(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }

func (old) Bound(t time.Time) string { return strconv.FormatInt(max(0, t.Unix()), 10) }

func (old) Milliseconds(value, zone string) string {
	return "1000 * toInt64(ifNull(toUInt32(toDateTime(" + value + ", " + chsql.Literal(zone) + ")), 0))"
}

// Identify has the query find itself among those that run.
func (old) Identify() (queryID, sql string) {
	queryID = uuid.NewString()
	return queryID, "SELECT user, currentDatabase(), (SELECT value FROM system.settings WHERE name = 'readonly') FROM system.processes WHERE " + QueryID(queryID)
}

func (old) MutationFailure() string { return "''" }

// PendingMutations cannot tell which parts are left to do.
func (old) PendingMutations(table chsql.Name, _ []string) string {
	return "SELECT count() FROM system.mutations WHERE NOT is_done AND " + Is("table", table)
}

func (old) HasTTL() bool { return false }

func (old) HasRowsInStatements() bool { return false }

func (old) HasInsertProgress() bool { return false }

func (old) HasExplain() bool { return false }

func (old) sync() string { return "" }

func (old) IsMarker(column string) bool { return markerName.MatchString(column) }

// wire keeps the numbers, since the driver sends nothing else to such a server.
func (old) wire(settings map[string]string) map[string]any {
	sent := map[string]any{}
	for name, value := range settings {
		if number, err := strconv.Atoi(value); err == nil {
			sent[name] = number
		}
	}
	return sent
}

// table does not ask system.tables, which may miss a table that is being swapped.
func (old) table(ctx context.Context, c *Conn, name chsql.Name) (Table, error) {
	// SHOW CREATE shows a detached table too.
	if exists, err := c.Exists(ctx, name); !exists {
		return Table{Name: name}, err
	}
	create, err := One[string](ctx, c, SQL("SHOW CREATE TABLE "+name.SQL()))
	if chsql.HasCode(err, chsql.UnknownTable, chsql.UnknownDatabase, noMetadata) {
		return Table{Name: name}, nil
	} else if err != nil {
		return Table{Name: name}, err
	}
	t := Table{Name: name, UUID: markedUUID(name, create), Create: shownMarker.ReplaceAllString(create, ""), Engine: "View", Unmarked: !shownMarker.MatchString(create)}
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

func (o old) uuids(ctx context.Context, c *Conn, names []chsql.Name, databases []string) (map[chsql.Name]string, error) {
	uuids := map[chsql.Name]string{}
	for _, name := range names {
		t, err := o.table(ctx, c, name)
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
	rows, err := Rows[namedText](ctx, c, SQL("SELECT database, name, create_table_query FROM system.tables WHERE database IN ("+chsql.List(databases, chsql.Literal)+")"))
	for _, r := range rows {
		uuids[r.Name] = markedUUID(r.Name, r.Text)
	}
	return uuids, err
}

func markedUUID(name chsql.Name, create string) string {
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
