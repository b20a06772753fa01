package clients

import (
	"encoding/json"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

func TestPython(t *testing.T) {
	python, s := testbed.Python(t, "testdata/requirements.txt"), start(t)
	for _, name := range []string{"driver", "driver-lz4", "connect", "connect-form"} {
		t.Run(name, func(t *testing.T) {
			run := func(t *testing.T, e endpoint, statements []string) (results []string) {
				addr := e.addr
				if strings.HasPrefix(name, "connect") {
					addr = e.httpAddr
				}
				_, port, _ := net.SplitHostPort(addr)
				out := testbed.Run(t, python, append([]string{"testdata/run.py", name, port}, statements...)...)
				require.NoError(t, json.Unmarshal([]byte(out), &results))
				return results
			}
			check(t, s, run, asItIs)
			require.Equal(t, []string{"100008", "0", "0"}, compare(t, s, func(e endpoint) []string { return run(t, e, nil) }))
		})
	}
}
