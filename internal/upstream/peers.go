package upstream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
)

const (
	// peerRest is how long after its last use a peer that is up is no longer checked.
	peerRest = 10 * time.Minute
	// refusalRest is how long a peer that has refused the account is not asked again.
	refusalRest = 5 * time.Second
)

// peers are the servers that the upstreams' clusters name. They are reached with the upstreams' account.
type peers struct {
	options clickhouse.Options

	mu    sync.Mutex
	known map[string]*peer
}

type peer struct {
	*Conn
	used atomic.Int64 // in Unix seconds

	probing sync.Mutex
	refusal error
	refused time.Time
}

func (all *peers) find(addr string) (*peer, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.known[addr] == nil {
		options := all.options
		options.Addr, options.Auth.Database = []string{addr}, ""
		conn, err := open(options, all)
		if err != nil {
			return nil, err
		}
		all.known[addr] = &peer{Conn: conn}
	}
	all.known[addr].used.Store(time.Now().Unix())
	return all.known[addr], nil
}

func (all *peers) list() []*peer {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Values(all.known))
}

func (all *peers) close() (err error) {
	for _, p := range all.list() {
		err = errors.Join(err, p.pool.Close())
	}
	return err
}

// watch checks each from its first use on.
func (all *peers) watch(ctx context.Context, check func(conn *Conn, wanted func() bool)) {
	var checks sync.WaitGroup
	defer checks.Wait()
	for watched := map[*peer]bool{}; ctx.Err() == nil; loop.Pause(ctx, checkEvery) {
		for _, p := range all.list() {
			if !watched[p] {
				watched[p] = true
				checks.Go(func() {
					check(p.Conn, func() bool { return !p.IsUp() || time.Since(time.Unix(p.used.Load(), 0)) < peerRest })
				})
			}
		}
	}
}

// Peer gives the connection to a member of one of the server's clusters, and does no I/O.
func (c *Conn) Peer(m Member) (*Conn, error) {
	if m.IsLocal {
		return c, nil
	}
	p, err := c.peers.find(m.Addr)
	if err != nil {
		return nil, err
	}
	return p.Conn, nil
}

// Reach is Peer for one that is up, and has been probed.
func (c *Conn) Reach(ctx context.Context, m Member) (*Conn, error) {
	if m.IsLocal {
		return c, nil
	}
	p, err := c.peers.find(m.Addr)
	if err != nil {
		return nil, err
	}
	p.probing.Lock()
	defer p.probing.Unlock()
	switch {
	case !p.IsUp():
		return nil, &chsql.Lost{Cause: errors.New("the server " + m.Addr + " is down"), Unsent: true}
	case p.Server().Host != "":
		return p.Conn, nil
	case time.Since(p.refused) < refusalRest:
		return nil, p.refusal
	}
	if err = p.Probe(ctx); chsql.IsException(err) {
		p.refusal, p.refused = err, time.Now()
	}
	return p.Conn, err
}

// OnLive asks each replica of the shards at once, and gives the answers of those that are not down, in the
// cluster's order. It fails if a whole shard is.
func OnLive[T any](ctx context.Context, c *Conn, shards []Shard, ask func(*Conn) (T, error)) (answers []T, err error) {
	found := make([][]T, len(shards))
	err = errors.Join(loop.AtOnce(shards, func(i int, s Shard) error {
		each := make([]T, len(s.Replicas))
		errs := loop.AtOnce(s.Replicas, func(j int, m Member) error {
			conn, err := c.Reach(ctx, m)
			if err == nil {
				each[j], err = ask(conn)
			}
			return err
		})
		for j, err := range errs {
			if err == nil {
				found[i] = append(found[i], each[j])
			} else if !chsql.IsLost(err) || ctx.Err() != nil || s.Replicas[j].IsLocal {
				return err
			}
		}
		if len(found[i]) == 0 {
			return s.Down(errs)
		}
		return nil
	})...)
	return slices.Concat(found...), err
}

// Down is the failure of a shard whose replicas have met the errors.
func (s Shard) Down(errs []error) error {
	return chsql.Errorf(chsql.NetworkError, "No replica of shard %d (%s) can be used: %s", s.Number,
		chsql.List(s.Replicas, func(m Member) string { return m.Addr }), chsql.List(errs, error.Error))
}
