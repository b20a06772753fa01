package testbed

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Release gives the path of the product's binary as users get it, for benchmarks.
var Release = Binary("chrefresh-release", "./cmd/chrefresh") //nolint:gochecknoglobals // built once per test binary

// CPU is the time that a process has run, in steps of 10 ms. It needs Linux.
func CPU(t testing.TB, pid int) time.Duration {
	t.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(t, err)
	const userTime = 11 // counted from the state, which follows the name
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(fields[userTime]+" "+fields[userTime+1], &user, &system)
	require.NoError(t, err)
	return (user + system) * 10 * time.Millisecond
}

// Kilobytes reads a line of a process's status, such as VmRSS. It needs Linux.
func Kilobytes(t testing.TB, pid int, name string) (n float64) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	_, value, _ := strings.Cut(string(status), name+":")
	_, err = fmt.Sscan(value, &n)
	require.NoError(t, err)
	return n
}

// Median is the middle one of some measurements.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
