package upstream

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
)

const (
	// checkEvery is the pause between two health checks of a server.
	checkEvery = 500 * time.Millisecond
	// longestReplay keeps a table that never catches up from keeping its server out for good.
	longestReplay = time.Minute
)

// Servers are the upstreams, in the order in which they are preferred.
type Servers []*Conn

// OpenAll opens a pool for each address in the options.
func OpenAll(options clickhouse.Options) (servers Servers, err error) {
	others := &peers{options: options, known: map[string]*peer{}}
	for _, addr := range slices.Clone(options.Addr) {
		options.Addr = []string{addr}
		conn, err := open(options, others)
		if err != nil {
			return nil, errors.Join(err, servers.Close())
		}
		servers = append(servers, conn)
	}
	return servers, nil
}

// Close closes every pool.
func (s Servers) Close() (err error) {
	for _, conn := range s {
		err = errors.Join(err, conn.Close())
	}
	if len(s) > 0 {
		err = errors.Join(err, s[0].peers.close())
	}
	return err
}

// Several reports whether there is a server to fail over to.
func (s Servers) Several() bool { return len(s) > 1 }

// Up gives those that passed their last health check.
func (s Servers) Up() Servers {
	return slices.DeleteFunc(slices.Clone(s), func(c *Conn) bool { return !c.IsUp() })
}

// Host finds the server that the setting host names: by its address as it was
// configured, with or without the port, or by its own hostName().
func (s Servers) Host(name string) (*Conn, error) {
	found := slices.DeleteFunc(slices.Clone(s), func(c *Conn) bool {
		host, _, _ := net.SplitHostPort(c.Addr())
		return !slices.ContainsFunc([]string{c.Addr(), host, c.Server().Host}, func(n string) bool { return strings.EqualFold(n, name) })
	})
	if len(found) != 1 {
		return nil, chsql.Errorf(chsql.BadArguments, "host = %s must name one of the upstreams, and names %d of %s",
			chsql.Literal(name), len(found), chsql.List(s, (*Conn).Addr))
	}
	return found[0], nil
}

// Ping succeeds if any server answers the service account.
func (s Servers) Ping(ctx context.Context) (err error) {
	for _, conn := range slices.Concat(s.Up(), s)[:len(s)] {
		if err = conn.Ping(ctx); err == nil {
			break
		}
	}
	return err
}

// Watch checks the health of the servers and their peers until ctx ends, and reports each change.
// One that gives no answer within timeout is down. A lone upstream is always taken to be up.
func (s Servers) Watch(ctx context.Context, timeout time.Duration, report func(addr string, isUpstream bool, err error)) {
	watch := func(conn *Conn, wanted func() bool) {
		var returned time.Time
		for ; ctx.Err() == nil; loop.Pause(ctx, checkEvery) {
			if !wanted() {
				continue
			}
			if conn.IsUp() || len(s.Up()) == 0 {
				returned = time.Time{}
			} else if conn.isReplaying(ctx, timeout, &returned) {
				continue
			}
			if changed, err := conn.check(ctx, timeout); changed {
				report(conn.Addr(), slices.Contains(s, conn), err)
			}
		}
	}
	var checks sync.WaitGroup
	for _, conn := range s {
		checks.Go(func() { watch(conn, s.Several) })
	}
	s[0].peers.watch(ctx, watch)
	checks.Wait()
}

// replaying counts the replicas that have yet to replace partitions as others have. Meanwhile a reader may see those empty, or twice.
const replaying = "SELECT count() FROM system.replicas WHERE is_readonly OR log_pointer <= log_max_index AND log_max_index > 0 " +
	"UNION ALL SELECT count() FROM system.replication_queue WHERE type IN ('REPLACE_RANGE', 'DROP_RANGE')"

// isReplaying keeps a server that was down out of use while it catches up, or does not answer. returned is when it first did.
func (c *Conn) isReplaying(ctx context.Context, timeout time.Duration, returned *time.Time) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if chsql.IsLost(c.pool.Ping(ctx)) {
		*returned = time.Time{}
		return true
	}
	if returned.IsZero() {
		*returned = time.Now()
	}
	asIfUp := &Conn{addr: c.addr, user: c.user, open: c.open, pool: c.pool}
	asIfUp.server.Store(c.Server())
	asIfUp.uptime.Store(newUptime(0))
	behind, err := Rows[bool](ctx, asIfUp, Request{SQL: replaying, Settings: map[string]string{"log_queries": "0"}})
	// One that refuses the question cannot be judged, and may still serve clients.
	return (chsql.IsLost(err) || slices.Contains(behind, true)) && time.Since(*returned) < longestReplay
}

// uptime is a stretch of time in which a server is up. Its end ends the statements
// that wait for the server, which a frozen one would hold for ever.
type uptime struct {
	number  uint64
	lasting context.Context //nolint:containedctx // statements come and go within it
	end     context.CancelFunc
}

func newUptime(number uint64) *uptime {
	lasting, end := context.WithCancel(context.Background())
	return &uptime{number, lasting, end}
}

// IsUp reports whether the server passed its last health check.
func (c *Conn) IsUp() bool { return c.uptime.Load().lasting.Err() == nil }

// Returns counts how often the server has come back.
func (c *Conn) Returns() uint64 { return c.uptime.Load().number }

func (c *Conn) check(ctx context.Context, timeout time.Duration) (changed bool, err error) {
	brief, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = c.pool.Ping(brief)
	// One that refuses the service account may still serve clients.
	up := !chsql.IsLost(err)
	switch {
	case up == c.IsUp() || ctx.Err() != nil:
		return false, nil
	case up:
		c.uptime.Store(newUptime(c.Returns() + 1))
		return true, nil
	}
	c.uptime.Load().end()
	return true, err
}
