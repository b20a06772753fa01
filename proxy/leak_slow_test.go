//go:build slow

package proxy_test

import "testing"

func TestLongNothingLeaksAfter100000Connections(t *testing.T) { checkLeaks(t, 100_000) }
