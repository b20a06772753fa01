package views

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestTheDemoRefreshesAndCleansUp(t *testing.T) {
	t.Parallel()
	demo := tb.Binary("demo", "./cmd/chrefresh-demo")(t)
	t.Run("one server", func(t *testing.T) { runDemo(t, 0, demo) })
	t.Run("two shards", func(t *testing.T) { runDemo(t, 2, demo, "-cluster") })
}

func runDemo(t *testing.T, shards int, demo string, flags ...string) {
	temporary := t.TempDir()
	cmd := exec.CommandContext(t.Context(), demo, flags...)
	cmd.Env = append(os.Environ(), "TMPDIR="+temporary)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	var printed string
	for lines := bufio.NewScanner(out); strings.Count(printed, "now counts") < 2; printed += lines.Text() + "\n" {
		require.True(t, lines.Scan(), printed)
	}
	client := tb.Connect(t, "127.0.0.1:"+regexp.MustCompile(`--port (\d+)`).FindStringSubmatch(printed)[1])
	client.Is("1", "SELECT sum(orders) > 100000 FROM shop.best_sellers")
	dashboard := regexp.MustCompile(`dashboard http://(\S+)/`).FindStringSubmatch(printed)[1]
	_, graph := get(t, &tb.Proxy{AdminAddr: "default:@" + dashboard}, "/graph")
	require.Equal(t, 6, strings.Count(graph, `class="node `))
	_, daily := get(t, &tb.Proxy{AdminAddr: "default:@" + dashboard}, "/view?database=shop&view=daily")
	require.Len(t, regexp.MustCompile(`>publish(ed|ing)<`).FindAllString(daily, -1), shards)
	client.Await("1", "SELECT count() > 0 FROM system.view_refresh_log WHERE view = 'daily' AND mode = 'Partial'")

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
	require.Error(t, exec.CommandContext(t.Context(), "pgrep", "-f", temporary).Run(), "a process is left")
}
