package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/proxy/control"
	"github.com/chrefresh/chrefresh/proxy/control/transfer"
	"github.com/chrefresh/chrefresh/scheduler/instance"
	"github.com/chrefresh/chrefresh/store/catalog"
)

// visit gives a handler that serves no clients.
func (c *Config) visit() (*control.Handler, *instance.Instance, error) {
	service, err := c.service()
	if err != nil {
		return nil, nil, err
	}
	servers, err := upstream.OpenAll(*service)
	if err != nil {
		return nil, nil, err
	}
	// If no instance runs, this one leads for a moment, and refreshes nothing on schedule.
	c.Instance, c.StartStopped, c.MaxConcurrency, c.Lease = "command/"+uuid.NewString(), true, 1, 10*time.Second
	h, self := c.wire(servers, catalog.New(), func(view.LogEntry) {}, zerolog.Nop(), false)
	return h, self, nil
}

// Export prints every view and job as statements. It writes nothing to the server.
func Export(ctx context.Context, c Config, out, warnings io.Writer) error {
	h, _, err := c.visit()
	if err != nil {
		return err
	}
	defer h.Store.Servers().Close()
	if err := h.Store.Check(ctx); err != nil {
		return err
	}
	stored, err := h.Store.Read(ctx, 0)
	if err != nil {
		return err
	}
	records, _ := stored.Views(h.Catalog.Get)
	h.Catalog.Reset(records)
	statements, err := transfer.Export(ctx, h.Own())
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if strings.Contains(statement, chsql.Masked) {
			fmt.Fprintf(warnings, "Fill in what is %s in: %.80s…\n", chsql.Masked, statement)
		}
		if _, err := fmt.Fprintln(out, statement+";"); err != nil {
			return err
		}
	}
	return nil
}

// Adopt takes built-in refreshable views over, and goes on past those that it cannot.
func Adopt(ctx context.Context, c Config, views []string, out io.Writer) error {
	names := make([]chsql.Name, len(views))
	for i, text := range views {
		var err error
		if names[i], err = parser.ParseName(text); err != nil {
			return fmt.Errorf("%s: %w", text, err)
		}
	}
	h, self, err := c.visit()
	if err != nil {
		return err
	}
	defer h.Store.Servers().Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() { self.Run(ctx) })

	var errs []error
	for _, name := range names {
		if outcome, err := transfer.Adopt(ctx, h.Own(), name); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		} else {
			fmt.Fprintln(out, name, outcome)
		}
	}
	return errors.Join(errs...)
}
