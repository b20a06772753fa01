package store

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

func TestAnAlignOfFormat1GetsTheUnitThatWasTyped(t *testing.T) {
	for settings, want := range map[string]view.Unit{
		"align = '2 WEEK'": view.Week, "align = '14 days'": view.Day, `align = ' +0x2\nqq;'`: view.Quarter, "align = '024 MONTH'": view.Month,
		"priority = -1, align = '1_0 YEAR', delay = 5": view.Year, "align = 7200": "", "align = '7200'": "", "align = '1 HOUR 60 MINUTE'": "",
		`concurrency_group = 'a\', align = \'2 HOUR\'', align = '120 MINUTE'`: view.Minute, "priority = 1": "",
	} {
		clause, err := parser.ParseClause("EVERY 1 HOUR SETTINGS " + settings)
		require.NoError(t, err)
		require.Equal(t, want, clause.Settings.Align.Unit, settings)

		old := view.Definition{Refresh: clause}
		old.Refresh.Settings.Align.Unit = ""
		text, err := json.Marshal(old)
		require.NoError(t, err)
		text, err = migrate(1, definitionKind, string(text))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &old))
		assert.Equal(t, clause, old.Refresh, settings)
	}
}
