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
	temporary := t.TempDir()
	cmd := exec.CommandContext(t.Context(), tb.Binary("demo", "./cmd/chrefresh-demo")(t))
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

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
	require.Error(t, exec.CommandContext(t.Context(), "pgrep", "-f", temporary).Run(), "a process is left")
}
