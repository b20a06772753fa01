package testbed

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// ClickHouseClient runs the clickhouse-client on PATH, which is of version Old, with
// input on its standard input. It returns what it prints, less the last line break.
// An error has the server's exception in its text.
func ClickHouseClient(t testing.TB, addr, input string, args ...string) (string, error) {
	t.Helper()
	program, err := exec.LookPath("clickhouse-client")
	require.NoError(t, err)
	host, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append([]string{"--host", host, "--port", port}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return output(cmd)
}

// LTSClient is ClickHouseClient for the clickhouse-client of version LTS. Without
// --query or --queries-file, input is a script, which ends at its first error.
func LTSClient(t testing.TB, addr, input string, args ...string) (string, error) {
	t.Helper()
	// This build keeps results in memory, unless they go to a pager.
	_, wait := StartLTSClient(t, addr, input, append([]string{"--pager", "cat"}, args...)...)
	return wait()
}

// StartLTSClient is LTSClient for a test that interrupts the client, which it would ignore
// under a pager. So it prints no rows.
func StartLTSClient(t testing.TB, addr, input string, args ...string) (client *os.Process, wait func() (string, error)) {
	t.Helper()
	host, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	home := t.TempDir()
	config := filepath.Join(home, "client.xml") // or it looks for the user's and the system's
	require.NoError(t, os.WriteFile(config, []byte("<config/>"), 0o600))
	words := slices.Concat(LTS.Program(t, "client"), []string{"--config-file", config, "--host", host, "--port", port}, args)

	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = home
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "CLICKHOUSE_") || strings.HasPrefix(variable, "XDG_")
	}), "HOME="+home)
	var printed, complaints strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &printed, &complaints
	require.NoError(t, cmd.Start())
	return cmd.Process, func() (string, error) {
		err := cmd.Wait()
		if err != nil {
			err = fmt.Errorf("clickhouse-client %s: %w\n%s", LTS, err, &complaints)
		}
		return strings.TrimSuffix(printed.String(), "\n"), err
	}
}
