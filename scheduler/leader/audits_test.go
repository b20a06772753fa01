package leader_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/fake"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/store"
)

func TestAfterARestartOfTheServer(t *testing.T) {
	restart := func(b *bed) []string {
		b.with(func() { b.stored = store.NewBatch() })
		b.server.On(`min\(id\)`, fake.Row("later"))
		return b.after(5 * time.Second)
	}
	test(t, "a new result is checked once, and all is stored again", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		b.after(time.Minute)
		require.Equal(t, []string{"audited"}, restart(b))
		require.Equal(t, view.HaltUnknown, b.stored.Records[id].State.Halt)
		require.NotNil(t, b.stored.Definitions[id])
	})
	test(t, "and again after the next, if it was sound", func(t *testing.T, b *bed) {
		b.sound = true
		b.create("EVERY 1 YEAR")
		b.after(time.Minute)
		require.Equal(t, []string{"audited"}, restart(b))
		b.server.On(`min\(id\)`, fake.Row("latest"))
		require.Equal(t, []string{"audited"}, b.after(5*time.Second))
	})
	test(t, "an old one is on disk", func(t *testing.T, b *bed) {
		b.create("EVERY 1 YEAR")
		b.after(11 * time.Minute)
		require.Empty(t, restart(b))
	})
}
