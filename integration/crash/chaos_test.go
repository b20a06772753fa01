package crash

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/loop"
)

//nolint:gochecknoglobals // test flags
var (
	faults = flag.Int("faults", 8, "how many faults TestChaos causes")
	kills  = flag.Int("kills", 1, "how often the server is killed inside each kind of statement")
	seed   = flag.Uint64("seed", 1, "chooses the faults of TestChaos")
	where  = flag.String("site", string(current), "the servers of TestChaos: current, lts, old, old-replicas, replicas, database or shards")
)

// chaos is two instances, each on its own wire, with views whose rows show any
// slot that was lost or repeated.
type chaos struct {
	ground
	t       *testing.T
	proxies [2]*tb.Proxy
	wires   [2]*wire
	history history
	lease   time.Duration
	shared  bool
}

// startChaos leaves out the tables that others write to, unless they are shared.
func startChaos(t *testing.T, s site, shared bool) *chaos {
	t.Helper()
	c := &chaos{ground: s.start(t), t: t, lease: 2 * time.Second, shared: shared}
	if s.isCluster() { // a write may wait two seconds for the other
		c.lease = 4 * time.Second
	}
	var addrs []string
	for _, server := range c.servers {
		addrs = append(addrs, server.Addr)
	}
	c.proxies = [2]*tb.Proxy{c.Proxy, tb.StartProxy(t, c.Server, c.flags(addrs)...)}
	for i := range c.proxies {
		c.wires[i] = newWire(t, c.servers...)
		c.restart(i)
	}
	c.Await("0", "SELECT count() FROM system.view_refresh_log")
	c.Exec(c.views(c.Text("SELECT now()"), shared)...)
	return c
}

func (c *chaos) restart(i int) {
	c.proxies[i].Restart(c.t, append(c.flags(c.wires[i].Addrs), "--lease="+c.lease.String())...)
}

// strike causes one fault. Its length is part of the fault, not a wait for anything.
func (c *chaos) strike(random *rand.Rand) string {
	i := random.IntN(2)
	length := time.Duration(random.IntN(500)) * time.Millisecond
	if random.IntN(3) == 0 {
		length += 2 * c.lease
	}
	if c.keeper != nil && random.IntN(5) < 2 {
		return c.strikeCluster(random, length)
	}
	kinds := 21
	if c.site != current { // a kill of an old server stops appends
		kinds = 18
	}
	switch kind := random.IntN(kinds); {
	case kind < 6:
		c.proxies[i].Kill()
		time.Sleep(length)
		c.restart(i)
		return "kill"
	case kind < 8:
		c.proxies[i].Stop()
		c.restart(i)
		return "shutdown"
	case kind < 12:
		c.wires[i].cut()
		return "cut"
	case kind < 15:
		c.proxies[i].Signal(c.t, syscall.SIGSTOP)
		time.Sleep(length)
		c.proxies[i].Signal(c.t, syscall.SIGCONT)
		return "freeze"
	case kind < 18:
		c.wires[i].partition()
		time.Sleep(length)
		c.wires[i].heal()
		return "partition"
	case kind == 20:
		return c.loseNewestPart(random)
	}
	c.Server.Restart(c.t)
	return "server kill"
}

// strikeCluster kills or freezes a server or the Keeper.
func (c *chaos) strikeCluster(random *rand.Rand, length time.Duration) string {
	var victim interface {
		Kill()
		PID() int
		Restart(testing.TB)
	} = c.keeper
	name := "Keeper"
	if n := random.IntN(len(c.all) + len(c.all)/2); n < len(c.all) {
		victim, name = c.all[n], "server"
	}
	if name == "Keeper" || victim == c.Server {
		c.history.spell.Add(1)
		defer c.history.spell.Add(1)
		defer c.awaitReplica(c.Server)
	}
	if random.IntN(2) == 0 {
		victim.Kill()
		time.Sleep(length)
		victim.Restart(c.t)
		return name + " kill"
	}
	require.NoError(c.t, syscall.Kill(victim.PID(), syscall.SIGSTOP))
	time.Sleep(length)
	require.NoError(c.t, syscall.Kill(victim.PID(), syscall.SIGCONT))
	return name + " freeze"
}

// loseNewestPart is a power cut for one table. Those that others write to are spared, since their rows would go too.
func (c *chaos) loseNewestPart(random *rand.Rand) string {
	table := []string{"state", "seconds", "ranged", "copy"}[random.IntN(4)]
	direct := tb.Connect(c.t, c.Server.Addr)
	// The tables hold still while the part is chosen.
	for _, w := range c.wires {
		w.partition()
		defer w.heal()
	}
	direct.Await("0", "SELECT count() FROM system.processes WHERE user = 'chrefresh'")
	c.Direct = direct
	newest := c.partsOf("table = '" + table + "' AND active AND level = 0 AND max_block_number = (SELECT max(max_block_number) FROM system.parts WHERE table = '" + table + "')")
	c.Server.Kill()
	for _, part := range newest {
		require.NoError(c.t, os.RemoveAll(part))
	}
	c.Server.Restart(c.t)
	if table == "state" {
		c.history.forgetRecent()
	}
	return fmt.Sprintf("power cut, %d parts lost", len(newest))
}

