package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v3"

	"github.com/chrefresh/chrefresh/cmd/internal/app"
)

func export() *cli.Command {
	var config app.Config
	var dir string
	return &cli.Command{
		Name:      "export",
		Usage:     "print views and jobs as statements, dependencies first, with their watermarks",
		ArgsUsage: "[db | db.view]...",
		Flags:     append(storeFlags(&config), text(&dir, "dir", "", "write a file for each into `DIR`, as plan and apply take them")),
		Action: func(ctx context.Context, command *cli.Command) error {
			return app.Export(ctx, config, command.Args().Slice(), dir, command.Root().Writer, command.Root().ErrWriter)
		},
	}
}

func adopt() *cli.Command {
	var config app.Config
	return &cli.Command{
		Name:      "adopt",
		Usage:     "take ClickHouse's own refreshable views over, rows and all",
		ArgsUsage: "db.view...",
		Flags:     append(storeFlags(&config), ownerFlags(&config)...),
		Action: func(ctx context.Context, command *cli.Command) error {
			if !command.Args().Present() {
				return errors.New("adopt takes the names of one or more views")
			}
			return app.Adopt(ctx, config, command.Args().Slice(), command.Root().Writer)
		},
	}
}
