package refresh

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/parser"
)

// maxSources bounds the tables and views that one fingerprint looks at.
const maxSources = 200

// errDoubt says that the result may change while the source tables do not.
var errDoubt = errors.New("cannot tell whether the sources changed")

// bareTime finds the functions of time that need no parentheses.
var bareTime = regexp.MustCompile(`(?i)\b(now|today|curdate|current_(date|time|timestamp)|localtime\w*|utc_timestamp)\b`)

// skipUnchanged applies skip_if_unchanged. The fingerprint is taken before the
// query runs, so a write that comes between causes one more refresh, not one less.
func (a *attempt) skipUnchanged(ctx context.Context) error {
	body := a.Definition.Body
	if !a.Definition.Refresh.Settings.SkipIfUnchanged || body.Timed || body.Inline {
		return nil
	}
	sum := sha256.New()
	fmt.Fprintln(sum, body.Query, body.Definer)
	f := fingerprint{conn: a.conn, sum: sum, seen: map[chsql.Name]bool{}}
	err := f.query(ctx, body.Text)
	if err == nil {
		err = f.checkFunctions(ctx)
	}
	var clock [][]string
	if err == nil {
		clock, err = a.conn.Rows(ctx, "SELECT toUnixTimestamp(now()), toUnixTimestamp(now() - uptime())")
	}
	switch {
	case errors.Is(err, errDoubt):
		return nil
	case chsql.IsException(err): // refreshing is safe all the same
		a.remark = "skip_if_unchanged could not look at the sources: " + chsql.AsError(err).Error()
		return nil
	case err != nil:
		return err
	}
	// A server that restarts may use the numbers of dropped parts again, so a
	// fingerprint says when it was taken. The times are digits of equal length.
	digest, now, started := hex.EncodeToString(sum.Sum(nil)), clock[0][0], clock[0][1]
	a.intent.Fingerprint = digest + " " + now
	if old, taken, _ := strings.Cut(a.Storage.Fingerprint, " "); old == digest && taken >= started && !a.State.Attempt.Forced {
		return skipped("no source table changed")
	}
	return nil
}

// fingerprint sums up all that a query's result depends on.
type fingerprint struct {
	conn      *upstream.Conn
	sum       io.Writer
	seen      map[chsql.Name]bool
	functions []string
}

func (f *fingerprint) query(ctx context.Context, sql string) error {
	sources, complete := parser.Sources(sql, "")
	if !complete || bareTime.MatchString(sql) {
		return errDoubt
	}
	f.functions = append(f.functions, parser.Functions(sql)...)
	for _, name := range sources {
		if err := f.table(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (f *fingerprint) table(ctx context.Context, name chsql.Name) error {
	if f.seen[name] {
		return nil
	}
	if f.seen[name] = true; len(f.seen) > maxSources {
		return errDoubt
	}
	t, err := f.conn.Table(ctx, name)
	if err != nil {
		return err
	}
	fmt.Fprintln(f.sum, t.UUID, t.Create)
	switch {
	case t.Engine == "View":
		return f.query(ctx, t.Select)
	case t.Engine == "MaterializedView":
		target, err := rowsOf(t)
		if err != nil {
			return err
		}
		return f.table(ctx, target)
	case hasParts(t.Engine):
		return f.parts(ctx, t)
	}
	return errDoubt
}

// parts adds what an insert, a mutation or a drop changes.
func (f *fingerprint) parts(ctx context.Context, t upstream.Table) error {
	table, err := parser.ParseTable(t.Create)
	if err != nil {
		return err
	}
	for _, e := range table.Elements {
		if _, expression, ok := strings.Cut(e.Text, " ALIAS "); ok { // computed when it is read
			if parser.CheckExpression(expression) != nil || bareTime.MatchString(expression) {
				return errDoubt
			}
			f.functions = append(f.functions, parser.Functions(expression)...)
		}
	}
	partitions, err := readMarks(ctx, f.conn, t.Name)
	if err != nil {
		return err
	}
	fmt.Fprintln(f.sum, partitions)
	if strings.Contains(t.Create, " TTL ") { // any merge may expire values
		names, err := f.conn.Rows(ctx, "SELECT name FROM system.parts WHERE active AND "+upstream.Is("table", t.Name)+" ORDER BY name")
		if err != nil {
			return err
		}
		fmt.Fprintln(f.sum, names)
	}
	// Half a mutation can leave the same marks as all of it, so this look comes second.
	busy, err := mutating(ctx, f.conn, t.Name)
	if err == nil && busy {
		return errDoubt
	}
	return err
}

func (f *fingerprint) checkFunctions(ctx context.Context) error {
	deterministic, err := f.conn.AreDeterministic(ctx, f.functions)
	if err == nil && !deterministic {
		return errDoubt
	}
	return err
}
