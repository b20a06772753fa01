// Package view owns the domain types: what a view is, when it is due, and where it
// stands. It does no I/O.
package view

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// ID identifies a view through renames and changes of definition. It is a UUID.
type ID string

// Definition is what a view's statements declared. It is never changed in
// place: a new revision is a new value.
type Definition struct {
	ID       ID         `json:"id"`
	Revision uint64     `json:"revision"`
	Name     chsql.Name `json:"name"`
	To       chsql.Name `json:"to,omitzero"`
	Cluster  string     `json:"cluster,omitempty"` // on which its name was created
	Refresh  Clause     `json:"refresh"`
	Body     *Body      `json:"body"`
}

// Target is the table that holds the view's rows.
func (d *Definition) Target() chsql.Name {
	if d.To.IsZero() {
		return d.Name
	}
	return d.To
}

// Mode is what a refresh does to the target.
type Mode int

// The modes.
const (
	ReplacesAll Mode = iota
	ReplacesRange
	Appends
	RunsJob
)

// Mode follows from the definition's clauses.
func (d *Definition) Mode() Mode {
	switch {
	case d.IsJob():
		return RunsJob
	case d.Refresh.Append:
		return Appends
	case d.Refresh.Settings.RangeColumn != "":
		return ReplacesRange
	}
	return ReplacesAll
}

// Overwrites reports whether a refresh removes rows from the target.
func (d *Definition) Overwrites() bool { return d.Mode() == ReplacesAll || d.Mode() == ReplacesRange }

// IsJob reports whether it is a scheduled statement, which has no table.
func (d *Definition) IsJob() bool { return d != nil && d.Body != nil && d.Body.Job != nil }

// ScheduleStatement is the statement that makes a job.
func (d *Definition) ScheduleStatement() string {
	arguments := []string{d.Name.String(), strings.TrimPrefix(d.Refresh.String(), "REFRESH "), d.Body.Text}
	return "SELECT chrefresh_schedule(" + chsql.List(arguments, chsql.Literal) + ")"
}

// Basis identifies one revision of one view.
type Basis struct {
	View     ID     `json:"view"`
	Revision uint64 `json:"revision"`
}

// Basis is zero for a nil definition.
func (d *Definition) Basis() Basis {
	if d == nil {
		return Basis{}
	}
	return Basis{d.ID, d.Revision}
}

// Clause is the REFRESH clause.
type Clause struct {
	Schedule  Schedule     `json:"schedule,omitzero"`
	DependsOn []chsql.Name `json:"depends_on,omitempty"`
	Settings  Settings     `json:"settings,omitzero"`
	Append    bool         `json:"append,omitempty"`
}

// Body is the part of a definition that says what to compute, and as whom.
//
// The query itself lives only in a hidden view in the store's database. The
// server runs that view with the definer's rights, and masks its passwords.
type Body struct {
	// Inline says that the server had no definers. There is no hidden view then:
	// Text, and the SQL in Checks, run as the service account.
	Inline bool `json:"inline,omitempty"`
	// Database is the current one while an Inline query runs.
	Database string `json:"database,omitempty"`

	// TimesInID says that the server ignored the definer of a view with parameters. The
	// hidden views have none then, and take the times from the query id.
	TimesInID bool `json:"times_in_id,omitempty"`

	Query   string       `json:"query"`             // the hidden view's name
	Text    string       `json:"text"`              // the query as the server shows it
	Columns []string     `json:"columns"`           // of the query
	Sources []chsql.Name `json:"sources,omitempty"` // the tables that it reads, where known
	Definer string       `json:"definer,omitempty"` // "" for SQL SECURITY NONE
	// Limits are the settings that the server ignores inside a view, so they
	// go on the INSERT around it.
	Limits map[string]string `json:"limits,omitempty"`

	// Timed says that the query calls one of the time functions.
	Timed bool `json:"timed,omitempty"`
	// Incremental says that the query calls refresh_from() or refresh_to().
	Incremental bool `json:"incremental,omitempty"`
	// RangeOfDays says that range_column is a Date, so align defaults to a day.
	RangeOfDays bool `json:"range_of_days,omitempty"`

	// Table is the column list and storage clause, as they were defined.
	Table   string `json:"table"`
	Comment string `json:"comment,omitempty"`
	// Inferred says that there was no column list, so columns follow the query.
	Inferred bool `json:"inferred,omitempty"`
	// Template is a hidden, empty table in the shape that the target gets at
	// the next refresh, unless Storage.Template says that it has.
	Template string `json:"template,omitempty"`

	Checks Checks `json:"checks,omitzero"`

	Job *Job `json:"job,omitempty"`
}

