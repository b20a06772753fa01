// Command chrefresh-demo runs chrefresh before an embedded ClickHouse, with the
// orders of a small shop.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/chrefresh/chrefresh/cmd/internal/demo"
	"github.com/chrefresh/chrefresh/integration/engine"
)

// asServer is the argument that makes this program ClickHouse's process.
const asServer = "clickhouse"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "chrefresh-demo:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) > 1 && os.Args[1] == asServer {
		return engine.Host(os.Args[2:])
	}
	cluster, shards := flag.Bool("cluster", false, "run on two shards"), 1
	if flag.Parse(); *cluster {
		shards = 2
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := demo.Run(ctx, []string{self, asServer}, shards, os.Stdout); ctx.Err() == nil {
		return err
	}
	return nil
}
