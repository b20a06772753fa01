// Package deploy owns chrefresh_plan, by which the commands plan and apply ask what definitions
// would do. It changes nothing, and has the user's rights. Its argument and its result are JSON.
package deploy

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/ddl"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// Question is the function's argument. Without statements it asks for the views that there are.
type Question struct {
	Statements [][]byte `json:"statements"`
	// Assumed are the views that earlier definitions would make, or give other columns.
	Assumed []Shape `json:"assumed"`
}

// Shape is a view's columns.
type Shape struct {
	Name    chsql.Name     `json:"name"`
	Columns []chsql.Column `json:"columns"`
}

// Answer is the function's result.
type Answer struct {
	Database string   `json:"database"` // the session's
	Views    []View   `json:"views"`
	Effects  []Effect `json:"effects"` // one for each statement
}

// View is a view or a job that exists.
type View struct {
	Name, Target chsql.Name
	Cluster      string
	IsJob        bool
	// Needs are the views that it depends on, and the tables that it reads.
	Needs []chsql.Name
}

// Action is what a definition would do to its view.
type Action string

// The actions.
const (
	Unchanged Action = "unchanged"
	Create    Action = "new"
	Alter     Action = "altered"
	Rebuild   Action = "rebuilt"
)

// Effect is that of one definition.
type Effect struct {
	Action   Action       `json:"action"`
	Refusal  *chsql.Error `json:"refusal,omitempty"`
	Old, New string       `json:",omitempty"`
	Adopts   bool         `json:"adopts,omitempty"`
	// Columns are set if they would be others than now.
	Columns []chsql.Column `json:"columns,omitempty"`
}

// Plan answers a Question.
func Plan(ctx context.Context, r *request.Request, argument string) (session.Reply, error) {
	var q Question
	if err := json.Unmarshal([]byte(argument), &q); err != nil {
		return session.Reply{}, chsql.Errorf(chsql.BadArguments, "chrefresh_plan is for the commands chrefresh plan and apply, of this release")
	}
	if err := loop.Steps(ctx, r.Leader.Sync, r.User.Identify); err != nil {
		return session.Reply{}, err
	}
	answer, err := Answer{Database: r.User.Database}, error(nil)
	if len(q.Statements) == 0 {
		answer.Views, err = list(ctx, r)
	} else {
		answer.Effects, err = effects(ctx, r, q)
	}
	if err != nil {
		return session.Reply{}, err
	}
	text, err := json.Marshal(answer)
	table := session.Table{Name: "_chrefresh_plan", Columns: []string{"answer"}, Rows: [][]string{{string(text)}}}
	return session.Reply{Query: "SELECT answer FROM " + table.Name, Tables: []session.Table{table}}, err
}

func list(ctx context.Context, r *request.Request) (views []View, err error) {
	records := r.Catalog.All()
	defined, err := r.User.Reach(ctx, access.ShowColumns, view.Names(records))
	for _, record := range defined.Filter(records) {
		if d := record.Definition; !record.State.Detached {
			views = append(views, View{Name: d.Name, Target: d.Target(), Cluster: d.Cluster, IsJob: d.IsJob(), Needs: slices.Concat(d.Refresh.DependsOn, d.Body.Sources)})
		}
	}
	return views, err
}

// Definition is a statement that defines a view or a job.
type Definition struct {
	Name chsql.Name
	View *parser.CreateView
	Job  *ddl.Job
}

// Read gives false for any other statement.
func Read(statement parser.Statement, database string) (d Definition, ok bool, err error) {
	switch s := statement.(type) {
	case *parser.CreateView:
		return Definition{Name: s.Name.In(database), View: s}, true, nil
	case *parser.ServersView:
		return d, false, chsql.Errorf(chsql.NotImplemented, "Only the server can run a view with %s, so it has no place in a plan", s.Form)
	case *parser.Call:
		if s.Function != "chrefresh_schedule" {
			break
		}
		if slices.ContainsFunc(s.Args, func(a parser.Argument) bool { return a.IsExpression }) {
			return d, false, chsql.Errorf(chsql.BadArguments, "In a file, the arguments of chrefresh_schedule must be plain strings")
		}
		name, err := parser.ParseName(s.Args[0].Text)
		return Definition{Name: name.In(database), Job: &ddl.Job{Name: s.Args[0].Text, Clause: s.Args[1].Text, Statement: s.Args[2].Text}}, true, err
	}
	return d, false, nil
}
