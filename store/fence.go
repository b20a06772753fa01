package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// The staging database's name ends in the epoch, and is the fence. A new leader
// renames it, and from then on every statement of the old leader that names it
// fails: those that publish, and its writes of state.
//
// Where databases cannot be renamed, the new leader makes its own. It drops the old
// state view, so that no intent can be stored, and then takes away the stages that have one.

const stagingInfix = "_stage_"

func (s *Store) stagingPrefix() string { return s.database + stagingInfix }

// staging is the staging database's name in an epoch.
func (s *Store) staging(epoch uint64) string { return s.stagingPrefix() + number(epoch) }

// stagings gives the epochs of a server's staging databases, in order.
func (s *Store) stagings(ctx context.Context, conn *upstream.Conn) (epochs []uint64, err error) {
	names, err := upstream.Rows[string](ctx, conn, upstream.Quiet("SELECT name FROM system.databases WHERE startsWith(name, "+chsql.Literal(s.stagingPrefix())+")"))
	for _, name := range names {
		if epoch, err := strconv.ParseUint(strings.TrimPrefix(name, s.stagingPrefix()), 10, 64); err == nil {
			epochs = append(epochs, epoch)
		}
	}
	slices.Sort(epochs)
	return epochs, err
}

func highest(epochs []uint64) uint64 { return slices.Max(append([]uint64{0}, epochs...)) }

// earlierStagings fails with ErrDeposed unless the term's staging database is the last.
func (t *Term) earlierStagings(ctx context.Context, conn *upstream.Conn) ([]uint64, error) {
	epochs, err := t.store.stagings(ctx, conn)
	if err != nil {
		return nil, err
	}
	if highest(epochs) != t.Epoch() {
		return nil, ErrDeposed
	}
	return epochs[:len(epochs)-1], nil
}

func (t *Term) renameStaging(from uint64) string {
	return "RENAME DATABASE " + chsql.Identifier(t.store.staging(from)) + " TO " + chsql.Identifier(t.Staging())
}

// takeStaging is renameStaging for a server that may have missed some terms.
func (t *Term) takeStaging(ctx context.Context, conn *upstream.Conn, from uint64) error {
	if err := t.carryPolicies(ctx, conn, from); err != nil {
		return err
	}
	return conn.Exec(ctx, t.renameStaging(from))
}

// Enter fences a shard's server, or one that was down when the term began. It must come before
// any work of the term there.
func (t *Term) Enter(ctx context.Context, conn *upstream.Conn) error {
	if conn == t.conn && t.home == nil {
		return nil
	}
	t.entering.Lock()
	defer t.entering.Unlock()
	returns, entered := t.entered[conn]
	if entered && returns == conn.Returns() {
		return nil
	}
	returns = conn.Returns()
	var err error
	if t.home != nil {
		err = t.enterGuest(ctx)
	} else if err = t.shut(ctx, conn); err == nil {
		err = t.carry(ctx, conn)
	}
	if err == nil {
		t.entered[conn] = returns
	}
	return err
}

// shut ends earlier leaders' writes of state to a server, and their queries there.
func (t *Term) shut(ctx context.Context, conn *upstream.Conn) error {
	if _, err := t.store.join(ctx, conn); err != nil {
		return err
	}
	epochs, err := t.store.stagings(ctx, conn)
	switch {
	case err != nil || highest(epochs) >= t.Epoch():
	case len(epochs) == 0 || !conn.Has(upstream.AtomicDatabases):
		err = conn.Exec(ctx, createDatabase(conn, "IF NOT EXISTS ", t.Staging()))
	default:
		err = t.takeStaging(ctx, conn, highest(epochs))
	}
	if err == nil {
		epochs, err = t.earlierStagings(ctx, conn)
	}
	for _, earlier := range epochs {
		if err == nil {
			err = dropStateViews(ctx, conn, t.store.staging(earlier))
		}
	}
	if err == nil && t.home == nil {
		if err = t.store.raiseFormat(ctx, conn); err == nil {
			err = t.store.nameAccount(ctx, conn)
		}
	}
	if err != nil {
		return err
	}
	if err := conn.Kill(ctx, t.queries()+" AND NOT "+isDecisive); err != nil {
		return err
	}
	return t.awaitDecisive(ctx, conn)
}

const isDecisive = "endsWith(query_id, '" + Decisive + "')"

// queries is the condition that picks the queries of any leader.
func (t *Term) queries() string { return upstream.QueryIDs(t.store.QueryPrefix()) }

func (t *Term) awaitDecisive(ctx context.Context, conn *upstream.Conn) error {
	return conn.AwaitEnd(ctx, t.queries()+" AND "+isDecisive+" AND user = "+chsql.Literal(conn.User()))
}

// carry moves the stages that have an intent into the term's database. The others
// may be held by a query that does not end, and can never be published.
func (t *Term) carry(ctx context.Context, conn *upstream.Conn) error {
	for !conn.Has(upstream.AtomicDatabases) && len(t.inherited) > 0 {
		earlier, err := t.earlierStagings(ctx, conn)
		if err != nil {
			return err
		}
		databases := chsql.List(append(earlier, 0), func(epoch uint64) string { return chsql.Literal(t.store.staging(epoch)) })
		tables, err := upstream.Rows[chsql.Name](ctx, conn, upstream.SQL(fmt.Sprintf("SELECT database, name FROM system.tables WHERE database IN (%s) ORDER BY name", databases)))
		if err != nil {
			return err
		}
		tables = slices.DeleteFunc(tables, func(name chsql.Name) bool {
			return !slices.ContainsFunc(t.inherited, func(stage string) bool { return strings.HasPrefix(name.Table, stage) })
		})
		if len(tables) == 0 {
			return t.awaitDecisive(ctx, conn)
		}
		for _, from := range tables {
			rename := "RENAME TABLE " + from.SQL() + " TO " + chsql.Name{Database: t.Staging(), Table: from.Table}.SQL()
			// The old leader may publish or drop it until this very statement.
			if err := conn.Do(ctx, upstream.Request{SQL: rename, Deadline: upstream.WhileRunning}); err != nil && !isMissing(err) {
				return err
			}
		}
	}
	return nil
}

func isMissing(err error) bool {
	return chsql.HasCode(err, chsql.UnknownDatabase, chsql.UnknownTable, chsql.TableIsDropped)
}

func fenced(err error) error {
	if isMissing(err) {
		return fmt.Errorf("%w: %w", ErrDeposed, err)
	}
	return err
}
