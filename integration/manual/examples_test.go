package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/parser"
)

// startShop has orders, and the README's view of them.
func startShop(t *testing.T, c tb.Config) *tb.Stack {
	t.Helper()
	s := tb.Start(t, c)
	s.Exec("CREATE DATABASE shop", "CREATE TABLE shop.orders (ts DateTime, product String, amount UInt32) ORDER BY ts",
		"INSERT INTO shop.orders SELECT '2026-01-15 12:00:00', 'tea', 3", tb.Examples(t, "README.md", "")[0][0], "SYSTEM WAIT VIEW shop.daily")
	s.Is("tea 3", "SELECT product, amount FROM shop.daily")
	return s
}

func TestGettingStarted(t *testing.T) {
	for _, version := range []tb.Version{tb.LTS, "26.11"} {
		t.Run(string(version), func(t *testing.T) { gettingStarted(t, tb.Start(t, tb.Config{Version: version})) })
	}
}

func gettingStarted(t *testing.T, s *tb.Stack) {
	blocks := tb.Examples(t, "docs/getting-started.md", "")
	require.Len(t, blocks, 6)
	s.Exec(slices.Concat(blocks[:3]...)...)
	s.Await("7", blocks[3][0])
	s.Await("Full Schedule Success\nPartial Source Success", blocks[3][1])

	views, server := t.TempDir(), "--server=clickhouse://default@"+s.Proxy.Addr
	require.NoError(t, os.WriteFile(filepath.Join(views, "best.sql"), []byte(blocks[4][0]), 0o600))
	planned, err := exec.CommandContext(t.Context(), tb.Chrefresh(t), "plan", server, views).CombinedOutput()
	require.EqualError(t, err, "exit status 2")
	require.Contains(t, string(planned), "1 new")
	tb.Run(t, tb.Chrefresh(t), "apply", server, views)
	s.Await("tea 94", "SELECT * FROM cafe.best")
	require.Contains(t, tb.Run(t, tb.Chrefresh(t), "plan", server, views), "1 unchanged")

	s.Exec(blocks[5]...)
	s.Await("1", tb.State("cafe.best", "reason LIKE '%publish_if is false%'"))
	s.Is("0 94", "SELECT (SELECT count() FROM cafe.daily), amount FROM cafe.best")
}

func TestBackToTheBuiltIn(t *testing.T) {
	s := startShop(t, tb.Config{Version: tb.AtLeast("25.5")}) // 24.8 has only an experimental one
	for _, statement := range tb.Examples(t, "docs/moving.md", "")[0] {
		if strings.Contains(statement, "-- directly") {
			s.Direct.Exec(statement)
		} else {
			s.Exec(statement)
		}
	}
	s.Is("clickhouse", "SELECT scheduler FROM system.view_refreshes")
	s.Is("tea 3", "SELECT product, amount FROM shop.daily")
}

func TestBackupsAndHostRules(t *testing.T) {
	s := startShop(t, tb.Config{Version: tb.LTS, ConfigXML: "<backups><allowed_disk>backups</allowed_disk></backups>" +
		"<storage_configuration><disks><backups><type>local</type><path>" + t.TempDir() + "/</path></backups></disks></storage_configuration>"})
	example := tb.Examples(t, "docs/backup.md", "")
	s.Exec(example[0][0], "DROP DATABASE shop SYNC", example[0][1], example[1][0], "INSERT INTO shop.orders SELECT * FROM shop.orders")
	s.Refresh("shop.daily")
	s.Is("tea 6", "SELECT product, amount FROM shop.daily")

	s.Exec(tb.Examples(t, "docs/connections.md", "")[0]...)
	tb.ConnectAs(t, s.Proxy.Addr, clickhouse.Auth{Username: "ann", Password: "password"}).Is("ann", "SELECT currentUser()")
}

func TestIncrementalViews(t *testing.T) {
	s := startShop(t, tb.Config{})
	s.Exec("DROP VIEW shop.daily")
	blocks := tb.Examples(t, "docs/incremental.md", "")
	require.Len(t, blocks, 4)
	s.Exec(strings.Replace(blocks[0][0], "SETTINGS", "SETTINGS keep_versions = 100, max_step = '10 YEAR', start_from = '2026-01-01',", 1),
		"SYSTEM WAIT VIEW shop.daily", "INSERT INTO shop.orders SELECT * FROM shop.orders", blocks[1][0], "SYSTEM WAIT VIEW shop.daily")
	s.Is("6", "SELECT amount FROM shop.daily")
	s.Exec("CREATE MATERIALIZED VIEW shop.prices REFRESH EVERY 1 DAY "+blocks[2][0]+" AS SELECT 1 AS id", "SYSTEM WAIT VIEW shop.prices", blocks[3][0])
	s.Is("Disabled", tb.State("shop.daily", "status"))
}

func TestScheduling(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	for _, block := range tb.Examples(t, "docs/scheduling.md", "")[1:] { // the first is the grammar
		for line := range strings.Lines(block[0]) {
			if strings.HasPrefix(line, "REFRESH") {
				_, err := parser.ParseClause(line)
				assert.NoError(t, err, line)
			} else {
				s.Exec(line)
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(tb.Root(), "docs", "*.md"))
	require.NoError(t, err)
	for _, page := range append(pages, filepath.Join(tb.Root(), "README.md"), filepath.Join(tb.Root(), "CHANGELOG.md")) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(?:#([\w-]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), link[1]))
			if assert.NoError(t, err, page) && link[2] != "" {
				assert.Regexp(t, `(?im)^#+ `+strings.ReplaceAll(link[2], "-", "[ -]")+`$`, regexp.MustCompile(`['(),]`).ReplaceAllString(string(target), ""), "%s: %s", page, link[0])
			}
		}
	}
}
