package refresh

import (
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// stack is one server, reached through chrefresh and directly.
type stack struct {
	server        *tb.Server
	proxy         *tb.Proxy
	ours, builtIn *tb.Client
}

func start(b *testing.B) *stack {
	s := &stack{server: tb.StartServer(b, tb.Config{Users: []tb.User{tb.ServiceUser(b, tb.Chosen())}})}
	s.proxy = tb.StartProxyFrom(b, tb.Release(b), s.server, tb.Upstream(s.server.Addr))
	s.ours, s.builtIn = tb.Connect(b, s.proxy.Addr), tb.Connect(b, s.server.Addr)
	s.builtIn.Exec("CREATE DATABASE d")
	return s
}

// timed gives seconds.
func timed(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// refreshTime is how long a client waits for a refresh.
func refreshTime(c *tb.Client, view string) float64 { return timed(func() { c.Refresh(view) }) }
