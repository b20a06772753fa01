package testbed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Python returns the interpreter of a virtualenv with the file's requirements.
// Their programs, such as dbt, lie beside it.
func Python(t testing.TB, requirementsPath string) string {
	t.Helper()
	dir := Installed(t, "venv", requirementsPath, func(dir string) {
		Run(t, "python3", "-m", "venv", dir)
		Run(t, filepath.Join(dir, "bin", "python"), "-m", "pip", "install", "--quiet", "--requirement", requirementsPath)
	})
	return filepath.Join(dir, "bin", "python")
}

// Installed returns a folder in the user's cache that install has filled. It
// calls install only once for each content of the manifest.
func Installed(t testing.TB, kind, manifestPath string, install func(dir string)) string {
	t.Helper()
	manifest, err := os.ReadFile(manifestPath)
	require.NoError(t, err)
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	dir := filepath.Join(cache, "chrefresh", fmt.Sprintf("%s-%.8x", kind, sha256.Sum256(manifest)))
	require.NoError(t, os.MkdirAll(filepath.Dir(dir), 0o750))

	lock, err := os.Create(dir + ".lock") // test packages run side by side
	require.NoError(t, err)
	defer lock.Close()
	require.NoError(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	done := filepath.Join(dir, "installed")
	if _, err := os.Stat(done); err != nil {
		require.NoError(t, os.RemoveAll(dir))
		install(dir)
		require.NoError(t, os.WriteFile(done, manifest, 0o600))
	}
	return dir
}

// Run runs a program that must succeed, and returns its standard output.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := output(exec.CommandContext(t.Context(), program, args...))
	require.NoError(t, err)
	return out
}

// output drops the last line break. Its error has what the program complained of.
func output(cmd *exec.Cmd) (string, error) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%.4000s%s", filepath.Base(cmd.Path), err, out, &complaints)
	}
	return strings.TrimSuffix(string(out), "\n"), err
}
