package app

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryWayToNameSeveralUpstreamsGivesTheSame(t *testing.T) {
	for _, urls := range [][]string{
		{"clickhouse://u:a,b@one,[::1]:9001?dial_timeout=1s"},
		{"clickhouse://u:a,b@one:9000, [::1]:9001?dial_timeout=1s\r\n"},
		{"clickhouse://u:a,b@one?dial_timeout=1s, clickhouse://u:a,b@[::1]:9001?dial_timeout=1s"},
		{"clickhouse://u:a,b@one?dial_timeout=1s", "clickhouse://u:a%2Cb@[::1]:9001?dial_timeout=1s"},
	} {
		options, err := (&Config{Upstream: urls}).service()
		require.NoError(t, err, urls)
		assert.Equal(t, []string{"one:9000", "[::1]:9001"}, options.Addr)
		assert.Equal(t, "a,b", options.Auth.Password)
	}
}
