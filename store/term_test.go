package store_test

import (
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/store"
)

func TestATermThatHasBegunNamesItsLeader(t *testing.T) {
	conn, err := upstream.Open(clickhouse.Options{Addr: []string{tb.StartServer(t, tb.Config{}).Addr}})
	require.NoError(t, err)
	defer conn.Close()
	s := store.New(upstream.Servers{conn}, "chrefresh", time.Hour)
	require.NoError(t, s.Open(t.Context()))

	for _, name := range []string{"first", "second"} {
		last, _, err := s.Leadership(t.Context())
		require.NoError(t, err)
		term, err := s.Seize(t.Context(), last, name, time.Hour)
		require.NoError(t, err)
		_, err = term.Begin(t.Context())
		require.NoError(t, err)

		_, lease, err := s.Leadership(t.Context())
		require.NoError(t, err)
		require.Equal(t, name, lease.Instance)
		require.Equal(t, last+1, lease.Epoch)
	}
}
