package changes_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/fake"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/scheduler/refresh/changes"
)

func TestAnAppendDoesNotReadAReplicaThatHasLostItsKeeper(t *testing.T) {
	server, source := fake.New(t), chsql.Name{Database: "d", Table: "all"}
	server.Table(source, "1", "(`x` UInt8) ENGINE = Distributed('main', 'd', 'local', x)")
	server.On("system.clusters", func(context.Context) ([][]any, error) { return [][]any{{1, 1, "a", 1, 1}, {1, 1, "b", 1, 1}}, nil })
	server.On("system.replicas", fake.Row("/t", 2, "/t/a", 0, 0, 1, "default"))
	require.ErrorContains(t, changes.AwaitReplicas(t.Context(), server.Conn, []chsql.Name{source}, time.Second, true), "no session with its Keeper")
	require.NoError(t, changes.AwaitReplicas(t.Context(), server.Conn, []chsql.Name{source}, time.Second, false))
}
