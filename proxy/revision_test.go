package proxy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy"
)

func TestAServerThatComparesAQueryWithTheHello(t *testing.T) {
	// One is older than protocol.Newest, and one newer.
	for _, version := range []testbed.Version{testbed.LTS, "26.11"} {
		t.Run(string(version), func(t *testing.T) {
			server := testbed.StartServer(t, testbed.Config{
				Version: version, ConfigXML: "<validate_tcp_client_information>true</validate_tcp_client_information>",
			})
			testbed.Connect(t, server.Addr).Exec("CREATE DATABASE d", "CREATE TABLE d.t (s String) ENGINE = Null")
			f := startProxy(t, server, proxy.Options{})
			for _, revision := range []protocol.Revision{54460, protocol.Newest, protocol.Newest + 1, 1 << 21} {
				w := open(t, f.addr).logIn(protocol.Format{Revision: revision})
				w.is("[[1]]", "SELECT 1")
				w.is("[[the server]]", "SELECT 'the server' /* ours: forward */")
				w.isStillSeen()
				w.is("[[[[1]]]]", "/* ours: run SELECT 1 */")
				w.is("[]", "/* ours: ok */", w.rows("theirs", "a"))
				w.is("[]", "INSERT INTO d.t VALUES ('"+strings.Repeat("x", 2<<20)+"')") // which streams

				// This one describes another server's client, whatever its revision.
				const secondaryQuery = 2
				w.claims++
				secondary := w.query(seen)
				secondary[2] = secondaryQuery
				w.send(secondary, w.end())
				w.gets("[[the proxy]]")

				w.is("exception 702", "SELECT 'a query that does differ'")
			}

			out, err := testbed.LTSClient(t, f.addr, "SELECT 1;\n"+seen+";\nSELECT 0 /* ours: run SELECT 2 */;")
			require.NoError(t, err)
			require.Equal(t, "1\nthe proxy\n[[2]]", out)
		})
	}
}
