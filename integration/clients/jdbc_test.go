//go:build slow

package clients

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowJDBC(t *testing.T) {
	const pom = "testdata/jdbc/pom.xml"
	jars := testbed.Installed(t, "jars", pom, func(dir string) {
		testbed.Run(t, "mvn", "--quiet", "--batch-mode", "--file", pom, "dependency:copy-dependencies", "-DoutputDirectory="+dir)
	})
	s := start(t)
	for _, options := range []string{"compress=1", "decompress=1", "decompress=1&client.use_http_compression=true"} {
		t.Run(options, func(t *testing.T) {
			run := func(t *testing.T, e endpoint, statements []string) []string {
				args := []string{"--class-path", filepath.Join(jars, "*"), "testdata/jdbc/Run.java", "jdbc:clickhouse://" + e.httpAddr + "/?" + options}
				return strings.Split(strings.TrimSuffix(testbed.Run(t, "java", append(args, statements...)...), "\x00"), "\x00")
			}
			check(t, s, run, asItIs)
			got := compare(t, s, func(e endpoint) []string { return run(t, e, nil) })
			require.Equal(t, "100000", got[0])
			require.Contains(t, got[2], "a text")
		})
	}
}
