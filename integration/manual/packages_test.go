//go:build slow

package manual

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowEachPackageRunsTheMainJob(t *testing.T) {
	dist, dir := filepath.Join(tb.Root(), "dist"), t.TempDir()
	tb.Run(t, "make", "-C", tb.Root(), "dist", "PLATFORMS=linux/"+runtime.GOARCH)
	tb.Run(t, "tar", "-C", dir, "-xf", filepath.Join(dist, "chrefresh_linux_"+runtime.GOARCH+".tar.gz"))
	tb.Run(t, "dpkg-deb", "-x", filepath.Join(dist, "chrefresh_"+runtime.GOARCH+".deb"), filepath.Join(dir, "deb"))
	tb.Run(t, "git", "clone", "-q", "file://"+tb.Root(), filepath.Join(dir, "clone"))
	tb.Run(t, "env", "CGO_ENABLED=0", "GOBIN="+filepath.Join(dir, "go"), "go", "-C", filepath.Join(dir, "clone"), "install", "-buildvcs=auto", "-trimpath", "./cmd/chrefresh")
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "clone")))
	require.FileExists(t, filepath.Join(dir, "deb/usr/lib/systemd/system/chrefresh.service"))

	t.Chdir(dir)
	for _, path := range []string{"chrefresh_linux_" + runtime.GOARCH + "/chrefresh", "deb/usr/bin/chrefresh", "go/chrefresh"} {
		binary := filepath.Join(dir, path)
		file, err := elf.Open(binary)
		require.NoError(t, err)
		require.Nil(t, file.Section(".interp"), "it is not static")
		require.NoError(t, file.Close())
		require.Regexp(t, `^chrefresh version v\d`, tb.Run(t, binary, "--version"))

		client := tb.Connect(t, tb.StartProxyFrom(t, binary, tb.StartServer(t, tb.Config{})).Addr)
		client.Exec("CREATE DATABASE d",
			"CREATE MATERIALIZED VIEW d.v REFRESH EVERY 1 DAY SETTINGS timezone = 'Asia/Tokyo' AS SELECT 7 AS x", "SYSTEM WAIT VIEW d.v")
		client.Is("7", "SELECT x FROM d.v")
	}
}
