// Command chrefresh is a proxy for ClickHouse that runs refreshable materialized
// views in its own scheduler.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v3"

	"github.com/chrefresh/chrefresh/cmd/internal/app"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	root := &cli.Command{
		Name:                  "chrefresh",
		Usage:                 "a ClickHouse proxy with its own scheduler for refreshable materialized views",
		Version:               version(),
		EnableShellCompletion: true,
		Commands:              []*cli.Command{serve(), next(), plan(), apply(), export(), adopt()},
	}
	if err := root.Run(ctx, os.Args); errors.Is(err, errChanges) {
		os.Exit(2)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "chrefresh:", err)
		os.Exit(1)
	}
}

// version is the module's, which the Go tool takes from git.
func version() string {
	info, _ := debug.ReadBuildInfo()
	return info.Main.Version
}

func serve() *cli.Command {
	var config app.Config
	return &cli.Command{
		Name:  "serve",
		Usage: "forward clients to ClickHouse, and refresh their views",
		Flags: serveFlags(&config),
		Action: func(ctx context.Context, command *cli.Command) error {
			if command.Args().Present() {
				return fmt.Errorf("serve takes only flags, and got %d other arguments", command.Args().Len())
			}
			a, err := app.New(ctx, config, zerolog.New(os.Stderr).Level(zerolog.InfoLevel).With().Timestamp().Logger())
			if err != nil {
				return err
			}
			return a.Run(ctx)
		},
	}
}
