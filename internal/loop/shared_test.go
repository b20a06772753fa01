package loop

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALookIsSharedOnlyWithThoseWhoCameBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Shared
		var looks atomic.Int64
		take := func() (time.Time, error) {
			looks.Add(1)
			defer time.Sleep(time.Second)
			return time.Now(), nil
		}
		var all sync.WaitGroup
		for range 9 {
			since := time.Now().Add(-time.Millisecond)
			all.Go(func() {
				began, err := Share(t.Context(), &s, "key", since, take)
				assert.NoError(t, err)
				assert.True(t, began.After(since))
			})
			time.Sleep(100 * time.Millisecond)
		}
		all.Wait()
		require.EqualValues(t, 2, looks.Load())

		_, err := Share(t.Context(), &s, "other", time.Time{}, func() (time.Time, error) { return time.Time{}, errors.ErrUnsupported })
		require.ErrorIs(t, err, errors.ErrUnsupported)
		_, err = Share(t.Context(), &s, "other", time.Time{}, take)
		require.NoError(t, err)
	})
}
