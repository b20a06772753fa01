// Package project owns a folder of SQL files as the truth about views: reading it, the plan that
// compares it with what chrefresh has, and applying that. It is a client, with a user's account.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control/deploy"
)

// maxFileSize keeps a dump that lies among the files from being read whole.
const maxFileSize = 64 << 20

// place is where a statement stands.
type place struct {
	path string
	parser.Piece
}

// item is a view or a job of the files.
type item struct {
	deploy.Definition
	place
	database string // the current one there
	target   chsql.Name
	parents  []chsql.Name // in DEPENDS ON
	needs    []chsql.Name // those, and the tables that it reads
	// state are the statements that follow it only when it is new: its stop and its watermark.
	state  []place
	effect deploy.Effect
}

var (
	placeInError = regexp.MustCompile(`\(line (\d+), col`)
	nameInError  = regexp.MustCompile("[`']([^`'\\s]+)[`']|(?:function|Table|Database) ([\\w.]+)")
)

// blame gives an error the file and the line: that which it names, or that of the unknown name, or the statement's first.
func (p place) blame(err error) error {
	e := chsql.AsError(err)
	line, message := p.Line, e.Message
	if match := placeInError.FindStringSubmatch(message); match != nil {
		within, _ := strconv.Atoi(match[1])
		line += within - 1
		message = strings.Replace(message, match[0], fmt.Sprintf("(line %d, col", line), 1)
	} else if match := nameInError.FindStringSubmatch(message); match != nil && chsql.HasCode(e, chsql.UnknownIdentifier, chsql.UnknownFunction, chsql.UnknownTable) {
		line += parser.LineOf(p.Text, match[1]+match[2])
	}
	return fmt.Errorf("%s:%d: %s", p.path, line, message)
}

// findFiles takes a file whatever its name, and of a folder the .sql files that are not hidden.
func findFiles(paths []string) (files []string, err error) {
	seen := map[string]bool{}
	var add func(path string, isGiven bool) error
	add = func(path string, isGiven bool) error {
		isSQL := strings.EqualFold(filepath.Ext(path), ".sql")
		info, err := os.Stat(path)
		if err != nil && !isGiven && !isSQL { // a link to nothing
			return nil
		} else if err != nil {
			return err
		}
		resolved, err := filepath.EvalSymlinks(path)
		if err == nil {
			resolved, err = filepath.Abs(resolved)
		}
		if err != nil || seen[resolved] || !info.IsDir() && !isGiven && !isSQL {
			return err
		}
		if seen[resolved] = true; !info.IsDir() {
			files = append(files, path)
			return nil
		}
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if err == nil && !strings.HasPrefix(entry.Name(), ".") {
				err = add(filepath.Join(path, entry.Name()), false)
			}
		}
		return err
	}
	for _, path := range paths {
		if err := add(path, true); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// readText goes by a byte-order mark, and otherwise takes UTF-8.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", path, err)
	case len(content) > maxFileSize:
		return "", fmt.Errorf("%s: the file has more than %d MiB", path, maxFileSize>>20)
	}
	for n, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf("%s:%d: the file is not UTF-8: save it so", path, n+1)
		}
	}
	return text, nil
}

// files are what a project's files say.
type files struct {
	items     []*item
	named     map[chsql.Name]*item
	databases map[string]bool
	state     map[chsql.Name][]place
}

// readFiles reports every wrong statement. Each file begins in the database.
func readFiles(paths []string, database string) (*files, error) {
	found, err := findFiles(paths)
	if err != nil {
		return nil, err
	}
	f := &files{named: map[chsql.Name]*item{}, databases: map[string]bool{}, state: map[chsql.Name][]place{}}
	var errs []error
	for _, path := range found {
		text, err := readText(path)
		errs = append(errs, err)
		current := database
		for _, piece := range parser.Split(text) {
			if used, ok := parser.ParseUse(piece.Text); ok {
				current = used
			} else if err := f.add(place{path, piece}, current); err != nil {
				errs = append(errs, place{path, piece}.blame(err))
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, name := range slices.SortedFunc(maps.Keys(f.state), chsql.Name.Compare) {
		if f.named[name] == nil {
			return nil, f.state[name][0].blame(fmt.Errorf("the files do not define %s", name))
		}
		f.named[name].state = f.state[name]
	}
	if len(f.items) == 0 {
		return nil, fmt.Errorf("no .sql file in %s defines a view or a job", strings.Join(paths, ", "))
	}
	return f, nil
}

func (f *files) add(p place, database string) error {
	statement, err := parser.Parse(p.Text, nil)
	if err != nil {
		return err
	}
	switch s := statement.(type) {
	case *parser.System:
		if s.Verb == view.Stop && !s.Name.IsZero() {
			f.state[s.Name.In(database)] = append(f.state[s.Name.In(database)], p)
			return nil
		}
	case *parser.Call:
		switch s.Function {
		case "chrefresh":
			p.Text = s.Args[0].Text
			return f.add(p, database)
		case "chrefresh_set_watermark":
			name, err := parser.ParseName(s.Args[0].Text)
			if err == nil && !s.Args[1].IsExpression {
				_, err = parser.ParseTime(s.Args[1].Text, time.UTC)
			}
			f.state[name.In(database)] = append(f.state[name.In(database)], p)
			return err
		}
	}
	d, ok, err := deploy.Read(statement, database)
	switch other := f.named[d.Name]; {
	case err != nil:
		return err
	case !ok:
		return errors.New("expected CREATE MATERIALIZED VIEW … REFRESH, SELECT chrefresh_schedule(…) or USE: send any other statement with a client")
	case other != nil:
		return fmt.Errorf("%s is defined in %s:%d too", d.Name, other.path, other.Line)
	case parser.IsMasked(p.Text):
		return fmt.Errorf("fill in what is %s", chsql.Masked)
	}
	it := &item{Definition: d, place: p, database: database, target: d.Name}
	f.items, f.named[d.Name], f.databases[d.Name.Database] = append(f.items, it), it, true
	return it.findNeeds()
}

func (it *item) findNeeds() (err error) {
	var clause view.Clause
	queries := []string{}
	if it.View != nil {
		clause, queries, it.target = it.View.Refresh, []string{it.View.Query}, cmp.Or(it.View.To.In(it.database), it.Name)
	} else if clause, err = parser.ParseJobClause(it.Job.Clause); err != nil {
		return err
	}
	for _, parent := range clause.DependsOn {
		it.parents = append(it.parents, parent.In(it.database))
	}
	for _, check := range []string{clause.Settings.PublishIf, clause.Settings.CompleteUntil, clause.Settings.RunIf} {
		if check != "" {
			queries = append(queries, parser.AsQuery(check))
		}
	}
	it.needs = slices.Clone(it.parents)
	for _, query := range queries {
		sources, _ := parser.Sources(query, it.database)
		it.needs = append(it.needs, sources...)
	}
	return nil
}
