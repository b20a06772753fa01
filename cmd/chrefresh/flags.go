package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"

	"github.com/urfave/cli/v3"

	"github.com/chrefresh/chrefresh/cmd/internal/app"
	"github.com/chrefresh/chrefresh/proxy"
)

// env names a flag's environment variable.
func env(flag string) cli.ValueSourceChain {
	return cli.EnvVars("CHREFRESH_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")))
}

func positive[T int | time.Duration](value T) error {
	if value <= 0 {
		return errors.New("it must be above zero")
	}
	return nil
}

func usualMode(mode string) error {
	if mode != string(view.Full) && mode != string(view.Auto) {
		return errors.New("it must be full or auto")
	}
	return nil
}

func text(into *string, name, value, usage string) *cli.StringFlag {
	return &cli.StringFlag{Name: name, Value: value, Usage: usage, Destination: into, Sources: env(name)}
}

// urlList gathers a flag that is repeated. Unlike the library's lists, it is not
// split at commas, which a password may have.
type urlList struct{ into *[]string }

func (l urlList) Set(url string) error {
	if url != "" {
		*l.into = append(*l.into, url)
	}
	return nil
}
func (l urlList) String() string { return "" }
func (l urlList) Get() any       { return *l.into }

func urls(into *[]string, name, usage string) *cli.GenericFlag {
	return &cli.GenericFlag{Name: name, Usage: usage, Value: urlList{into}, Sources: env(name), HideDefault: true}
}

func number(into *int, name string, value int, usage string) cli.Flag {
	return &cli.IntFlag{Name: name, Value: value, Usage: usage, Destination: into, Sources: env(name), Validator: positive[int]}
}

func duration(into *time.Duration, name string, value time.Duration, usage string) cli.Flag {
	return &cli.DurationFlag{Name: name, Value: value, Usage: usage, Destination: into, Sources: env(name), Validator: positive[time.Duration]}
}

// storeFlags say where the store is.
func storeFlags(c *app.Config) []cli.Flag {
	upstream := urls(&c.Upstream, "upstream",
		"ClickHouse and the service account, as the `URL` clickhouse://user:password@host:port; add ?secure=true for TLS, and ,host:port for each further replica")
	upstream.Required = true
	return []cli.Flag{
		upstream,
		text(&c.PasswordFile, "password-file", "", "take the service account's password from `FILE`"),
		text(&c.UpstreamCA, "upstream-ca", "", "verify ClickHouse against the certificates in `FILE`, not the system's"),
		text(&c.Database, "database", "chrefresh", "the `DATABASE` that holds the state"),
	}
}

// ownerFlags are for the commands that define views.
func ownerFlags(c *app.Config) []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{
			Name: "trusted-users", Usage: "the `USERS` who may act with the service account's rights, beside that account",
			Destination: &c.TrustedUsers, Sources: env("trusted-users"), Config: cli.StringConfig{TrimSpace: true},
		},
		duration(&c.LogRetention, "log-retention", 30*24*time.Hour, "keep the rows of the two logs for this `DURATION`"),
	}
}

func serveFlags(c *app.Config) []cli.Flag {
	return slices.Concat(storeFlags(c), ownerFlags(c), []cli.Flag{
		text(&c.Listen, "listen", "127.0.0.1:9100", "`HOST:PORT` for native clients"),
		text(&c.HTTPListen, "http-listen", "", "`HOST:PORT` for HTTP clients"),
		urls(&c.HTTPUpstream, "http-upstream", "ClickHouse's HTTP port, as the `URL` http://host:port or https://host:port"),
		text(&c.AdminListen, "admin-listen", "", "`HOST:PORT` for the dashboard, /metrics, /healthz and /readyz"),

		text(&c.Instance, "instance", "", "this instance's `NAME`, under which it resumes at once after a restart (default: the host's name and --listen)"),
		duration(&c.Lease, "lease", 10*time.Second, "let a standby take over after this `DURATION` of silence"),
		number(&c.MaxConcurrency, "max-concurrency", 16, "at most `N` refreshes at once, over all groups"),
		&cli.StringFlag{
			Name: "refresh-mode", Value: string(view.Full), Usage: "the refresh_mode of views that have none: the `MODE` full or auto",
			Destination: &c.RefreshMode, Sources: env("refresh-mode"), Validator: usualMode,
		},
		&cli.BoolFlag{
			Name: "start-stopped", Usage: "run nothing on schedule until SYSTEM START VIEW or VIEWS",
			Destination: &c.StartStopped, Sources: env("start-stopped"),
		},

		text(&c.TLSCert, "tls-cert", "", "serve every port over TLS, with the certificate in `FILE`"),
		text(&c.TLSKey, "tls-key", "", "the certificate's key, in `FILE`"),
		&cli.StringSliceFlag{
			Name: "proxy-protocol-upstream", Destination: &c.ProxyProtocolUpstream, Sources: env("proxy-protocol-upstream"),
			Usage: "send native clients, with their own addresses, to ClickHouse's tcp_with_proxy_port at `HOST:PORT`",
		},
		&cli.StringSliceFlag{
			Name: "admit-unchecked", Destination: &c.AdmitUnchecked, Sources: env("admit-unchecked"), Config: cli.StringConfig{TrimSpace: true},
			Usage: "where chrefresh cannot read HOST rules, as on 18.16 or without the grant, admit clients from these `NETWORKS` as if they were on this machine",
		},
		number(&c.MaxConnections, "max-connections", proxy.DefaultMaxConnections, "at most `N` clients at once"),
		duration(&c.HandshakeTimeout, "handshake-timeout", proxy.DefaultHandshakeTimeout, "give a client this `DURATION` to log in"),
		duration(&c.DrainTimeout, "drain-timeout", proxy.DefaultDrainTimeout, "after SIGTERM, give running queries this `DURATION` to end"),
	})
}
