package testbed

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/engine"
)

// Version is a ClickHouse release, as in "25.8".
type Version string

// The versions that have a part of their own in the tests.
const (
	// Old is Debian's package. It has no grants, so it takes only Config.ConfigXML.
	Old Version = "18.16"
	// LTS is the newest version of which we have clickhouse-server and clickhouse-client.
	LTS Version = "25.8"
	// Embedded is the demo's.
	Embedded Version = "26.7"
)

// Current are the versions on which every feature works, oldest first.
func Current() []Version { return []Version{"24.8", "25.5", LTS, Embedded, "26.11"} }

// Chosen is the version of every server whose test names none: "make test SERVER=…".
func Chosen() Version { return Version(cmp.Or(os.Getenv("CHREFRESH_TEST_SERVER"), string(Embedded))) }

// Before reports whether v is the earlier release.
func (v Version) Before(other Version) bool {
	numbers := func(v Version) (n []int) {
		for part := range strings.SplitSeq(string(v), ".") {
			number, err := strconv.Atoi(part)
			if err != nil {
				panic("testbed: " + string(v) + " is no version")
			}
			n = append(n, number)
		}
		return n
	}
	return slices.Compare(numbers(v), numbers(other)) < 0
}

// IsStandalone reports whether the version runs as clickhouse-server. The others run
// as clickhouse-local, which has no replication and takes no accounts by SQL.
func (v Version) IsStandalone() bool { return !LTS.Before(v) }

// Standalone is the chosen version if it runs as clickhouse-server, and otherwise LTS.
func Standalone() Version {
	if v := Chosen(); v.IsStandalone() {
		return v
	}
	return LTS
}

// AtLeast is the chosen version, unless that is too old for a test's subject.
func AtLeast(oldest Version) Version {
	if Chosen().Before(oldest) {
		return oldest
	}
	return Chosen()
}

var host = Binary("clickhouse", "./integration/engine/host") //nolint:gochecknoglobals // built once per test binary

// Program is the command for the version's "server", "client" or "local".
func (v Version) Program(t testing.TB, name string) []string {
	t.Helper()
	if v == Embedded {
		library, err := engine.Fetch(t.Context(), os.Stderr)
		require.NoError(t, err)
		return []string{host(t), library}
	}
	wheels := engine.Wheels()
	i := slices.IndexFunc(wheels, func(w engine.Wheel) bool { return w.Version == string(v) })
	require.GreaterOrEqual(t, i, 0, "the suite runs on %v, and not on %s", Current(), v)
	dir, err := wheels[i].Fetch(t.Context(), os.Stderr)
	require.NoError(t, err)
	return engine.Program(dir, name)
}
