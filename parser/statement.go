// Package parser owns SQL text: it tells our statements from the rest, and
// turns them into typed values. What ClickHouse will run, such as a view's
// query or engine clause, is cut from the text as the user typed it. The
// package does no I/O.
//
// Its API uses internal types and serves chrefresh's own command: it is no
// promise to other programs.
package parser

import (
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// Statement is a statement that is ours, or that is ours if it names one of our views.
type Statement interface{ statement() }

// CreateView is CREATE or ATTACH MATERIALIZED VIEW … REFRESH.
type CreateView struct {
	OrReplace, IfNotExists bool
	Attaches               bool // it has ATTACH for CREATE
	Name                   chsql.Name
	UUID, Cluster          string
	Refresh                view.Clause
	To                     chsql.Name
	Table                  Table
	Empty                  bool
	Security               Security
	// Query passes CheckQuery. It is as typed, except that SETTINGS after a
	// SELECT in parentheses get a SELECT * around it, to be valid as a subquery.
	Query string
}

// ServersView is a definition in a form that only the server can run.
type ServersView struct {
	Form    string
	Parents []chsql.Name
	// Then is what else it is: a *Move, a *Read or nil.
	Then Statement
}

// Table is the part of a CREATE that follows the name.
type Table struct {
	Elements []Element
	// Engine is the engine's name, or "" if none was given.
	Engine     string
	EngineArgs []string
	// Storage is the text from ENGINE (or from ORDER BY and the like) to the
	// end of the table's SETTINGS.
	Storage string
	Comment string
}

// Element is one item of a column list.
type Element struct {
	Column string // the column's name; "" for an index, projection, constraint or key
	Text   string
}

// Security is DEFINER and SQL SECURITY.
type Security struct {
	Definer string // "" for CURRENT_USER or none
	Mode    string // "", "DEFINER", "INVOKER" or "NONE"
}

// Alter is an ALTER TABLE with at least one of the actions below.
type Alter struct {
	Name     chsql.Name
	Cluster  string
	Refresh  *view.Clause
	Query    *string
	Comment  *string
	Security *Security
	// Settings are the actions on settings of the REFRESH clause: "name = value", or "name = DEFAULT" for RESET.
	Settings []string
	// KeepsSettings says that Refresh came without SETTINGS.
	KeepsSettings bool
	// Others holds the text of each further action.
	Others []string
	// Reshapes says that the statement is a Reshape too.
	Reshapes bool
	// Read is set if the new query has one.
	Read *Read
	// Err is what is wrong with the actions. It counts only if the view is
	// ours; otherwise the server judges.
	Err error
}

// Reshape is any other ALTER TABLE that changes a table's definition, rather
// than its rows.
type Reshape struct{ Name chsql.Name }

// Move is a statement that can take a table away from its name, or bring one
// there: DROP, RENAME, EXCHANGE, DETACH and ATTACH of tables, views and
// databases, and [CREATE OR] REPLACE of a table or of a view that is not ours.
// TRUNCATE DATABASE counts as a DROP.
type Move struct {
	Verb    string // "DROP", "RENAME", "EXCHANGE", "DETACH", "ATTACH" or "REPLACE"
	Cluster string
	// Names and Databases hold every name in the statement, in its order.
	Names     []chsql.Name
	Databases []string
	// OfView says that the statement has the word VIEW where it could have TABLE.
	OfView bool
	// Text is the statement with its parameters filled in, and AsTable the same
	// with TABLE for VIEW.
	Text, AsTable string
	// Synced is AsTable with SYNC, if it is a DROP without.
	Synced string
	// Read is set if Text makes a table from a query that is a Read.
	Read *Read
}

// ShowCreate is SHOW CREATE [TABLE | VIEW].
type ShowCreate struct {
	Name chsql.Name
	Tail string // its FORMAT and SETTINGS clauses
}

// ExistsTable is EXISTS for what may be one of our system tables.
type ExistsTable ExistsView

// ExistsView is EXISTS VIEW.
type ExistsView struct {
	Name chsql.Name
	Tail string // its FORMAT and SETTINGS clauses
}

// System is SYSTEM … VIEW or VIEWS, in any of the server's spellings.
type System struct {
	Verb view.Verb
	Name chsql.Name // zero for all views
	// Bare marks the spellings without the word VIEW, which reach other kinds of table too.
	Bare bool
}

// Call is a command spelled as a function: SELECT chrefresh(…), SELECT chrefresh_backfill(…).
type Call struct {
	Function string // in lower case
	Args     []Argument
	Alias    string
	Limit    string // its LIMIT clause
	NoRows   bool   // that is LIMIT 0, by which tools ask for the columns alone
	Tail     string // its FORMAT and SETTINGS clauses
}

// Argument is a string's value, or else the text of an expression.
type Argument struct {
	Text         string
	IsExpression bool
}

// Undrop is UNDROP TABLE.
type Undrop struct {
	Name chsql.Name
	Text string // with its parameters filled in
}

func (*ServersView) statement() {}
func (*ExistsTable) statement() {}
func (*Undrop) statement()      {}
func (*CreateView) statement()  {}
func (*Alter) statement()       {}
func (*Reshape) statement()     {}
func (*Move) statement()        {}
func (*ShowCreate) statement()  {}
func (*ExistsView) statement()  {}
func (*System) statement()      {}
func (*Call) statement()        {}
