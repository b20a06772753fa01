package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// On several servers the Keeper elects: an epoch is a key that only one instance
// can create. That is a row of a KeeperMap table, or without that engine the path
// of an empty Replicated table. Either way the holder is read back, since the
// loser's statement may succeed too.

const (
	terms      = "terms"
	termPrefix = "term_"
)

// probeElection makes the table of terms, if the server is set up for KeeperMap.
func (s *Store) probeElection(ctx context.Context, conn *upstream.Conn, path string) (election, error) {
	const unknownStorage = 56
	err := conn.Exec(ctx, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (epoch UInt64, holder String) ENGINE = KeeperMap(%s) PRIMARY KEY epoch",
		s.Name(terms).SQL(), chsql.Literal(path+"/"+terms)))
	if chsql.HasCode(err, unknownStorage, chsql.BadArguments, chsql.SyntaxError) {
		return byReplica, nil
	}
	return byKeeperMap, err
}

// claimed is the highest epoch that has a holder.
func (s *Store) claimed(ctx context.Context, conn *upstream.Conn) (uint64, error) {
	m, err := s.join(ctx, conn)
	if err != nil {
		return 0, err
	}
	query := "SELECT max(epoch) FROM " + s.Name(terms).SQL()
	if m.election == byReplica {
		query = fmt.Sprintf("SELECT max(toUInt64OrZero(substring(name, %d))) FROM system.zookeeper WHERE path = %s",
			len(termPrefix)+1, chsql.Literal(m.path))
	}
	return upstream.One[uint64](ctx, conn, upstream.Quiet(query))
}

// claim fails with ErrDeposed if another instance holds the epoch.
func (s *Store) claim(ctx context.Context, conn *upstream.Conn, epoch uint64) error {
	m, err := s.join(ctx, conn)
	if err != nil {
		return err
	}
	holder := "holder_" + strings.ReplaceAll(uuid.NewString(), "-", "")
	claim := fmt.Sprintf("INSERT INTO %s SELECT %d, '%s'", s.Name(terms).SQL(), epoch, holder)
	readBack := fmt.Sprintf("SELECT holder FROM %s WHERE epoch = %d", s.Name(terms).SQL(), epoch)
	needs := []upstream.Need{upstream.NeedStrictKeys}
	if m.election == byReplica {
		needs = nil
		table := termPrefix + number(epoch)
		path := chsql.Literal(m.path + "/" + table)
		claim = fmt.Sprintf("CREATE TABLE %s (%s UInt8) ENGINE = ReplicatedMergeTree(%s, 'holder') ORDER BY %[2]s", s.Name(table).SQL(), holder, path)
		readBack = "SELECT value FROM system.zookeeper WHERE name = 'columns' AND path = " + path
	}
	refusal := conn.Do(ctx, upstream.Request{SQL: claim, Needs: needs})
	rows, err := upstream.Rows[string](ctx, conn, upstream.SQL(readBack))
	switch {
	case len(rows) == 0 && refusal != nil:
		return refusal
	case err != nil:
		return err
	case len(rows) == 0 || !strings.Contains(rows[0], holder):
		return ErrDeposed
	}
	return nil
}

// Confirm asks the Keeper, where there are several servers, whether the term
// still is the last. A new leader cannot fence a server that it cannot reach.
func (t *Term) Confirm(ctx context.Context, conn *upstream.Conn) error {
	if t.home != nil {
		return t.home.confirmAtHome(ctx)
	} else if !t.store.servers.Several() {
		return nil
	}
	epoch, err := t.store.claimed(ctx, conn)
	if err == nil && epoch > t.Epoch() {
		return ErrDeposed
	}
	return err
}

// dropClaims removes those of earlier terms. Whoever takes one again fails to Confirm it.
func (t *Term) dropClaims(ctx context.Context) error {
	m, err := t.store.join(ctx, t.conn)
	if err != nil || m.election != byKeeperMap { // objects lists the tables
		return err
	}
	return t.conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DELETE WHERE epoch < %d", t.store.Name(terms).SQL(), t.Epoch()))
}
