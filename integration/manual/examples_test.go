package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/parser"
)

func startShop(t *testing.T) *tb.Stack {
	t.Helper()
	s := tb.Start(t, tb.Config{})
	s.Exec("CREATE DATABASE shop", "CREATE TABLE shop.orders (ts DateTime, product String, amount UInt32) ORDER BY ts",
		"INSERT INTO shop.orders SELECT '2026-01-15 12:00:00', 'tea', 3")
	return s
}

func TestTheReadme(t *testing.T) {
	s := startShop(t)
	s.Exec(append(tb.Examples(t, "README.md", "")[0], "SYSTEM WAIT VIEW shop.daily")...)
	s.Is("tea 3", "SELECT product, amount FROM shop.daily")
}

func TestGettingStarted(t *testing.T) {
	s := tb.Start(t, tb.Config{Version: tb.AtLeast("25.5")}) // 24.8 has only an experimental built-in
	blocks := tb.Examples(t, "docs/getting-started.md", "")
	require.Len(t, blocks, 3)
	const takings = "SELECT * FROM cafe.takings ORDER BY drink"
	s.Exec(blocks[0]...)
	s.Exec(blocks[1]...)
	s.Await("1", tb.State("cafe.takings", "reason LIKE '%publish_if is false%'"))
	s.Is("coffee 5\ntea 7", takings)

	for _, statement := range blocks[2] {
		if strings.Contains(statement, "-- directly") {
			s.Direct.Exec(statement)
		} else {
			s.Exec(statement)
		}
	}
	s.Is("clickhouse", "SELECT scheduler FROM system.view_refreshes")
	s.Is("coffee 5\ntea 7", takings)
}

func TestIncrementalViews(t *testing.T) {
	s := startShop(t)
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
	for _, page := range append(pages, filepath.Join(tb.Root(), "README.md")) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(?:#([\w-]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), link[1]))
			if assert.NoError(t, err, page) && link[2] != "" {
				assert.Regexp(t, `(?im)^#+ `+strings.ReplaceAll(link[2], "-", "[ -]")+`$`, strings.ReplaceAll(string(target), "'", ""), "%s: %s", page, link[0])
			}
		}
	}
}
