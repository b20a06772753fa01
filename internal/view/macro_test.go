package view

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpand(t *testing.T) {
	march, sunday := time.Date(2026, 3, 5, 4, 7, 0, 0, time.UTC), time.Date(2027, 1, 3, 23, 0, 0, 0, time.FixedZone("", -5*3600))
	for _, c := range []struct {
		slot       time.Time
		text, want string
	}{
		{march, "@@RUNTIME@@ @@DATE@@ @@TODAY@@ @@TIME@@", "'2026-03-05 04:07:00' '2026-03-05' '2026-03-05' '04:07:00'"},
		{march, "t_@@YEAR@@@@MONTH@@ @@YEARMONTH@@ @@YEARWEEK@@ '@@HOUR@@@@minute@@'", "t_202603 202603 202610 '0407'"},
		{march, "@@LASTMONTH@@ '@@THISMONTH@@' @@NEXTMONTH@@ @@version '@@YEAR@@'", "'2026-02-01' '2026-03-01' '2026-04-01' @@version '2026'"},
		{march, "@@YESTERDAY@@ @@TOMORROW@@ @@LASTYEAR@@ @@NEXTYEAR@@", "'2026-03-04' '2026-03-06' '2025-01-01' '2027-01-01'"},
		{sunday, "@@YEARWEEK@@ @@LASTWEEK@@ @@THISWEEK@@ @@NEXTWEEK@@ @@LASTMONTH@@", "202653 '2026-12-21' '2026-12-28' '2027-01-04' '2026-12-01'"},
	} {
		got, err := Expand(c.text, c.slot)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	_, err := Expand("SELECT @@LASTDAY@@, @@DATE@@", march)
	assert.ErrorContains(t, err, "Unknown macro @@LASTDAY@@")
}
