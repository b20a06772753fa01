package refresh

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// BenchmarkPlan times chrefresh plan on 2,000 files, in chains of five views.
func BenchmarkPlan(b *testing.B) {
	const views = 2000
	server, dir := tb.StartServer(b, tb.Config{}), b.TempDir()
	proxy := tb.StartProxyFrom(b, tb.Release(b), server)
	tb.Connect(b, server.Addr).Exec("CREATE DATABASE d", "CREATE TABLE d.src (x UInt64) ORDER BY x")
	write := func(i, addend int) {
		parent, source := "", "d.src"
		if i%5 > 0 {
			source = fmt.Sprint("d.v", i-1)
			parent = " DEPENDS ON " + source
		}
		text := fmt.Sprintf("CREATE MATERIALIZED VIEW d.v%d REFRESH EVERY 1 YEAR%s ORDER BY x EMPTY AS SELECT x + %d AS x FROM %s", i, parent, addend, source)
		require.NoError(b, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".sql")), []byte(text), 0o600))
	}
	figures := tb.NewFigures(b, "plans", "2,000 views", "s")
	measure := func(command, summary, unit string) {
		began := time.Now()
		out, _ := exec.CommandContext(b.Context(), tb.Release(b), command, "--server=clickhouse://default@"+proxy.Addr, dir).CombinedOutput()
		require.Contains(b, string(out[max(0, len(out)-200):]), summary)
		figures.Row("`%s`, %s | %.1f", command, unit, time.Since(began).Seconds())
	}
	for i := range views {
		write(i, i)
	}
	measure("plan", "2000 new", "all are new")
	measure("apply", "Apply complete", "all are new")
	measure("plan", "2000 unchanged", "none has changed")
	for i := 0; i < views; i += 40 {
		write(i, i+1)
	}
	measure("plan", "50 to rebuild", "50 have changed")
}
