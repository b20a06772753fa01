package control

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/access"
	"github.com/chrefresh/chrefresh/proxy/control/backup"
	"github.com/chrefresh/chrefresh/proxy/control/ddl"
	"github.com/chrefresh/chrefresh/proxy/control/deploy"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/session"
	"github.com/chrefresh/chrefresh/store/message"
)

// runCall runs a command that is spelled as a function. The client sent a SELECT,
// so it gets a row.
func runCall(ctx context.Context, r *request.Request, s *parser.Call) (session.Reply, error) {
	column := chsql.Identifier(cmp.Or(s.Alias, s.Function))
	reply := session.Reply{Query: "SELECT 'Ok' AS " + column}
	// Tools ask for a query's columns with LIMIT 0, and then run it.
	if !s.NoRows || s.Function == "chrefresh_explain" {
		args, err := evaluate(ctx, r, s.Args)
		if err != nil {
			return session.Reply{}, err
		}
		result, err := call(ctx, r, s, args, column)
		if err != nil {
			return session.Reply{}, err
		} else if result.Query != "" {
			reply = result
		}
	}
	if s.Limit != "" && !strings.HasPrefix(reply.Query, "EXISTS") && !strings.HasPrefix(reply.Query, "SHOW") {
		reply.Query = "SELECT * FROM (" + reply.Query + "\n) " + s.Limit
	}
	reply.Query += "\n" + s.Tail
	return reply, nil
}

// call gives a query if the function has a result of its own.
func call(ctx context.Context, r *request.Request, s *parser.Call, args [3]string, column string) (reply session.Reply, err error) {
	count := func(names []chsql.Name, err error) (session.Reply, error) {
		return session.Reply{Query: fmt.Sprintf("SELECT toUInt64(%d) AS %s", len(names), column)}, err
	}
	switch s.Function {
	case "chrefresh":
		return unwrap(ctx, r, args[0])
	case "chrefresh_plan":
		return deploy.Plan(ctx, r, args[0])
	case "chrefresh_explain":
		return explain(ctx, r, args[0])
	case "chrefresh_restore":
		return count(backup.Finish(ctx, r, args[0], args[1]))
	case "chrefresh_forget":
		return count(backup.Forget(ctx, r, args[0]))
	case "chrefresh_schedule":
		return reply, ddl.Schedule(ctx, r, ddl.Job{Name: args[0], Clause: args[1], Statement: args[2]}, ddl.Options{})
	case "chrefresh_unschedule":
		return reply, ddl.Unschedule(ctx, r, args[0])
	}
	name, err := qualified(ctx, r, args[0])
	if err != nil {
		return reply, err
	}
	record, err := controlled(ctx, r, name)
	if err != nil {
		return reply, err
	}
	switch s.Function {
	case "chrefresh_backfill":
		err = backfill(ctx, r, record, args[1], args[2])
	case "chrefresh_refresh":
		err = cascade(ctx, r, record, args[1])
	case "chrefresh_rebuild":
		err = rebuild(ctx, r, record, args[1])
	case "chrefresh_set_watermark":
		err = setWatermark(ctx, r, record, args[1], args[2])
	case "chrefresh_rollback":
		err = rollback(ctx, r, record)
	}
	return reply, err
}

// evaluate has the user's session give the expressions' values. A time comes with its offset.
func evaluate(ctx context.Context, r *request.Request, args []parser.Argument) (values [3]string, err error) {
	for i, arg := range args {
		if values[i] = arg.Text; !arg.IsExpression {
			continue
		}
		expression := "(" + arg.Text + "\n)"
		row, err := r.User.Row(ctx, "SELECT toTypeName("+expression+"), ifNull(toString("+expression+"), ''), toString(isNull("+expression+"))")
		switch {
		case err != nil:
			return values, err
		case row[2] != "0":
			return values, chsql.Errorf(chsql.BadArguments, "Argument %d is NULL", i+1)
		case !parser.IsTimeType(row[0]) || parser.IsDateType(row[0]):
			values[i] = row[1]
			continue
		}
		if row, err = r.User.Row(ctx, "SELECT toString(assumeNotNull(toUInt32("+expression+")))"); err != nil {
			return values, err
		}
		seconds, err := strconv.ParseInt(row[0], 10, 64)
		if err != nil {
			return values, err
		}
		values[i] = time.Unix(seconds, 0).UTC().Format(time.RFC3339)
	}
	return values, nil
}

// unwrap runs the statement inside chrefresh('…'). The reply has a query if
// that statement has a result.
func unwrap(ctx context.Context, r *request.Request, text string) (session.Reply, error) {
	inner := new(*r)
	inner.Text, inner.Params = text, nil
	statement, err := parser.Parse(text, nil)
	if err != nil {
		return session.Reply{}, err
	}
	if call, ok := statement.(*parser.Call); statement == nil || ok && call.Function == "chrefresh" {
		return session.Reply{}, chsql.Errorf(chsql.BadArguments, "chrefresh('…') takes a statement about refreshable views: send any other as it is")
	}
	reply, err := handle(ctx, inner, statement)
	if err != nil {
		return session.Reply{}, err
	}
	switch statement.(type) {
	case *parser.ShowCreate, *parser.ExistsView, *parser.ExistsTable, *parser.Read, *parser.Call, *parser.Backup:
		reply.Query, reply.Forward = strings.TrimRight(cmp.Or(reply.Query, text), "; \t\r\n"), false
	default:
		if reply.Forward {
			_, err = r.User.Run(ctx, text)
		}
	}
	return reply, err
}

func qualified(ctx context.Context, r *request.Request, text string) (chsql.Name, error) {
	name, err := parser.ParseName(text)
	if err != nil {
		return name, err
	}
	return r.User.Qualify(ctx, name)
}

func explain(ctx context.Context, r *request.Request, text string) (session.Reply, error) {
	name, err := qualified(ctx, r, text)
	if err != nil {
		return session.Reply{}, err
	}
	record, err := viewFor(ctx, r, access.ShowColumns, name)
	if err != nil {
		return session.Reply{}, err
	}
	facts, err := r.Leader.Ask(ctx, message.Command{Explain: record.Definition.ID})
	table := session.Table{Name: "_chrefresh_facts", Columns: []string{"name", "value"}}
	for _, fact := range facts {
		table.Rows = append(table.Rows, []string{fact.Name, fact.Value})
	}
	return session.Reply{Query: "SELECT name, value FROM " + table.Name, Tables: []session.Table{table}}, err
}
