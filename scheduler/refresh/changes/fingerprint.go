package changes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// maxSources bounds the tables and views that one fingerprint looks at.
const maxSources = 200

// errCannotTell says that the result may change while the source tables do not.
var errCannotTell = errors.New("cannot tell whether the sources changed")

// Fingerprint sums up all that a view's rows depend on, and says whether that is the same as at
// an earlier one. It is "" if they may change while the source tables do not. shape is the view's
// table, and settings are those under which the query runs.
func Fingerprint(ctx context.Context, conn *upstream.Conn, d *view.Definition, shape parser.Table, settings map[string]string, earlier string) (text string, same bool, err error) {
	body := d.Body
	old, taken, _ := strings.Cut(earlier, " ")
	f := fingerprint{conn: conn, sum: sha256.New(), seen: map[chsql.Name]bool{}}
	f.since, _ = strconv.ParseInt(taken, 10, 64) // 0 without an earlier one
	fmt.Fprintln(f.sum, body.Text, body.Query, body.Definer, d.Name.Database, settings, shape.Shape())
	f.readAs(body.Definer)
	if err = f.query(ctx, body.Text); err == nil {
		err = loop.Steps(ctx, f.rights, f.checkFunctions)
	}
	if errors.Is(err, errCannotTell) {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	// A server that has restarted may have another version or configuration.
	clock, err := upstream.One[struct{ Now, Started int64 }](ctx, conn, upstream.SQL("SELECT toUnixTimestamp(now()), toUnixTimestamp(now() - uptime())"))
	same = err == nil && f.since >= clock.Started && (old == f.digest(f.now) || old == f.digest(f.then))
	return fmt.Sprint(f.digest(f.now), " ", clock.Now), same, err
}

type fingerprint struct {
	conn      *upstream.Conn
	sum       hash.Hash
	seen      map[chsql.Name]bool
	functions []string
	// readers are the users with whose rights the sources are read.
	readers []string
	// isShard says that they are not known, since a cluster may have an account of its own.
	isShard bool
	// now and then have a hash of each table's parts: of those that are active, and of
	// those that were at since, which is when the earlier fingerprint was taken.
	now, then []uint64
	since     int64
}

func (f *fingerprint) digest(parts []uint64) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(f.sum.Sum(nil), parts)))
}

func (f *fingerprint) query(ctx context.Context, sql string) error {
	sources, complete := parser.Sources(sql, "")
	if !complete || parser.HasBareTime(sql) || parser.HidesExpression(sql) {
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
	f.readAs(parser.DefinerOf(t.Create))
	switch {
	case t.Engine == "View":
		return f.query(ctx, t.Select)
	case t.Engine == "MaterializedView":
		target, err := rowsOf(t)
		if err != nil {
			return err
		}
		return f.table(ctx, target)
	case t.Engine == "Distributed" && !f.isShard:
		return f.shards(ctx, t)
	case parser.Table{Engine: t.Engine}.HasParts():
		return f.parts(ctx, t)
	}
	return errCannotTell
}

func (f *fingerprint) checkFunctions(ctx context.Context) error {
	deterministic, err := f.conn.AreDeterministic(ctx, f.functions)
	if err == nil && !deterministic {
		return errCannotTell
	}
	return err
}
