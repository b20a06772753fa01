package main

import (
	"context"
	"errors"
	"io"

	"github.com/urfave/cli/v3"

	"github.com/chrefresh/chrefresh/cmd/internal/app"
	"github.com/chrefresh/chrefresh/cmd/internal/project"
)

// errChanges is plan's exit status 2.
var errChanges = errors.New("there are changes")

func plan() *cli.Command {
	return deployment("plan", "show what apply would change; exit with 2 if anything", func(_ context.Context, p *project.Plan, _ io.Writer) error {
		if p.HasChanges() {
			return errChanges
		}
		return nil
	})
}

func apply() *cli.Command {
	return deployment("apply", "make the views and jobs what SQL files say", func(ctx context.Context, p *project.Plan, out io.Writer) error { return p.Apply(ctx, out) })
}

func deployment(name, usage string, then func(context.Context, *project.Plan, io.Writer) error) *cli.Command {
	var config app.Config
	server := urls(&config.Upstream, "server", "chrefresh and your account, as the `URL` clickhouse://user:password@host:port; add /database, and ?secure=true for TLS")
	server.Required = true
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: "PATH...",
		Flags: []cli.Flag{
			server,
			&cli.StringFlag{Name: "password-file", Usage: "take your password from `FILE`", Destination: &config.PasswordFile},
			&cli.StringFlag{Name: "server-ca", Usage: "verify chrefresh against the certificates in `FILE`", Destination: &config.UpstreamCA, Sources: env("server-ca")},
			&cli.BoolFlag{Name: "prune", Usage: "drop the views and jobs that the files lack, in the databases that the files name"},
		},
		Action: func(ctx context.Context, command *cli.Command) error {
			if !command.Args().Present() {
				return errors.New(name + " takes one or more .sql files, or folders of them")
			}
			conn, err := app.Connect(config)
			if err != nil {
				return err
			}
			defer conn.Close()
			p, err := project.NewPlan(ctx, conn, command.Args().Slice(), command.Bool("prune"))
			if err != nil {
				return err
			}
			p.Print(command.Root().Writer)
			return then(ctx, p, command.Root().Writer)
		},
	}
}
