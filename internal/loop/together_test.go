package loop

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestStepsRunTogetherToTheirEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		after := func(d time.Duration, err error) func(context.Context) error {
			return func(context.Context) error { time.Sleep(d); return err }
		}
		began := time.Now()
		require.Equal(t, io.EOF, Together(t.Context(), after(3*time.Second, nil), after(2*time.Second, io.EOF), after(time.Second, errors.ErrUnsupported)))
		require.Equal(t, 3*time.Second, time.Since(began))

		defer func() {
			p, ok := recover().(*Panic)
			require.True(t, ok)
			require.Equal(t, "bug", p.String())
			require.Contains(t, string(p.Stack), "together_test.go")
		}()
		_ = Together(t.Context(), func(context.Context) error { panic("bug") })
	})
}
