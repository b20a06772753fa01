// Package testbed gives tests real ClickHouse servers, connections to them,
// and the project's own binaries. Whatever is missing fails the test.
package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root is the folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Binary returns a function that builds the command in pkg, on its first call,
// and gives the program's path.
func Binary(name, pkg string, flags ...string) func(testing.TB) string {
	path := filepath.Join(Root(), "bin", "test", name)
	build := sync.OnceValues(func() ([]byte, error) {
		// Test packages run side by side, so each links its own copy and
		// renames it into place.
		private := path + "." + strconv.Itoa(os.Getpid())
		cmd := exec.Command("go", append(append([]string{"build", "-o", private}, flags...), pkg)...) //nolint:noctx // shared by all tests
		cmd.Dir = Root()
		if out, err := cmd.CombinedOutput(); err != nil {
			return out, err
		}
		return nil, os.Rename(private, path)
	})
	return func(t testing.TB) string {
		t.Helper()
		out, err := build()
		require.NoError(t, err, "%s", out)
		return path
	}
}
