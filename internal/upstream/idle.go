package upstream

import (
	"errors"
	"slices"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// maxIdle bounds the unused connections in the driver's pool, and those in an idle.
const maxIdle = 32

// idle keeps connections that have a current database of their own, the last used last.
// The driver's pool has one database for all.
type idle struct {
	mu     sync.Mutex
	conns  []inDatabase
	closed bool
}

type inDatabase struct {
	database string
	conn     clickhouse.Conn
}

// take gives nil if there is none.
func (i *idle) take(database string) clickhouse.Conn {
	i.mu.Lock()
	defer i.mu.Unlock()
	for n, c := range slices.Backward(i.conns) {
		if c.database == database {
			i.conns = slices.Delete(i.conns, n, n+1)
			return c.conn
		}
	}
	return nil
}

func (i *idle) put(database string, conn clickhouse.Conn) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.conns = append(i.conns, inDatabase{database, conn}); len(i.conns) > maxIdle || i.closed {
		_ = i.conns[0].conn.Close() // nothing is under way on it
		i.conns = slices.Delete(i.conns, 0, 1)
	}
}

func (i *idle) close() (err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, c := range i.conns {
		err = errors.Join(err, c.conn.Close())
	}
	i.conns, i.closed = nil, true
	return err
}
