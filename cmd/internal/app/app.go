// Package app owns the wiring: it turns a configuration into a running instance.
package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/chrefresh/chrefresh/admin"
	"github.com/chrefresh/chrefresh/admin/dashboard"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy"
	"github.com/chrefresh/chrefresh/proxy/control"
	"github.com/chrefresh/chrefresh/proxy/control/hosts"
	"github.com/chrefresh/chrefresh/scheduler/instance"
	"github.com/chrefresh/chrefresh/scheduler/leader"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
	"github.com/chrefresh/chrefresh/store/catalog"
)

// App is an instance that has its ports.
type App struct {
	servers       upstream.Servers
	healthTimeout time.Duration // of a health check
	instance      *instance.Instance
	proxy         *proxy.Proxy
	metrics       *admin.Metrics
	dashboard     http.Handler
	log           zerolog.Logger

	// Native, HTTP and Admin are the listeners. The last two may be nil.
	Native, HTTP, Admin net.Listener
}

// New checks the configuration and binds the ports. It needs no server yet.
func New(ctx context.Context, c Config, log zerolog.Logger) (*App, error) {
	service, err := c.service()
	if err != nil {
		return nil, err
	}
	forwarding, err := c.forwarding(service)
	if err != nil {
		return nil, err
	}
	unchecked, err := c.uncheckedNetworks()
	if err != nil {
		return nil, err
	}
	views := catalog.New()
	a := &App{metrics: admin.NewMetrics(views), healthTimeout: c.Lease / 3, log: log}
	if a.servers, err = upstream.OpenAll(*service); err != nil {
		return nil, err
	}
	if err := a.listen(ctx, c); err != nil {
		a.close()
		return nil, err
	}
	host, _ := os.Hostname()
	c.Instance = cmp.Or(c.Instance, host+"/"+a.Native.Addr().String())
	handler, self := c.wire(a.servers, views, a.metrics.Observe, log, true)
	a.instance = self
	forwarding.Handler, forwarding.Intercepts, forwarding.Log = handler, parser.MayBeOurs, log
	forwarding.Gate = hosts.New(a.servers, unchecked, net.DefaultResolver, log)
	forwarding.IsUp = func(server int) bool { return a.servers[server].IsUp() }
	a.proxy = proxy.New(forwarding)
	a.metrics.Watch(a.proxy, a.instance, a.servers)
	a.dashboard = dashboard.New(handler, forwarding)
	if a.Admin != nil && forwarding.TLS != nil { // the dashboard takes passwords
		a.Admin = tls.NewListener(a.Admin, forwarding.TLS)
	}
	log.Info().Stringer("listen", a.Native.Addr()).Str("upstream", strings.Join(service.Addr, ",")).Str("instance", a.instance.Name()).Msg("serving")
	return a, nil
}

// wire makes all that lies behind the proxy.
func (c *Config) wire(servers upstream.Servers, views *catalog.Catalog, observe func(view.LogEntry), log zerolog.Logger, upgrades bool) (*control.Handler, *instance.Instance) {
	state, policy := store.New(servers, c.Database, c.LogRetention), trust.New(servers[0].User(), c.TrustedUsers)
	self := instance.New(instance.Options{Upgrades: upgrades, RefreshMode: view.RefreshMode(c.RefreshMode), Leader: leader.Options{
		Store: state, Catalog: views, Trust: policy, Instance: c.Instance, MaxConcurrency: c.MaxConcurrency, StartStopped: c.StartStopped, Lease: c.Lease, Observe: observe, Log: log,
	}})
	return &control.Handler{Store: state, Catalog: views, Trust: policy, Leader: self}, self
}

func (a *App) listen(ctx context.Context, c Config) error {
	var errs []error
	bind := func(flag, addr string) net.Listener {
		if addr == "" {
			return nil
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", flag, err))
		}
		return listener
	}
	if c.Listen == "" {
		return errors.New("--listen needs an address")
	}
	a.Native, a.HTTP, a.Admin = bind("--listen", c.Listen), bind("--http-listen", c.HTTPListen), bind("--admin-listen", c.AdminListen)
	return errors.Join(errs...)
}

func (a *App) close() {
	for _, listener := range []net.Listener{a.Native, a.HTTP, a.Admin} {
		if listener != nil {
			_ = listener.Close()
		}
	}
	_ = a.servers.Close()
}

// Run serves until ctx ends, and then until the running queries have drained.
func (a *App) Run(ctx context.Context) error {
	defer a.close()
	clients, serving := errgroup.WithContext(ctx)
	clients.Go(func() error { return a.proxy.ServeNative(serving, a.Native) })
	if a.HTTP != nil {
		clients.Go(func() error { return a.proxy.ServeWeb(serving, a.HTTP) })
	}

	// The scheduler and the admin port outlast the clients, who may wait for the one
	// and whose balancer asks the other.
	rest, stop := context.WithCancel(context.WithoutCancel(ctx))
	var others errgroup.Group
	others.Go(func() error { a.instance.Run(rest); return nil })
	others.Go(func() error { a.servers.Watch(rest, a.healthTimeout, a.logHealth); return nil })
	if a.Admin != nil {
		others.Go(func() error {
			ready := func(ctx context.Context) error { return a.ready(ctx, serving) }
			return admin.Serve(rest, a.Admin, a.metrics, a.dashboard, ready, a.instance.Trouble, stdlog.New(a.log, "", 0))
		})
	}
	err := clients.Wait()
	stop()
	return errors.Join(err, others.Wait())
}

func (a *App) logHealth(addr string, isUpstream bool, err error) {
	key, subject := "server", "a server of a cluster"
	if isUpstream {
		key, subject = "upstream", "an upstream"
	}
	if err != nil {
		a.log.Warn().Err(err).Str(key, addr).Msg(subject + " is down")
	} else {
		a.log.Info().Str(key, addr).Msg(subject + " is back")
	}
}

// ready goes by forwarding alone, which does not depend on the store.
func (a *App) ready(ctx, serving context.Context) error {
	if serving.Err() != nil {
		return errors.New("shutting down")
	}
	if err := a.servers.Ping(ctx); err != nil {
		return fmt.Errorf("ClickHouse cannot be reached: %w", err)
	}
	return nil
}
