package topology

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/store"
)

// startWithKeeperMap gives an embedded server whose store is elected for by KeeperMap.
// That build has no Replicated tables, so its store is made for one upstream and
// then declared to be for several.
func startWithKeeperMap(t *testing.T, keeper, name string) *tb.Server {
	t.Helper()
	server := tb.StartServer(t, tb.Config{
		Users: []tb.User{tb.ServiceUser(t, tb.Chosen())}, ConfigXML: tb.KeeperXML(keeper) + "<keeper_map_path_prefix>/maps</keeper_map_path_prefix>",
	})
	require.NoError(t, openStore(t, server.Addr).Open(t.Context()))
	tb.Connect(t, server.Addr).Exec(
		"CREATE TABLE chrefresh.terms (epoch UInt64, holder String) ENGINE = KeeperMap('/chrefresh/chrefresh/terms') PRIMARY KEY epoch",
		"CREATE OR REPLACE VIEW chrefresh.layout AS SELECT 'atomic' AS databases, 'keeper_map' AS election, '/chrefresh/chrefresh' AS path, '"+name+"' AS server")
	return server
}

func openStore(t *testing.T, addrs ...string) *store.Store {
	t.Helper()
	servers, err := upstream.OpenAll(clickhouse.Options{Addr: addrs})
	require.NoError(t, err)
	t.Cleanup(func() { _ = servers.Close() })
	return store.New(servers, "chrefresh", time.Hour)
}

// race has four instances, two on each server, seize each epoch at once.
func race(t *testing.T, a, b string, epochs uint64) {
	t.Helper()
	stores := []*store.Store{openStore(t, a, b), openStore(t, b, a), openStore(t, a, b), openStore(t, b, a)}
	for _, s := range stores {
		require.NoError(t, s.Open(t.Context()))
	}
	for epoch := range epochs {
		var racers sync.WaitGroup
		var winners atomic.Int64
		for i, s := range stores {
			racers.Go(func() {
				if _, err := s.Seize(t.Context(), epoch, fmt.Sprint(i), time.Hour); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, store.ErrDeposed) {
					t.Log("a loser was refused:", err)
				}
			})
		}
		racers.Wait()
		require.EqualValues(t, 1, winners.Load(), "epoch %d", epoch+1)
		last, _, err := stores[epoch%2].Leadership(t.Context())
		require.NoError(t, err)
		assert.Equal(t, epoch+1, last)
	}
	_, err := stores[0].Seize(t.Context(), 0, "late", time.Hour)
	require.ErrorIs(t, err, store.ErrDeposed)
}

func TestKeeperMapElectsOneOfAllThatRace(t *testing.T) {
	t.Parallel()
	keeper := tb.StartKeeper(t).Addr
	race(t, startWithKeeperMap(t, keeper, "a").Addr, startWithKeeperMap(t, keeper, "b").Addr, 25)
}

func TestAReplicasPathElectsOneOfAllThatRace(t *testing.T) {
	t.Parallel()
	r := tb.StartReplicas(t, tb.Old, nil)
	race(t, r.A.Addr, r.B.Addr, 30)
}

// One server stands for two replicas here, under two addresses.
func TestTheKeeperMapLeasePassesToAStandby(t *testing.T) {
	t.Parallel()
	server := startWithKeeperMap(t, tb.StartKeeper(t).Addr, "a")
	flags := []string{tb.Upstream(server.Addr + "," + tb.Relay(t, tb.Listen(t), server.Addr, tb.Unchanged)), "--http-listen=", "--http-upstream=", "--lease=4s"}
	first := tb.StartProxy(t, server, flags...)
	first.AwaitLog(t, `"leading"`)
	standby := tb.StartProxy(t, server, flags...)
	c, direct := tb.Connect(t, standby.Addr), tb.Connect(t, server.Addr)
	c.Exec("CREATE DATABASE d", "CREATE TABLE d.t (x UInt8) ORDER BY x")
	service := tb.ConnectAs(t, standby.Addr, clickhouse.Auth{Username: "chrefresh", Password: tb.ServicePassword})
	service.Exec("SELECT chrefresh_schedule('d.job', 'EVERY 100 YEAR SETTINGS run_if = ''1''', 'INSERT INTO d.t SELECT 1')")
	c.Refresh("d.job")

	first.Signal(t, syscall.SIGSTOP)
	standby.AwaitLog(t, `"leading"`)
	c.Refresh("d.job")
	first.Signal(t, syscall.SIGCONT)
	first.AwaitLog(t, "another instance leads")
	tb.Connect(t, first.Addr).Refresh("d.job")
	direct.Is("3", "SELECT count() FROM d.t")
	direct.Await("[2]", "SELECT groupArray(epoch) FROM chrefresh.terms")
	require.NotContains(t, standby.Log(t), `"level":"warn"`)
}

func TestServersThatCannotReplicateStillFailOver(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	both := "--upstream=clickhouse://default@" + tb.FreeAddr(t) + "," + s.Server.Addr
	s.Proxy.Restart(t, both, "--http-listen=", "--http-upstream=", "--database=other")
	c := s.As("default")
	c.Is("6", "SELECT sum(x) FROM d.src")
	c.Fails(210, "SELECT * FROM system.view_refreshes")

	s.Proxy.Restart(t, "--upstream=clickhouse://default@"+s.Server.Addr, "--database=other")
	s.As("default").Exec(mv+"d.v"+yearly+"AS SELECT 1 AS x", "SYSTEM WAIT VIEW d.v")
}
