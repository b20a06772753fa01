package project

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/control/deploy"
)

const (
	// connections is how many statements are under way at once.
	connections = 4
	// batchSize is how many definitions one question has, and batchBytes how much of a statement's MiB they may take.
	batchSize, batchBytes = 100, 400 << 10
)

// Plan is what the files would change.
type Plan struct {
	conn   *upstream.Conn
	files  *files
	graph  *graph
	levels [][]*item
	pruned []deploy.View // children first
}

// NewPlan checks every definition, and changes nothing.
func NewPlan(ctx context.Context, conn *upstream.Conn, paths []string, prune bool) (*Plan, error) {
	p := &Plan{conn: conn}
	// This comes first, so that no definition's password goes to a server that would log it.
	present, err := p.ask(ctx, "", deploy.Question{})
	if chsql.HasCode(err, chsql.UnknownFunction) {
		return nil, fmt.Errorf("%s is not chrefresh, or is an earlier release: give --server the port of its --listen", conn.Addr())
	} else if err != nil {
		return nil, err
	}
	if p.files, err = readFiles(paths, present.Database); err != nil {
		return nil, err
	}
	views := map[chsql.Name]deploy.View{}
	for _, v := range present.Views {
		if views[v.Name] = v; prune && p.files.databases[v.Name.Database] && p.files.named[v.Name] == nil {
			p.pruned = append(p.pruned, v)
		}
	}
	for _, it := range p.files.items {
		views[it.Name] = deploy.View{Name: it.Name, Target: it.target, Needs: it.needs}
	}
	p.graph = newGraph(views)
	slices.SortFunc(p.pruned, func(a, b deploy.View) int { return p.graph.compare(b.Name, a.Name) })
	items := slices.SortedFunc(slices.Values(p.files.items), func(a, b *item) int { return p.graph.compare(a.Name, b.Name) })
	for i, it := range items {
		if i == 0 || p.graph.levels[it.Name] != p.graph.levels[items[i-1].Name] {
			p.levels = append(p.levels, nil)
		}
		p.levels[len(p.levels)-1] = append(p.levels[len(p.levels)-1], it)
	}
	errs := p.checkTogether(views)
	for _, level := range p.levels {
		if err := p.foresee(ctx, level); err != nil {
			return nil, err
		}
	}
	for _, it := range p.files.items {
		if it.effect.Refusal != nil {
			errs = append(errs, it.blame(it.effect.Refusal))
		}
	}
	return p, errors.Join(errs...)
}

// checkTogether finds what is wrong with no definition alone.
func (p *Plan) checkTogether(views map[chsql.Name]deploy.View) (errs []error) {
	goes, replaces := map[chsql.Name]bool{}, map[chsql.Name]*item{}
	for _, v := range p.pruned {
		goes[v.Name] = true
	}
	for _, it := range p.files.items {
		for _, need := range it.needs {
			if _, exists := views[need]; goes[need] {
				errs = append(errs, it.blame(fmt.Errorf("%s needs %s, which --prune would drop", it.Name, need)))
			} else if !exists && slices.Contains(it.parents, need) {
				errs = append(errs, it.blame(fmt.Errorf("%s depends on %s, which is no view or job, and is not in the files", it.Name, need)))
			}
		}
		if it.View == nil || it.View.Refresh.Append {
			continue
		}
		if other := replaces[it.target]; other != nil {
			errs = append(errs, it.blame(fmt.Errorf("%s replaces the rows of %s too, in %s:%d", other.Name, it.target, other.path, other.Line)))
		}
		replaces[it.target] = it
	}
	return errs
}

// foresee asks about definitions whose parents have been asked about. It leaves out those under one that is wrong.
func (p *Plan) foresee(ctx context.Context, level []*item) error {
	batches, ctx := errgroup.WithContext(ctx)
	batches.SetLimit(connections)
	byDatabase := map[string][]*item{}
	for _, it := range level {
		isWrong := func(name chsql.Name) bool {
			parent := p.files.named[name]
			return parent != nil && parent.effect.Action == "" && p.graph.levels[name] < p.graph.levels[it.Name]
		}
		if !slices.ContainsFunc(p.graph.parents[it.Name], isWrong) {
			byDatabase[it.database] = append(byDatabase[it.database], it)
		}
	}
	for database, items := range byDatabase {
		for len(items) > 0 {
			q, n := p.question(items)
			batch := items[:n]
			items = items[n:]
			batches.Go(func() error {
				answer, err := p.ask(ctx, database, q)
				if chsql.IsException(err) {
					return batch[0].blame(err)
				}
				for i := range min(len(batch), len(answer.Effects)) {
					batch[i].effect = answer.Effects[i]
				}
				return err
			})
		}
	}
	return batches.Wait()
}

// question is about the first n items.
func (p *Plan) question(items []*item) (q deploy.Question, n int) {
	assumed := map[chsql.Name]bool{}
	for size := 0; n < min(len(items), batchSize) && (n == 0 || size+len(items[n].Text) < batchBytes); n++ {
		it := items[n]
		q.Statements, size = append(q.Statements, []byte(it.Text)), size+len(it.Text)
		for _, name := range it.needs {
			if parent := p.files.named[name]; parent != nil && p.graph.levels[name] < p.graph.levels[it.Name] && parent.effect.Columns != nil && !assumed[name] {
				q.Assumed, assumed[name] = append(q.Assumed, deploy.Shape{Name: name, Columns: parent.effect.Columns}), true
				size += 64 * len(parent.effect.Columns)
			}
		}
	}
	return q, n
}

func (p *Plan) ask(ctx context.Context, database string, q deploy.Question) (answer deploy.Answer, err error) {
	argument, err := json.Marshal(q)
	if err != nil {
		return answer, err
	}
	text, err := upstream.One[string](ctx, p.conn, upstream.Request{
		SQL: "SELECT chrefresh_plan(" + chsql.Literal(string(argument)) + ")", Database: database, Deadline: upstream.Endless,
	})
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal([]byte(text), &answer)
	return answer, err
}

// changed are the items of a level that are not as they are to be.
func changed(level []*item) []*item {
	return slices.DeleteFunc(slices.Clone(level), func(it *item) bool { return it.effect.Action == deploy.Unchanged })
}

// HasChanges reports whether applying it would do anything.
func (p *Plan) HasChanges() bool { return len(p.pruned) > 0 || len(changed(p.files.items)) > 0 }
