package view_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

func TestRangeSettingsThatCannotWorkTogether(t *testing.T) {
	plain, ranged, days := view.Body{}, view.Body{Incremental: true}, view.Body{Incremental: true, RangeOfDays: true}
	for _, c := range []struct {
		settings string
		body     view.Body
		cause    string
	}{
		{"priority = 1", plain, ""},
		{"delay = 5, align = 60, max_step = 600, start_from = '2026-01-01' APPEND", ranged, ""},
		{"range_column = 't', align = '1 HOUR', lookback = 5", ranged, ""},
		{"range_column = 't', align = '1 WEEK'", days, ""},
		{"range_column = 't', align = '1 MONTH'", days, ""},
		{"range_column = 't', align = '36 HOUR'", days, "give whole days"},
		{"priority = 1", ranged, "add APPEND, or set range_column"},
		{"range_column = 't' APPEND", ranged, "remove one of them"},
		{"lookback = 5 APPEND", ranged, "the same rows again"},
		{"max_step = 5 APPEND", ranged, "max_step needs start_from"},
		{"range_column = 't'", plain, "range_column is for incremental views"},
		{"align = 5", plain, "align is for"},
		{"start_from = '2026-01-01'", plain, "start_from is for"},
		{"start_from = '2026-01-01', max_step = 5", plain, "max_step is for"},
		{"lookback = 5", plain, "lookback is for"},
		{"delay = 5 APPEND", plain, "delay is for"},
		{"complete_until = 'SELECT now()'", plain, "complete_until is for"},
	} {
		clause, err := parser.ParseClause("EVERY 1 HOUR SETTINGS " + c.settings)
		if err == nil {
			err = (&view.Definition{Refresh: clause, Body: &c.body}).ValidateRanges()
		}
		if c.cause == "" {
			assert.NoError(t, err, c.settings)
			continue
		}
		require.ErrorContains(t, err, c.cause, c.settings)
		assert.Equal(t, chsql.BadArguments, chsql.AsError(err).Code, c.settings)
	}
}
