//go:build slow

package clients

import (
	"testing"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowLTSClientOnANewerServer(t *testing.T) {
	testLTSClient(t, testbed.AtLeast(testbed.Embedded))
}
