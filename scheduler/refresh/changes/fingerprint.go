package changes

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
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// maxSources bounds the tables and views that one fingerprint looks at.
const maxSources = 200

// errCannotTell says that the result may change while the source tables do not.
var errCannotTell = errors.New("cannot tell whether the sources changed")

// bareTime finds the functions of time that need no parentheses.
var bareTime = regexp.MustCompile(`(?i)\b(now|today|curdate|current_(date|time|timestamp)|localtime\w*|utc_timestamp)\b`)

// Fingerprint sums up all that a query's result depends on, and says whether that is the same
// as at an earlier one. It is "" if the result may change while the source tables do not.
func Fingerprint(ctx context.Context, conn *upstream.Conn, body *view.Body, earlier string) (text string, same bool, err error) {
	sum := sha256.New()
	fmt.Fprintln(sum, body.Query, body.Definer)
	f := fingerprint{conn: conn, sum: sum, seen: map[chsql.Name]bool{}}
	if err = f.query(ctx, body.Text); err == nil {
		err = f.checkFunctions(ctx)
	}
	if errors.Is(err, errCannotTell) {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	// A server that restarts may use the numbers of dropped parts again, so a
	// fingerprint says when it was taken. The times are digits of equal length.
	clock, err := upstream.One[struct{ Now, Started int64 }](ctx, conn, upstream.SQL("SELECT toUnixTimestamp(now()), toUnixTimestamp(now() - uptime())"))
	digest := hex.EncodeToString(sum.Sum(nil))
	old, taken, _ := strings.Cut(earlier, " ")
	return fmt.Sprint(digest, " ", clock.Now), err == nil && old == digest && taken >= fmt.Sprint(clock.Started), err
}

type fingerprint struct {
	conn      *upstream.Conn
	sum       io.Writer
	seen      map[chsql.Name]bool
	functions []string
}

func (f *fingerprint) query(ctx context.Context, sql string) error {
	sources, complete := parser.Sources(sql, "")
	if !complete || bareTime.MatchString(sql) {
		return errCannotTell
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
		return errCannotTell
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
	case parser.Table{Engine: t.Engine}.HasParts():
		return f.parts(ctx, t)
	}
	return errCannotTell
}

// parts adds what an insert, a mutation or a drop changes.
func (f *fingerprint) parts(ctx context.Context, t upstream.Table) error {
	table, err := parser.ParseTable(t.Create)
	if err != nil {
		return err
	}
	expires := table.Clause("TTL") != ""
	for _, e := range table.Elements {
		column := e.Definition()
		expires = expires || column.HasTTL
		if expression := column.Alias; expression != "" {
			if parser.CheckExpression(expression) != nil || bareTime.MatchString(expression) {
				return errCannotTell
			}
			f.functions = append(f.functions, parser.Functions(expression)...)
		}
	}
	partitions, err := ReadPartitions(ctx, f.conn, t.Name)
	if err != nil {
		return err
	}
	fmt.Fprintln(f.sum, partitions)
	if expires { // any merge may expire values
		names, err := upstream.Rows[string](ctx, f.conn, upstream.SQL("SELECT name FROM system.parts WHERE active AND "+upstream.Is("table", t.Name)+" ORDER BY name"))
		if err != nil {
			return err
		}
		fmt.Fprintln(f.sum, names)
	}
	// Half a mutation can leave the same numbers as all of it, so this look comes second.
	busy, err := Mutating(ctx, f.conn, t.Name)
	if err == nil && busy {
		return errCannotTell
	}
	return err
}

func (f *fingerprint) checkFunctions(ctx context.Context) error {
	deterministic, err := f.conn.AreDeterministic(ctx, f.functions)
	if err == nil && !deterministic {
		return errCannotTell
	}
	return err
}
