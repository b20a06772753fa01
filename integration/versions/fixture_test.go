package versions

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv      = "CREATE MATERIALIZED VIEW "
	replace = "CREATE OR REPLACE MATERIALIZED VIEW "
	yearly  = " REFRESH EVERY 100 YEAR "
	inRange = " FROM d.events WHERE ts >= refresh_from() AND ts < refresh_to()"
)

// site is a stack that its cases share, one after the other. Its own methods reach
// the proxy as "default". The user ann has the database d, and nothing else.
type site struct {
	*tb.Stack
	t *testing.T
}

func start(t *testing.T, c tb.Config) *tb.Stack {
	t.Helper()
	c.Users = append(c.Users, tb.User{
		Name: "ann", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *"}, XML: "<databases><d><half><filter>x % 2 = 1</filter></half></d></databases>",
	})
	return tb.Start(t, c)
}

// fresh gives a case the database d, with the rows 1 to 3 in src, none in t,
// and in events one for each of ten days.
func fresh(t *testing.T, shared *tb.Stack) site {
	t.Helper()
	s := site{t: t, Stack: &tb.Stack{
		Client: tb.Connect(t, shared.Proxy.Addr), Direct: tb.Connect(t, shared.Server.Addr), Server: shared.Server, Proxy: shared.Proxy,
	}}
	s.Exec("DROP DATABASE IF EXISTS d", "CREATE DATABASE d",
		"CREATE TABLE d.src (x UInt64) ENGINE = MergeTree ORDER BY x", "INSERT INTO d.src SELECT number + 1 FROM numbers(3)",
		"CREATE TABLE d.t (x UInt64, note String DEFAULT 'none') ENGINE = MergeTree ORDER BY x",
		"CREATE TABLE d.events (ts DateTime, n UInt64) ENGINE = MergeTree ORDER BY ts",
		"INSERT INTO d.events SELECT now() - 3600 - number * 86400, number + 1 FROM numbers(10)")
	return s
}

// create makes a view as a user, and waits for its first refresh.
func create(c *tb.Client, name, rest string) { c.Exec(mv+name+yearly+rest, "SYSTEM WAIT VIEW "+name) }

// service is the service account, which is trusted.
func (s site) service() *tb.Client {
	if s.Server.Version == tb.Old {
		return s.Client
	}
	return tb.ConnectAsService(s.t, s.Proxy.Addr)
}

// command runs one of chrefresh's own, as "default".
func (s site) command(verb string, args ...string) (string, error) {
	cmd := exec.CommandContext(s.t.Context(), tb.Chrefresh(s.t), append([]string{verb, "--upstream=clickhouse://default@" + s.Server.Addr}, args...)...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// builtIn makes a view of the server's own, and waits for its rows.
func (s site) builtIn(name, rest string) {
	direct := tb.Connect(s.t, s.Server.Addr)
	direct.Exec("SET allow_experimental_refreshable_materialized_view = 1", mv+name+" REFRESH EVERY 1 YEAR "+rest)
	direct.Await("1", tb.State(name, "last_success_time IS NOT NULL"))
}

// web sends a request as "default", and gives the body of a success.
func web(t *testing.T, method, url, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+url, strings.NewReader(body))
	require.NoError(t, err)
	return tb.Send(t, request)
}

// manualTable gives the cells of the table under a heading of the page on versions,
// by each row's first cell and each column's head.
func manualTable(t *testing.T, heading string) map[string]map[string]string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(tb.Root(), "docs", "versions.md"))
	require.NoError(t, err)
	_, text, found := strings.Cut(string(page), "\n## "+heading+"\n")
	require.True(t, found, heading)
	text, _, _ = strings.Cut(text, "\n#")
	var head []string
	rows := map[string]map[string]string{}
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case !strings.HasPrefix(line, "| "):
		case head == nil:
			head = cells
		default:
			require.Len(t, cells, len(head), line)
			row := map[string]string{}
			for i, cell := range cells {
				row[head[i]] = cell
			}
			rows[strings.ReplaceAll(cells[0], "`", "")] = row
		}
	}
	return rows
}
