package testbed

import (
	"context"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// ClickHouseClient runs the clickhouse-client on PATH with input on its standard
// input, and returns what it prints, less the last line break. An error has the
// server's exception in its text.
func ClickHouseClient(t testing.TB, addr, input string, args ...string) (string, error) {
	t.Helper()
	program, err := exec.LookPath("clickhouse-client")
	require.NoError(t, err)
	host, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append([]string{"--host", host, "--port", port}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return output(cmd)
}
