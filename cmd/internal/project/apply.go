package project

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/fatih/color"
	"golang.org/x/sync/errgroup"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/deploy"
)

// progressEvery is how often a view that builds is reported on.
const progressEvery = 2 * time.Second

// Apply sends the definitions, parents first. A view is built before those that read it are defined, since they
// may need its new columns. It ends at the first level with a failure, and can be run again.
func (p *Plan) Apply(ctx context.Context, out io.Writer) error {
	if !p.HasChanges() {
		return nil
	}
	a := &applying{conn: p.conn, out: log.New(out, "", 0)}
	var rebuilt []chsql.Name
	for _, level := range p.levels {
		items := changed(level)
		if err := each(items, func(it *item) error { return a.define(ctx, it) }); err != nil {
			return err
		}
		var building []chsql.Name
		for _, it := range items {
			if it.effect.Action == deploy.Rebuild {
				rebuilt = append(rebuilt, it.Name)
			}
			if it.View != nil && (it.effect.Action != deploy.Alter || it.effect.Columns != nil) {
				building = append(building, it.Name)
			}
		}
		if err := a.await(ctx, building, func(name chsql.Name, err error) error {
			return p.files.named[name].blame(fmt.Errorf("%s: %s", name, chsql.AsError(err).Message))
		}); err != nil {
			return err
		}
	}
	for _, v := range p.pruned {
		if err := a.drop(ctx, v); err != nil {
			return fmt.Errorf("%s: %w", v.Name, err)
		}
	}
	following := slices.DeleteFunc(p.graph.downstream(rebuilt...), func(name chsql.Name) bool {
		return slices.Contains(rebuilt, name) || slices.ContainsFunc(p.pruned, func(v deploy.View) bool { return v.Name == name })
	})
	if err := a.await(ctx, following, func(name chsql.Name, err error) error { return fmt.Errorf("%s, downstream: %w", name, err) }); err != nil {
		return err
	}
	a.out.Println(color.New(color.Bold, color.FgGreen).Sprint("Apply complete."))
	return nil
}

// each does all, a few at once and in order, and gives all their errors.
func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(connections)
	errs := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error { errs[i] = do(item); return nil })
	}
	return errors.Join(append(errs, group.Wait())...)
}

type applying struct {
	conn *upstream.Conn
	out  *log.Logger
}

func (a *applying) send(ctx context.Context, database, sql string) error {
	return a.conn.Do(ctx, upstream.Request{SQL: sql, Database: database, Deadline: upstream.Endless})
}

func (a *applying) define(ctx context.Context, it *item) error {
	statements := []place{it.place}
	if it.effect.Action == deploy.Create {
		statements = append(statements, it.state...)
	}
	if it.View != nil {
		statements[0].Text = parser.Replacing(it.Text, len(statements) > 1)
	}
	for _, statement := range statements {
		if err := a.send(ctx, it.database, statement.Text); err != nil {
			return statement.blame(err)
		}
	}
	a.out.Printf("%s: Defined", it.Name)
	return nil
}

func (a *applying) drop(ctx context.Context, v deploy.View) error {
	sql := "DROP VIEW " + v.Name.SQL() + chsql.OnCluster(v.Cluster)
	if v.IsJob {
		sql = "SELECT chrefresh_unschedule(" + chsql.Literal(v.Name.SQL()) + ")"
	}
	if err := a.send(ctx, "", sql); err != nil {
		return err
	}
	a.out.Printf("%s: Dropped", v.Name)
	return nil
}

// await returns once the views have built, and meanwhile says how far they are.
func (a *applying) await(ctx context.Context, names []chsql.Name, blame func(chsql.Name, error) error) error {
	began := time.Now()
	var pending sync.Map
	for _, name := range names {
		pending.Store(name, true)
	}
	var reporter sync.WaitGroup
	defer reporter.Wait()
	reporting, stop := context.WithCancel(ctx)
	defer stop()
	reporter.Go(func() {
		for loop.Pause(reporting, progressEvery); reporting.Err() == nil; loop.Pause(reporting, progressEvery) {
			if err := a.report(reporting, &pending, time.Since(began)); err != nil && reporting.Err() == nil {
				a.out.Printf("Cannot see the progress: %v", err)
			}
		}
	})
	return each(names, func(name chsql.Name) error {
		defer pending.Delete(name)
		switch err := a.send(ctx, "", "SYSTEM WAIT VIEW "+name.SQL()); {
		case chsql.HasCode(err, chsql.AccessDenied):
			a.out.Printf("%s: Not waited for, which takes the grant SYSTEM VIEWS", name)
		case err != nil:
			return blame(name, err)
		default:
			a.out.Printf("%s: Ready after %s", name, time.Since(began).Round(100*time.Millisecond))
		}
		return nil
	})
}

func (a *applying) report(ctx context.Context, pending *sync.Map, elapsed time.Duration) error {
	rows, err := upstream.Rows[struct {
		Name   chsql.Name
		Reason string
		Read   int64
	}](ctx, a.conn, upstream.SQL("SELECT database, view, reason, ifNull(read_rows, 0) FROM system.view_refreshes WHERE status = 'Running' ORDER BY database, view"))
	for _, row := range rows {
		if _, isAwaited := pending.Load(row.Name); isAwaited {
			a.out.Printf("%s: Still building [%s, %s rows read] %s", row.Name, elapsed.Round(time.Second), humanize.Comma(row.Read), row.Reason)
		}
	}
	return err
}