// work keeps readers, a writer and a user busy until the returned function is called.
func (c *chaos) work() (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var workers sync.WaitGroup
	repeat := func(addr string, pause time.Duration, step func(*tb.Client)) {
		client := tb.Connect(c.t, addr)
		workers.Go(func() {
			for loop.Pause(ctx, pause); ctx.Err() == nil; loop.Pause(ctx, pause) {
				step(client)
			}
		})
	}
	whole, write := "d.whole", chaosWrite
	if c.site.isDistributed() { // which is atomic on each shard
		whole = "d.whole_all_local"
	} else {
		write = strings.Replace(write, "SETTINGS distributed_foreground_insert = 1", "", 1)
	}
	pause := time.Duration(c.period()) * 100 * time.Millisecond
	repeat(c.Server.Addr, 50*time.Millisecond, func(client *tb.Client) { c.history.read(client, whole) })
	repeat(c.Server.Addr, 2*pause, func(client *tb.Client) { _ = client.Try(write) })
	if c.site == database {
		repeat(c.all[2].Addr, 2*pause, func(client *tb.Client) { _ = client.Try(write) })
	}
	if c.shared {
		repeat(c.Server.Addr, 100*time.Millisecond, c.history.write)
		repeat(c.proxies[0].Addr, 500*time.Millisecond, c.history.operate)
	}
	var statements atomic.Int64
	for _, p := range c.proxies {
		repeat(p.Addr, 5*pause, func(client *tb.Client) { c.history.command(client, c.ground, int(statements.Add(1))) })
	}
	return func() {
		cancel()
		workers.Wait()
	}
}

func TestChaos(t *testing.T) { testChaos(t, site(*where), *faults) }

func testChaos(t *testing.T, s site, faults int) {
	c := startChaos(t, s, s == current)
	stop := c.work()
	random, kinds := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}
	for range faults {
		time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond)
		kind := c.strike(random)
		if kinds[kind]++; testing.Verbose() {
			t.Log(time.Now().Format(time.TimeOnly), kind)
		}
	}
	stop()
	broken := c.check()
	t.Logf("faults: %v; %s", kinds, c.summary())
	require.Empty(t, broken)
}

// The fence is the staging database's name. Here the wire keeps renaming it in a
// deposed leader's statements, which then go through.
func TestTheCheckerFailsWithoutTheFence(t *testing.T) {
	c := startChaos(t, current, false)
	deposed := 0
	if leads(t, c.proxies[1]) {
		deposed = 1
	}
	c.proxies[deposed].Signal(t, syscall.SIGSTOP)
	awaitLead(t, c.proxies[1-deposed], true)
	staging := c.Direct.Text("SELECT name FROM system.databases WHERE name LIKE 'chrefresh_stage%'")
	c.Direct.Await("1", "SELECT count() >= "+c.Direct.Text("SELECT count() + 9 FROM d.slots")+" FROM d.slots") // which the deposed one takes for its own to do
	state := c.Direct.Text("SELECT name FROM system.tables WHERE database = '" + staging + "' AND name LIKE 'state%'")
	c.wires[deposed].with(func() {
		c.wires[deposed].rewrite = func(request []byte) []byte {
			request = bytes.ReplaceAll(request, []byte("sum(last)"), []byte("off(last)")) // by which it would notice the other's writes
			request = regexp.MustCompile(`state_[0-9a-f]{32}`).ReplaceAll(request, []byte(state))
			return regexp.MustCompile(`chrefresh_stage_\d`).ReplaceAll(request, []byte(staging))
		}
	})
	c.proxies[deposed].Signal(t, syscall.SIGCONT)
	c.Direct.Await("1", "SELECT count() > 3 * uniqExact(slot) FROM d.slots")
	c.proxies[deposed].Kill()
	c.proxies[deposed] = c.proxies[1-deposed]
	require.Contains(t, fmt.Sprint(c.check()), "each slot is published once")
}

func (c *chaos) summary() string {
	return fmt.Sprintf("%s slots, %s attempts, %s terms, %d reads, %d acknowledged statements, %d rows of others, %d stops",
		c.Direct.Text("SELECT uniqExact(slot) FROM d.slots"), c.Direct.Text("SELECT count() FROM chrefresh.refresh_log FINAL"),
		c.Direct.Text("SELECT bitShiftRight(max(version), 40) FROM chrefresh.state"), c.history.reads, c.history.acknowledged, len(c.history.written), c.history.stops)
}
