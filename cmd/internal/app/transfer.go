package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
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

func parseNames(texts []string) (names []chsql.Name, err error) {
	for _, text := range texts {
		name, err := parser.ParseName(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", text, err)
		}
		names = append(names, name)
	}
	return names, nil
}

// Export prints views and jobs as statements, or writes a file for each into dir. It writes nothing to the server.
func Export(ctx context.Context, c Config, chosen []string, dir string, out, warnings io.Writer) error {
	names, err := parseNames(chosen)
	if err != nil {
		return err
	}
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
	if records, err = transfer.Chosen(h.Own(), names); err != nil {
		return err
	}
	if dir == "" {
		statements, err := transfer.Export(ctx, h.Own(), records)
		if err == nil {
			_, err = io.WriteString(out, script(statements, "\n", warnings))
		}
		return err
	}
	for _, record := range records {
		name := record.Definition.Name
		path := filepath.Join(dir, fileName(name.Database), fileName(name.Table)+".sql")
		statements, err := transfer.File(ctx, h.Own(), record)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o777)
		}
		if err == nil {
			err = os.WriteFile(path, []byte(strings.TrimSpace(script(statements, "\n\n", warnings))+"\n"), 0o666)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// fileName stays inside its folder, and is not hidden.
func fileName(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func script(statements []string, gap string, warnings io.Writer) string {
	var b strings.Builder
	for _, statement := range statements {
		if strings.Contains(statement, chsql.Masked) {
			fmt.Fprintf(warnings, "Fill in what is %s in: %.80s…\n", chsql.Masked, chsql.OneLine(statement))
		}
		b.WriteString(statement + ";" + gap)
	}
	return b.String()
}

// Connect gives a user's connection to chrefresh.
func Connect(c Config) (*upstream.Conn, error) {
	options, err := c.service()
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), "--upstream ", "--server "))
	}
	return upstream.Open(*options)
}

// Adopt takes built-in refreshable views over, and goes on past those that it cannot.
func Adopt(ctx context.Context, c Config, views []string, out io.Writer) error {
	names, err := parseNames(views)
	if err != nil {
		return err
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
