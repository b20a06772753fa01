//go:build slow

package parser

import (
	"testing"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowEachVersionsFunctionsAreJudged(t *testing.T) {
	for _, version := range testbed.Current() {
		t.Run(string(version), func(t *testing.T) {
			server := testbed.Connect(t, testbed.StartServer(t, testbed.Config{Version: version}).Addr)
			knowsTheFunctions(t, server)
			if testbed.Embedded.Before(version) {
				knowsTheKindsOfFunctions(t, server)
			}
		})
	}
}
