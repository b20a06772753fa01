package clients

import (
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

func TestServersLogInWithAClustersSecret(t *testing.T) {
	addr := testbed.FreeAddr(t)
	host, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	s := startWith(t, testbed.Config{Version: testbed.Standalone(), ConfigXML: fmt.Sprintf(
		"<remote_servers><c><secret>s</secret><shard><replica><host>%s</host><port>%s</port></replica></shard></c></remote_servers>", host, port),
	}, "--listen", addr)
	s.admin.Is("3", "SELECT sum(n) FROM cluster(c, d.t)")
}
