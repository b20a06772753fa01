package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/chrefresh/chrefresh/parser"
)

func next() *cli.Command {
	return &cli.Command{
		Name:      "next",
		Usage:     "print the coming slots of a REFRESH clause, in UTC",
		ArgsUsage: "'EVERY 1 DAY OFFSET 3 HOUR'",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "after", Usage: "start after this `TIME`, in UTC", DefaultText: "now", Sources: env("after")},
			&cli.IntFlag{Name: "count", Usage: "print `N` slots", Value: 5, Sources: env("count"), Validator: positive[int]},
		},
		Action: func(_ context.Context, command *cli.Command) (err error) {
			if command.Args().Len() != 1 {
				return errors.New("next takes one REFRESH clause, in quotes")
			}
			after := time.Now()
			if command.IsSet("after") {
				if after, err = parser.ParseTime(command.String("after"), time.UTC); err != nil {
					return fmt.Errorf("--after: %w", err)
				}
			}
			return printSlots(command.Root().Writer, command.Args().First(), after, command.Int("count"))
		},
	}
}

func printSlots(out io.Writer, text string, after time.Time, count int) error {
	clause, err := parser.ParseClause(text)
	if err != nil {
		return err
	}
	slots, err := clause.Slots(after)
	if err != nil {
		return err
	}
	for slot := range slots {
		if _, err := fmt.Fprintln(out, slot.UTC().Format(time.DateTime)); err != nil {
			return err
		}
		if count--; count == 0 {
			break
		}
	}
	return nil
}
