package testbed

import (
	"cmp"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/engine"
)

// User is an account beside "default". It goes into the configuration, since not
// every version here takes accounts by SQL.
type User struct {
	Name, Password string
	Profile        string   // "default" if empty; "readonly" exists too
	Grants         []string // as in "SELECT ON d.*"
	XML            string   // further elements, such as row filters
}

// Config is what a test may change in its server.
type Config struct {
	Version Version // Chosen if empty
	Users   []User

	ConfigXML, DefaultProfileXML, ProfilesXML string
}

// Server is a ClickHouse that lives as long as its test.
type Server struct {
	Addr, HTTPAddr string
	Version        Version

	options engine.Options
	start   func(testing.TB) process
	process process
}

type process interface {
	Kill()
	PID() int
}

// StartServer starts a server on free ports.
func StartServer(t testing.TB, c Config) *Server {
	t.Helper()
	s := newServer(t, c)
	s.begin(t)
	return s
}

func newServer(t testing.TB, c Config) *Server {
	t.Helper()
	s := &Server{Version: cmp.Or(c.Version, Chosen()), options: engine.Options{
		Dir: t.TempDir(), TCPPort: FreePort(t), HTTPPort: FreePort(t),
		ConfigXML: c.ConfigXML, DefaultProfileXML: c.DefaultProfileXML, ProfilesXML: c.ProfilesXML,
	}}
	s.addUsers(c.Users...)
	s.Addr = fmt.Sprintf("127.0.0.1:%d", s.options.TCPPort)
	s.HTTPAddr = fmt.Sprintf("127.0.0.1:%d", s.options.HTTPPort)
	return s
}

func (s *Server) begin(t testing.TB) {
	t.Helper()
	program := "local"
	if s.Version == Old {
		s.startOld(t)
		return
	} else if s.options.Standalone = s.Version.IsStandalone(); s.options.Standalone {
		program = "server"
	}
	s.options.Command = s.Version.Program(t, program)
	s.start = func(t testing.TB) process {
		started, err := engine.Start(t.Context(), s.options)
		require.NoError(t, err)
		return started
	}
	s.Restart(t)
	t.Cleanup(s.Kill)
}

// Kill is kill -9.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Restart kills the server if it runs, and starts it on the same data and ports.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Kill()
	s.process = s.start(t)
}

// Wipe deletes the data of a server that does not run.
func (s *Server) Wipe(t testing.TB) {
	t.Helper()
	require.NoError(t, os.RemoveAll(filepath.Join(s.options.Dir, "data")))
}

// Revoke takes a grant from every user, from the next Restart on.
func (s *Server) Revoke(grant string) {
	s.options.UsersXML = strings.ReplaceAll(s.options.UsersXML, "<query>GRANT "+html.EscapeString(grant)+"</query>", "")
}

// Reconfigure replaces a text in the configuration of a server that runs.
func (s *Server) Reconfigure(t testing.TB, old, text string) {
	t.Helper()
	path := filepath.Join(s.options.Dir, "config.xml")
	config, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(config), old)
	s.options.ConfigXML = strings.ReplaceAll(s.options.ConfigXML, old, text)
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(config), old, text)), 0o600))
	Connect(t, s.Addr).Exec("SYSTEM RELOAD CONFIG")
}

// PID is the server's process id.
func (s *Server) PID() int { return s.process.PID() }

// Dir holds the server's configuration and data.
func (s *Server) Dir() string { return s.options.Dir }

func (s *Server) addUsers(users ...User) {
	var b strings.Builder
	for _, u := range users {
		if Embedded.Before(s.Version) && !strings.Contains(u.XML, "<default_database>") { // in clickhouse-local's own database, even DESCRIBE takes a grant to read files
			u.XML += "<default_database>system</default_database>"
		}
		if u.Profile == "" {
			u.Profile = "default"
		}
		fmt.Fprintf(&b, "<%s><password>%s</password><profile>%s</profile>%s<grants>",
			u.Name, html.EscapeString(u.Password), u.Profile, u.XML)
		for _, grant := range u.Grants {
			fmt.Fprintf(&b, "<query>GRANT %s</query>", html.EscapeString(grant))
		}
		fmt.Fprintf(&b, "</grants></%s>\n", u.Name)
	}
	s.options.UsersXML += b.String()
}
