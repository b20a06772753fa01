package clients

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

// bulkConfig has a user who sees the database d and nothing of the store.
func bulkConfig() testbed.Config {
	return testbed.Config{
		DefaultProfileXML: "<max_query_size>100000000</max_query_size>",
		Users:             []testbed.User{{Name: "team", Grants: []string{"SELECT ON d.*"}}},
	}
}

// fillLogs gives team some rows in each log, among others that it may not see.
func fillLogs(c *testbed.Client, rows int) {
	from := fmt.Sprintf("if(number < %d, 'd', 'other'), 'src', now() + 86400 FROM numbers(%d)", rows, rows+1000)
	c.Exec("INSERT INTO chrefresh.refresh_log (attempt, scheduled_time, start_time, finish_time, outcome, query_id, host, database, view, expires) "+
		"SELECT number, now(), now(), now(), 'Success', toString(generateUUIDv4(number)), 'a.host.example', "+from,
		"INSERT INTO chrefresh.control_log (number, event_time, user, action, database, view, expires) SELECT number, now(), 'team', 'STOP', "+from)
}

// post may be called from any goroutine.
func post(t *testing.T, p *testbed.Proxy, user string, body io.Reader, header ...string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+p.HTTPAddr+"/?user="+url.QueryEscape(user), body)
	if !assert.NoError(t, err) {
		return ""
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if !assert.NoError(t, err) {
		return ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	assert.NoError(t, err)
	return strings.TrimSpace(string(text))
}

func TestLongStatementsAndWholeLogs(t *testing.T) {
	s := testbed.Start(t, bulkConfig())
	team := s.As("team")
	both := func(want, sql string) {
		t.Helper()
		team.Is(want, sql)
		assert.Equal(t, want, post(t, s.Proxy, "team", strings.NewReader(sql)))
	}
	fillLogs(s.Direct, 101_000)
	both("101000", "SELECT uniqExact(number) FROM (SELECT rowNumberInAllBlocks() AS number FROM system.view_control_log)")
	s.Direct.Exec("TRUNCATE TABLE chrefresh.refresh_log")
	fillLogs(s.Direct, 3000)
	both("4498500", "SELECT sum(attempt) FROM system.view_refresh_log")

	long := "SELECT length('" + strings.Repeat("view_refreshes ", 100_000) + "')"
	both("1500000", long)
	assert.Contains(t, team.Fails(62, long+" FROM system.view_refreshes"), "chrefresh reads statements of up to")
	assert.Contains(t, post(t, s.Proxy, "team", strings.NewReader(long+" FROM system.view_refreshes")), "chrefresh reads statements of up to")

	// Inline data may be long beside a table of ours.
	insert := "INSERT INTO d.src SELECT x + (SELECT count() FROM system.view_refreshes) FROM input('x UInt64') FORMAT TSV\n"
	assert.Empty(t, post(t, s.Proxy, "default", strings.NewReader(insert+strings.Repeat("1000000\n", 400_000))))
	s.Direct.Await("400000", "SELECT countIf(x = 1000000) FROM d.src")
}

func TestTheOldServerTakesALogInBatches(t *testing.T) {
	s := testbed.StartOld(t)
	s.Direct.Exec("INSERT INTO chrefresh.control_log (number, event_time, database, view, expires) SELECT number, now(), 'd', 'src', now() + 86400 FROM numbers(3000)")
	s.Is("3000", "SELECT count() FROM system.view_control_log")
	assert.Equal(t, "3000", post(t, s.Proxy, "default", strings.NewReader("SELECT count() FROM system.view_control_log")))
}
