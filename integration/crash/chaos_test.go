package crash

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/internal/testbed"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

//nolint:gochecknoglobals // test flags
var (
	faults = flag.Int("faults", 12, "how many faults TestChaos causes")
	kills  = flag.Int("kills", 5, "how often the server is killed inside each kind of statement")
	seed   = flag.Uint64("seed", 1, "chooses the faults of TestChaos")
)

const lease = 2 * time.Second

// chaos is two instances, each on its own wire, with views whose rows show any
// slot that was lost or repeated.
type chaos struct {
	*tb.Stack
	t       *testing.T
	proxies [2]*tb.Proxy
	wires   [2]*wire
	history history
}

func startChaos(t *testing.T) *chaos {
	t.Helper()
	c := &chaos{Stack: tb.Start(t, tb.Config{}), t: t}
	c.proxies = [2]*tb.Proxy{c.Proxy, tb.StartProxy(t, c.Server, tb.Upstream(c.Server.Addr))}
	for i := range c.proxies {
		c.wires[i] = newWire(t, c.Server.Addr)
		c.restart(i)
	}
	c.Await("0", "SELECT count() FROM system.view_refresh_log")
	c.Exec(chaosViews(c.Text("SELECT now()"))...)
	return c
}

func (c *chaos) restart(i int) {
	c.proxies[i].Restart(c.t, tb.Upstream(c.wires[i].Addr), "--lease="+lease.String())
}

// strike causes one fault. Its length is part of the fault, not a wait for anything.
func (c *chaos) strike(random *rand.Rand) string {
	i := random.IntN(2)
	length := time.Duration(random.IntN(500)) * time.Millisecond
	if random.IntN(3) == 0 {
		length += 2 * lease
	}
	switch kind := random.IntN(20); {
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
	}
	c.Server.Restart(c.t)
	return "server kill"
}

// work keeps readers, a writer and a user busy until the returned function is called.
func (c *chaos) work() (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var workers sync.WaitGroup
	repeat := func(addr string, pause time.Duration, step func(*tb.Client)) {
		client := tb.Connect(c.t, addr)
		workers.Go(func() {
			for upstream.Pause(ctx, pause) == nil {
				step(client)
			}
		})
	}
	repeat(c.Server.Addr, 50*time.Millisecond, c.history.read)
	repeat(c.Server.Addr, 200*time.Millisecond, func(client *tb.Client) { _ = client.Try(chaosWrite) })
	var statements atomic.Int64
	for _, p := range c.proxies {
		repeat(p.Addr, 500*time.Millisecond, func(client *tb.Client) { c.history.command(client, int(statements.Add(1))) })
	}
	return func() {
		cancel()
		workers.Wait()
	}
}

func TestChaos(t *testing.T) {
	c := startChaos(t)
	stop := c.work()
	random, kinds := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}
	for range *faults {
		time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond)
		kinds[c.strike(random)]++
	}
	stop()
	broken := c.check()
	t.Logf("faults: %v; %s", kinds, c.summary())
	require.Empty(t, broken)
}

// The fence is the staging database's name. Here the wire keeps renaming it in a
// deposed leader's statements, which then go through.
func TestTheCheckerFailsWithoutTheFence(t *testing.T) {
	c := startChaos(t)
	old := 0
	if leads(t, c.proxies[1]) {
		old = 1
	}
	c.proxies[old].Signal(t, syscall.SIGSTOP)
	awaitLead(t, c.proxies[1-old], true)
	staging := c.Direct.Text("SELECT name FROM system.databases WHERE name LIKE 'chrefresh_stage%'")
	c.Direct.Await("1", "SELECT max(slot) >= now() - 1 FROM d.slots")
	c.wires[old].with(func() {
		c.wires[old].rewrite = func(request []byte) []byte {
			return regexp.MustCompile(`chrefresh_stage_\d`).ReplaceAll(request, []byte(staging))
		}
	})
	c.proxies[old].Signal(t, syscall.SIGCONT)
	c.Direct.Await("1", "SELECT count() > 3 * uniqExact(slot) FROM d.slots")
	c.proxies[old].Kill()
	c.proxies[old] = c.proxies[1-old]
	require.Contains(t, fmt.Sprint(c.check()), "each slot is published once")
}

func (c *chaos) summary() string {
	return c.Direct.Text("SELECT format('{} slots, {} attempts, {} terms', toString((SELECT uniqExact(slot) FROM d.slots)), "+
		"toString((SELECT count() FROM chrefresh.refresh_log FINAL)), toString((SELECT bitShiftRight(max(version), 40) FROM chrefresh.state)))") +
		", " + strconv.Itoa(c.history.reads) + " reads, " + strconv.Itoa(c.history.acknowledged) + " acknowledged statements"
}
