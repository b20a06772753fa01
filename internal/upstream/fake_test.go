package upstream_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/fake"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

func TestRowsGoByTheirValues(t *testing.T) {
	type row struct {
		Name chsql.Name
		N    uint8
		Yes  bool
	}
	s := fake.New(t)
	s.On("SELECT x", fake.Row("d", new("t"), int64(255), uint64(7), "a column too many"))
	got, err := upstream.One[row](t.Context(), s.Conn, upstream.SQL("SELECT x"))
	require.NoError(t, err)
	require.Equal(t, row{chsql.Name{Database: "d", Table: "t"}, 255, true}, got)

	for _, values := range [][]any{{"d", "t", 256, 1}, {"d", "t", -1, 1}, {"d", "t", "1", 1}, {"d", 1, 1, 1}, {"d", "t", 1}, {"d", "t", 1.5, 1}} {
		s.On("SELECT x", fake.Row(values...))
		rows, err := upstream.Rows[row](t.Context(), s.Conn, upstream.SQL("SELECT x"))
		require.ErrorContains(t, err, "reading the server's answer", values)
		require.False(t, chsql.IsLost(err) || chsql.IsException(err))
		require.Empty(t, rows)
	}
}

func TestOnlyTheUsersOwnQueryHasNoDeadline(t *testing.T) {
	for deadline, want := range map[upstream.Deadline]time.Duration{
		upstream.Brief: time.Minute, upstream.WhileRunning: 4*time.Minute + 20*time.Second, upstream.Endless: 24 * time.Hour,
	} {
		synctest.Test(t, func(t *testing.T) {
			s, began := fake.New(t), time.Now()
			s.On("OPTIMIZE", fake.Hang)
			s.On("system.processes", fake.Row(1), fake.Refuse(chsql.CannotScheduleTask), fake.Hang, fake.Cut, fake.Row(1), fake.Row(0))
			ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
			defer cancel()
			err := s.Conn.Do(ctx, upstream.Request{SQL: "OPTIMIZE", Deadline: deadline})
			require.True(t, chsql.IsLost(err))
			require.ErrorContains(t, err, "no answer in time")
			require.Equal(t, want, time.Since(began))
		})
	}
}

func TestAStoredAddressMayBeTheServersOwn(t *testing.T) {
	s := fake.New(t)
	s.On("WHERE is_local", fake.Row("localhost", 9000))
	members, err := s.Conn.Members(t.Context(), []string{"localhost:9000", "other:9000"})
	require.NoError(t, err)
	require.Equal(t, []upstream.Member{{Addr: "localhost:9000", IsLocal: true}, {Addr: "other:9000"}}, members)
}