// Job marks the body of a scheduled statement. Text is the statement, and Definer
// who scheduled it. If Text has been masked, Query is a hidden view that gives it whole.
type Job struct {
	Database string `json:"database"` // the current one while it runs
}

// Checks are the settings that hold SQL, in the form in which they run. An Inline
// body has queries in the place of their hidden views.
type Checks struct {
	PublishIf     string   `json:"publish_if,omitempty"`     // with each subquery replaced by a hidden view
	CompleteUntil string   `json:"complete_until,omitempty"` // a hidden view's name
	RunIf         string   `json:"run_if,omitempty"`         // likewise
	Database      string   `json:"database,omitempty"`       // as in Body
	Views         []string `json:"views,omitempty"`          // every hidden view of the three
}

// TimeArguments hands the time functions' values on to a hidden view that uses them.
func (b *Body) TimeArguments() string {
	if b.TimesInID {
		return ""
	}
	return "(chrefresh_time = {chrefresh_time:UInt32}, chrefresh_from = {chrefresh_from:UInt32}, chrefresh_to = {chrefresh_to:UInt32})"
}

// ReadCheck is the query for the rows of a check's hidden view. Without the subquery,
// ClickHouse 25.8 looks for the tuple's elements among that view's columns.
func (b *Body) ReadCheck(hidden chsql.Name) string {
	return "SELECT untuple(chrefresh_row) FROM (SELECT * FROM " + hidden.SQL() + b.TimeArguments() + ")"
}

// HiddenViews names the views in the store's database that run as the definer.
func (b *Body) HiddenViews() []string {
	if b.Query == "" {
		return slices.Clone(b.Checks.Views)
	}
	return append([]string{b.Query}, b.Checks.Views...)
}

// Hidden names all that the definition keeps in the store's database.
func (b *Body) Hidden() []string {
	if b.Template == "" {
		return b.HiddenViews()
	}
	return append(b.HiddenViews(), b.Template)
}

// Security is the clause that makes a view run with the definer's rights.
func (b *Body) Security() string {
	if b.Definer == "" {
		return "SQL SECURITY NONE"
	}
	return "DEFINER = " + chsql.ShortIdentifier(b.Definer) + " SQL SECURITY DEFINER"
}

// ForwardingView is the part of a CREATE MATERIALIZED VIEW that makes it a second name
// for a table: reads and inserts pass through it, with the definer's rights.
// Its query, which has the selected columns, has no source, so it never adds a row.
func (b *Body) ForwardingView(to chsql.Name, elements string, selected []chsql.Column) string {
	head := "TO " + to.SQL() + " (" + elements + ") "
	if b.Inline {
		return head + "AS " + b.NoRows(selected[:1])
	}
	return head + b.Security() + " AS " + chsql.NoRows(selected)
}

// NoRows is chsql.NoRows, in words that the body's server has.
func (b *Body) NoRows(columns []chsql.Column) string {
	if !b.Inline {
		return chsql.NoRows(columns)
	}
	return "SELECT " + chsql.List(columns, func(c chsql.Column) string {
		return "arrayJoin(CAST([] AS Array(" + c.Type + "))) AS " + chsql.Identifier(c.Name)
	})
}
