package testbed

import (
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// ServicePassword is that of the service account in a Stack.
const ServicePassword = "service-secret"

// ServiceUser is a service account with no more than the manual grants it on a version.
func ServiceUser(t testing.TB, v Version) User {
	t.Helper()
	u := User{Name: "chrefresh", Password: ServicePassword}
	for _, statement := range ServiceSQL(t, v) {
		if grant, ok := strings.CutPrefix(statement, "GRANT "); ok {
			u.Grants = append(u.Grants, strings.TrimSuffix(grant, " TO chrefresh"))
		}
	}
	return u
}

// ServiceSQL is the manual's statements that make the service account on a version.
func ServiceSQL(t testing.TB, v Version) []string {
	t.Helper()
	blocks := Examples(t, "docs/security.md", "## The service account")
	if v.Before("25.5") {
		return slices.Concat(blocks[0][:1], blocks[1], blocks[0][2:])
	}
	return blocks[0]
}

// Upstream is the flag that makes ServiceUser a proxy's service account.
func Upstream(addr string) string {
	return "--upstream=clickhouse://chrefresh:" + ServicePassword + "@" + addr
}

// Stack is a server with a proxy before it. Its own methods reach the proxy as
// "default", who has every right but is not trusted. The table d.src has the
// column x, with the rows 1, 2 and 3.
type Stack struct {
	*Client
	Direct *Client // past the proxy
	Server *Server
	Proxy  *Proxy
}

// Start makes a Stack, and lets the test run beside others.
func Start(t *testing.T, c Config, flags ...string) *Stack {
	t.Helper()
	t.Parallel()
	s := &Stack{Server: newServer(t, c)}
	if s.Server.Version != Old { // where "default" is the service account
		s.Server.addUsers(ServiceUser(t, s.Server.Version))
		flags = append([]string{Upstream(s.Server.Addr)}, flags...)
	}
	s.Server.begin(t)
	s.Proxy = StartProxy(t, s.Server, flags...)
	s.Client, s.Direct = Connect(t, s.Proxy.Addr), Connect(t, s.Server.Addr)
	s.Direct.Exec("CREATE DATABASE d", "CREATE TABLE d.src (x UInt64) ENGINE = MergeTree ORDER BY x", "INSERT INTO d.src SELECT number + 1 FROM numbers(3)")
	s.Proxy.AwaitLog(t, `"leading"|cannot use the store`) // it listens before it has made its store
	return s
}

// StartOld is Start for StartOldServer, whose "default" is the service account.
func StartOld(t *testing.T, flags ...string) *Stack {
	t.Helper()
	return Start(t, Config{Version: Old}, flags...)
}

// As connects to the proxy as a user without a password.
func (s *Stack) As(user string) *Client {
	s.t.Helper()
	return ConnectAs(s.t, s.Proxy.Addr, clickhouse.Auth{Username: user})
}

// Refresh refreshes a view and waits for its success.
func (c *Client) Refresh(view string) {
	c.t.Helper()
	c.Exec("SYSTEM REFRESH VIEW "+view, "SYSTEM WAIT VIEW "+view)
}

// RefreshFails refreshes a view, and returns the message of its failure.
func (c *Client) RefreshFails(view string) string {
	c.t.Helper()
	c.Exec("SYSTEM REFRESH VIEW " + view)
	return c.Fails(730, "SYSTEM WAIT VIEW "+view)
}

// State is the query for some columns of a view's row in system.view_refreshes.
// The view is named as database.view.
func State(view, columns string) string {
	return "SELECT " + columns + " FROM system.view_refreshes WHERE database || '.' || view = '" + view + "'"
}

// History is the query for a column of a view's log, as an array, oldest first.
func History(view, column string) string {
	return "SELECT groupArray(c) FROM (SELECT " + column + " AS c FROM system.view_refresh_log WHERE database || '.' || view = '" + view +
		"' ORDER BY finish_time, scheduled_time)"
}

// Staged is the query for the number of tables that attempts have in staging.
const Staged = "SELECT count() FROM system.tables WHERE database LIKE 'chrefresh\\_stage\\_%' AND name NOT LIKE 'state%'"

// Hidden is the query for the number of objects that definitions keep in the store.
const Hidden = "SELECT count() FROM system.tables WHERE database = 'chrefresh' AND name LIKE 'hidden%'"

// ConnectAsService prepares a connection as the service account.
func ConnectAsService(t testing.TB, addr string) *Client {
	t.Helper()
	return ConnectAs(t, addr, clickhouse.Auth{Username: "chrefresh", Password: ServicePassword})
}
