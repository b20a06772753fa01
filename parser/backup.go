package parser

import (
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Backup is BACKUP or RESTORE. Its text may hold passwords.
type Backup struct {
	Restores bool
	Items    []BackupItem
	Cluster  string
	Async    bool
	ID       string
	// StructureOnly says that no rows are meant, and Adds that a restore may add its rows to others.
	StructureOnly, Adds bool
	// Location is what follows TO or FROM, with the settings that it takes to read the backup.
	Location string
	// Tail is its FORMAT clause.
	Tail string

	source                    *source
	exceptAt, settingsAt, end int
}

func (*Backup) statement() {}

// BackupItem is a table, or without Name.Table a database, or without Name all.
type BackupItem struct {
	Name, As chsql.Name
	// Except has tables, and databases as names without one.
	Except []chsql.Name
	// IsPartial says that it has PARTITIONS.
	IsPartial bool
}

// backup leaves to the server whatever it cannot read.
func (c *cursor) backup() Statement {
	c = tokenize(c.cut(0, c.stop), nil).statement()
	b := &Backup{Restores: c.acceptAny("BACKUP RESTORE") == "RESTORE", source: c.source}
	for more := true; more; more = c.accept(",") {
		c.backupItem(b)
	}
	b.Cluster = c.cluster()
	if c.acceptAny("TO FROM") == "" {
		return nil
	}
	start := c.at
	if c.identifier(); c.sees("(") {
		c.at = c.over(c.at)
	}
	b.Location, b.settingsAt = c.span(start, c.at), c.at
	if c.accept("SETTINGS") {
		b.noteSettings(c)
	}
	b.Async, b.end = c.acceptAny("ASYNC SYNC") == "ASYNC" || b.Async, c.at
	if b.Tail = c.tail(); c.err != nil {
		return nil
	}
	return b
}

func (b *Backup) noteSettings(c *cursor) {
	var kept []string
	for _, a := range c.assignments() {
		value := plainValue(c.span(a.from, a.to))
		switch c.token(a.name).value() {
		case "id":
			b.ID = value
		case "async":
			b.Async = value != "0"
		case "structure_only":
			b.StructureOnly = value != "0"
		case "allow_non_empty_tables":
			b.Adds = value != "0"
		case "create_table":
		default:
			kept = append(kept, c.span(a.name, a.to))
		}
	}
	if len(kept) > 0 {
		b.Location += " SETTINGS " + strings.Join(kept, ", ")
	}
}

func (c *cursor) backupItem(b *Backup) {
	var item BackupItem
	isTemporary := c.accept("TEMPORARY")
	switch c.acceptAny("TABLE VIEW DICTIONARY DATABASE ALL") {
	case "":
		c.expected("what to back up")
	case "ALL":
		b.exceptAt = c.at
	case "DATABASE":
		if item.Name.Database = c.identifier(); c.accept("AS") {
			item.As.Database = c.identifier()
		}
	default:
		if item.Name = c.name(); c.accept("AS") {
			item.As = c.name()
		}
		if item.IsPartial = c.acceptAny("PARTITION PARTITIONS") != ""; item.IsPartial {
			c.at = c.find(c.at, c.stop, func(i int) bool {
				return c.token(i).among("TO FROM ON") || c.token(i).is(",") && c.token(i+1).among("TABLE VIEW DICTIONARY DATABASE ALL TEMPORARY")
			})
		}
	}
	for c.accept("EXCEPT") {
		ofDatabases := strings.HasPrefix(c.acceptAny("DATABASE DATABASES TABLE TABLES"), "DATABASE")
		for more := true; more; more = c.accept(",") {
			name := c.name()
			if ofDatabases {
				name = chsql.Name{Database: name.Table}
			}
			item.Except = append(item.Except, name.In(item.Name.Database))
		}
	}
	if !isTemporary {
		b.Items = append(b.Items, item)
	}
}

// Text is the statement without its FORMAT, with more tables, and under an id. ALL leaves out the databases.
func (b *Backup) Text(tables []BackupItem, except []string, id string) string {
	s := b.source
	text := s.token(0).text
	for _, t := range tables {
		text += " TABLE " + t.Name.SQL() + " AS " + t.As.SQL() + ","
	}
	from := 1
	if at := b.exceptAt; at > 0 && len(except) > 0 && !s.token(at).is(",") {
		text, from = text+" "+s.span(1, at)+" EXCEPT DATABASES "+chsql.List(except, chsql.Identifier), at
		if s.token(at).is("EXCEPT") && s.token(at+1).among("DATABASE DATABASES") {
			text, from = text+",", at+2
		}
	}
	text += " " + s.span(from, b.settingsAt)
	switch setting := " SETTINGS id = " + chsql.Literal(id); {
	case b.ID != "":
	case s.token(b.settingsAt).is("SETTINGS"):
		return text + setting + ", " + s.span(b.settingsAt+1, b.end)
	default:
		text += setting
	}
	return text + " " + s.span(b.settingsAt, b.end)
}

// ParseLocation reads what follows FROM in a RESTORE.
func ParseLocation(text string) (*Backup, error) {
	s, err := tokenizeWithin("RESTORE ALL FROM " + text)
	if err != nil {
		return nil, err
	}
	if b, ok := s.statement().backup().(*Backup); ok && b.Tail == "" {
		return b, nil
	}
	return nil, chsql.Errorf(chsql.BadArguments, "Cannot read where the backup is: write what follows FROM in a RESTORE, as in Disk('backups', '1.zip')")
}

func (c *cursor) undrop() Statement {
	u := &Undrop{Name: c.name(), Text: c.cut(0, c.stop)}
	if c.err != nil { // the server judges
		return nil
	}
	return u
}

// RenameTables has a query, in the form that the server shows, read other tables.
func RenameTables(query string, rename func(chsql.Name) chsql.Name) string {
	s := tokenize(query, nil)
	var edits []edit
	for _, r := range s.references(0, func(name chsql.Name) bool { return name.Database != "" && rename(name) != name }) {
		if r.function || r.remote {
			continue
		}
		text := rename(r.name).String()
		if r.aliasable && s.alias(r) == "" && rename(r.name).Table != r.name.Table {
			text += " AS " + chsql.ShortIdentifier(r.name.Table)
		}
		edits = append(edits, edit{r.from, r.to, text})
	}
	return s.apply(0, len(query), edits)
}
