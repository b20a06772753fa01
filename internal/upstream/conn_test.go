package upstream_test

import (
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

func TestAResultThatWasCutOffGivesNoRows(t *testing.T) {
	conn, err := upstream.Open(clickhouse.Options{Addr: []string{tb.StartServer(t, tb.Config{}).Addr}})
	require.NoError(t, err)
	defer conn.Close()

	// The pauses let the server send the first blocks before it fails.
	rows, err := upstream.Rows[int](t.Context(), conn, upstream.SQL("SELECT sleep(0.05), throwIf(number = 3, 'halfway') FROM numbers(4) SETTINGS max_block_size = 1"))
	require.ErrorContains(t, err, "halfway")
	assert.Empty(t, rows)
}
