package lifecycle

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// side is one of the two that a differential test compares.
type side struct {
	addr, server string
	client       *tb.Client
	restart      func()
}

// pair is a bare server, and another with chrefresh before it.
type pair struct {
	t             *testing.T
	builtIn, ours *side
}

func startPair(t *testing.T, v tb.Version) *pair {
	config := tb.Config{
		Version: v,
		Users: []tb.User{
			{Name: "bi", Profile: "readonly", Grants: []string{"ALL ON *.*"}},
			{Name: "viewer", Profile: "readonly", Grants: []string{"SELECT ON d.*"}},
			{Name: "team", Grants: []string{"ALL ON d.*", "TABLE ENGINE ON *"}},
		},
		ConfigXML: "<remote_servers><here><shard><replica><host>127.0.0.1</host><port>1</port></replica></shard></here></remote_servers>",
	}
	stack, bare := tb.Start(t, config), tb.StartServer(t, config)
	return &pair{
		t:       t,
		builtIn: &side{addr: bare.Addr, server: bare.Addr, client: tb.Connect(t, bare.Addr), restart: func() { bare.Restart(t) }},
		ours: &side{addr: stack.Proxy.Addr, server: stack.Server.Addr, client: stack.Client, restart: func() {
			stack.Proxy.Stop()
			stack.Server.Restart(t)
			stack.Proxy.Restart(t)
		}},
	}
}

// reset leaves the databases d and e, the three rows of d.src, and the empty d.t.
func (p *pair) reset() {
	for _, sql := range []string{
		"DROP DATABASE IF EXISTS e", "DROP DATABASE IF EXISTS d", "CREATE DATABASE d", "CREATE DATABASE e",
		"CREATE TABLE d.src (x UInt64) ORDER BY x", "INSERT INTO d.src SELECT number + 1 FROM numbers(3)", "CREATE TABLE d.t (x UInt64) ORDER BY x",
	} {
		p.builtIn.client.Exec(sql)
		p.ours.client.Exec(sql)
	}
}

// run gives both outcomes of a step.
func (p *pair) run(step string) (builtIn, ours string) {
	if step == "RESTART" {
		p.builtIn.restart()
		p.ours.restart()
		p.builtIn.client, p.ours.client = tb.Connect(p.t, p.builtIn.addr), tb.Connect(p.t, p.ours.addr)
		return "ok", "ok"
	}
	var both sync.WaitGroup
	both.Go(func() { builtIn = p.builtIn.outcome(p.t, step) })
	ours = p.ours.outcome(p.t, step)
	both.Wait()
	return builtIn, ours
}

var (
	givesRows = regexp.MustCompile(`^(SELECT|SHOW|EXISTS|DESCRIBE)\b`)
	asUser    = regexp.MustCompile(`^(\w+): `)
)

// outcome is "ok", "error" and a code, or the rows with \n between them. MV and
// RARELY are short for the usual words, and "name: " in front picks a user.
// AWAIT waits for a row of system.view_refreshes, and UNTIL for a query to give 1.
// $SERVER is the server's own address.
func (s *side) outcome(t *testing.T, step string) string {
	client := s.client
	if condition, ok := strings.CutPrefix(step, "AWAIT "); ok {
		client.Await("1", "SELECT count() FROM system.view_refreshes WHERE "+condition)
		return "ok"
	}
	if query, ok := strings.CutPrefix(step, "UNTIL "); ok {
		client.Await("1", query)
		return "ok"
	}
	if user := asUser.FindStringSubmatch(step); user != nil {
		client, step = tb.ConnectAs(t, s.addr, clickhouse.Auth{Username: user[1]}), step[len(user[0]):]
	}
	sql := strings.NewReplacer("MV ", "MATERIALIZED VIEW ", " RARELY ", rarely, "$SERVER", "'"+s.server+"'").Replace(step)
	text, err := "ok", error(nil)
	if givesRows.MatchString(sql) {
		text, err = client.TryText(sql)
	} else {
		err = client.Try(sql)
	}
	if err != nil {
		t.Logf("%s: %.300v", step, err)
		return fmt.Sprint("error ", tb.Code(err))
	}
	return strings.ReplaceAll(text, "\n", `\n`)
}
