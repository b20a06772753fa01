// Package view owns the domain types: what a view is, when it is due, and where it
// stands. It does no I/O.
package view

import (
	"crypto/sha256"
	"fmt"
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
	// Behind is the shards' table, if To is Distributed. The user's rights were checked for that one.
	Behind  chsql.Name `json:"behind,omitzero"`
	Cluster string     `json:"cluster,omitempty"` // on which its name was created
	// Logged says that its name is in a Replicated database.
	Logged  bool   `json:"logged,omitempty"`
	Refresh Clause `json:"refresh"`
	Body    *Body  `json:"body"`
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
	Upserts
)

// String is the mode as the log shows it.
func (m Mode) String() string { return [...]string{"Full", "Range", "Append", "Job", "Upsert"}[m] }

// ReplacesSome reports whether a result takes the place of some rows, and the others stay.
func (m Mode) ReplacesSome() bool { return m == ReplacesRange || m == Upserts }

// StaysStale reports whether only a person can put rows right that were computed before a repair further up.
func (m Mode) StaysStale() bool { return m == Appends || m == Upserts }

// HoldsHistory reports whether the view has rows that its next refresh would not give again.
func (d *Definition) HoldsHistory() bool { return d.Mode().ReplacesSome() || d.Mode() == Appends }

// Mode follows from the definition's clauses.
func (d *Definition) Mode() Mode {
	switch {
	case d.IsJob():
		return RunsJob
	case d.Refresh.Append:
		return Appends
	case d.Refresh.Settings.RangeColumn != "":
		return ReplacesRange
	case len(d.Refresh.Settings.UniqueKey) > 0:
		return Upserts
	}
	return ReplacesAll
}

// Overwrites reports whether a refresh removes rows from the target.
func (d *Definition) Overwrites() bool { return d.Mode() == ReplacesAll || d.Mode().ReplacesSome() }

// IsJob reports whether it is a scheduled statement, which has no table.
func (d *Definition) IsJob() bool { return d != nil && d.Body != nil && d.Body.Job != nil }

// ScheduleStatement is the statement that makes a job.
func (d *Definition) ScheduleStatement() string {
	arguments := []string{d.Name.String(), strings.TrimPrefix(d.Refresh.String(), "REFRESH "), d.Body.Text}
	return "SELECT chrefresh_schedule(" + chsql.List(arguments, chsql.Literal) + ")"
}

// Since says in what a definition differs from an earlier one, which may be nil.
func (d *Definition) Since(old *Definition) string {
	parts := func(d *Definition) [6]string {
		if d == nil {
			return [6]string{}
		}
		to := ""
		if !d.To.IsZero() {
			to = d.To.String()
		}
		return [6]string{d.Refresh.String(), to, d.Body.Text, d.Body.Table, d.Body.Definer, d.Body.Comment}
	}
	var lines []string
	was, is := parts(old), parts(d)
	for i, name := range [6]string{"clause", "target", "query", "table", "definer", "comment"} {
		switch {
		case was[i] == is[i] || name == "table" && is[i] == "": // which the server has yet to say
		case old == nil:
			lines = append(lines, name+": "+is[i])
		default:
			lines = append(lines, "old "+name+": "+was[i], "new "+name+": "+is[i])
		}
	}
	return strings.Join(lines, "\n")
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
// Each refresh puts the query into a view that the server runs with the definer's rights.
type Body struct {
	// Inline says that the server had no definers. The query and the checks then run as the service account.
	Inline bool `json:"inline,omitempty"`
	// Database is the one in which an Inline query, or one in a holder, was typed.
	Database string `json:"database,omitempty"`

	Text string `json:"text"` // the query as the server shows it
	// Query names the hidden view that holds the query whole, if Text is masked.
	Query   string       `json:"query,omitempty"`
	Columns []string     `json:"columns"`           // of the query
	Types   []string     `json:"types,omitempty"`   // theirs when it was set
	Sources []chsql.Name `json:"sources,omitempty"` // the tables that it reads, where known
	Definer string       `json:"definer,omitempty"` // "" for SQL SECURITY NONE

	// Typed and Gist are digests of the statement as it came, and of its query. There are none with a password.
	Typed string `json:"typed,omitempty"`
	Gist  string `json:"gist,omitempty"`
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
// who scheduled it.
type Job struct {
	Database string `json:"database"` // the current one while it runs
}

// Checks are to the settings that hold SQL what Query and Database are to the query.
type Checks struct {
	PublishIf     string `json:"publish_if,omitempty"`
	CompleteUntil string `json:"complete_until,omitempty"`
	RunIf         string `json:"run_if,omitempty"`
	Database      string `json:"database,omitempty"`
}

// ProfilePrefix begins the name of each ProfileView.
const ProfilePrefix = "hidden_profile_"

// ProfileView names the hidden view that shows the definer's settings. A server that refuses to
// drop a definer says this name, so it ends in the view's, as far as a file name has room.
func (d *Definition) ProfileView() string {
	sum := sha256.Sum256([]byte(string(d.ID) + d.Body.Definer))
	name := d.Name.Database + "." + d.Name.Table
	return fmt.Sprintf(ProfilePrefix+"%x_of_%s", sum[:16], strings.ToValidUTF8(name[:min(len(name), 48)], ""))
}

// WitnessPrefix begins the name of each Witness.
const WitnessPrefix = "witness_"

// Witness names the object in which a view or job whose work must not be repeated notes its last intent.
func (d *Definition) Witness() string {
	return WitnessPrefix + strings.ReplaceAll(string(d.ID), "-", "")
}

// Hidden names all that the definition keeps in the store's database.
func (d *Definition) Hidden() []string {
	b := d.Body
	names := []string{b.Query, b.Checks.PublishIf, b.Checks.CompleteUntil, b.Checks.RunIf, b.Template}
	if !b.Inline {
		names = append(names, d.ProfileView())
	}
	if !d.Overwrites() {
		names = append(names, d.Witness())
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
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
