// Package demo owns "make run": an embedded ClickHouse, chrefresh before it, and
// a shop whose orders keep arriving.
package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/chrefresh/chrefresh/cmd/internal/app"
	"github.com/chrefresh/chrefresh/integration/engine"
)

const howToConnect = `
chrefresh is running. Connect as the user default, without a password:

  dashboard http://127.0.0.1:%[3]d/
  native    clickhouse-client --port %[1]d
  HTTP      curl http://127.0.0.1:%[2]d -d 'SELECT view, status, reason FROM system.view_refreshes FORMAT PrettyCompact'
  metrics   http://127.0.0.1:%[3]d/metrics

A clickhouse-client too old to know REFRESH can send any statement as SELECT chrefresh('…').
Ctrl-C stops everything and deletes the data.

`

// Run goes on until ctx ends, and leaves no process or file behind. host is the
// command that becomes ClickHouse's process. With several shards, each is one server.
func Run(ctx context.Context, host []string, shards int, out io.Writer) error {
	library, err := engine.Fetch(ctx, out)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "chrefresh-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ports, err := freePorts(ctx, 9100, 3+2*shards)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Starting ClickHouse and chrefresh…")
	var addrs []string
	for i := range shards {
		addrs = append(addrs, loopback(ports[3+2*i]))
	}
	for i := range shards {
		options := engine.Options{Command: append(host, library), TCPPort: ports[3+2*i], HTTPPort: ports[4+2*i], ConfigXML: clusterXML(addrs)}
		if options.Dir, err = os.MkdirTemp(dir, "server-"); err != nil {
			return err
		}
		server, err := engine.Start(ctx, options)
		if err != nil {
			return err
		}
		defer server.Kill()
	}
	proxy, err := app.New(ctx, app.Config{
		Listen: loopback(ports[0]), HTTPListen: loopback(ports[1]), AdminListen: loopback(ports[2]),
		Upstream: []string{"clickhouse://default@" + loopback(ports[3])}, HTTPUpstream: []string{"http://" + loopback(ports[4])},
		Database: "chrefresh", MaxConcurrency: 16, Lease: time.Minute, LogRetention: time.Hour, DrainTimeout: time.Second,
	}, zerolog.New(zerolog.ConsoleWriter{Out: out}).Level(zerolog.ErrorLevel).With().Timestamp().Logger())
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return proxy.Run(ctx) })
	group.Go(func() error {
		return runShop(ctx, loopback(ports[0]), addrs, out, fmt.Sprintf(howToConnect, ports[0], ports[1], ports[2]))
	})
	return group.Wait()
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// freePorts gives n ports from the first on, and another in place of each that is taken.
func freePorts(ctx context.Context, first, n int) (ports []int, err error) {
	var config net.ListenConfig
	for port := first; port < first+n; port++ {
		listener, err := config.Listen(ctx, "tcp", loopback(port))
		if err != nil {
			if listener, err = config.Listen(ctx, "tcp", loopback(0)); err != nil {
				return nil, err
			}
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
