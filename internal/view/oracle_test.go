package view_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// TestAgainstTheBuiltIn asks ClickHouse's own refreshable views for the answers.
func TestAgainstTheBuiltIn(t *testing.T) {
	version := testbed.Chosen()
	if version.Before("25.5") { // 24.8 has only an experimental forerunner, without APPEND
		version = testbed.Embedded
	}
	server := testbed.StartServer(t, testbed.Config{Version: version})
	create := func(name, schedule string) string {
		return "CREATE MATERIALIZED VIEW " + name + " REFRESH " + schedule + " APPEND TO rows EMPTY AS SELECT 1 AS x"
	}
	testbed.Connect(t, server.Addr).Exec("CREATE TABLE rows (x UInt8) ENGINE = Null")

	t.Run("slots and spelling", func(t *testing.T) {
		c := testbed.Connect(t, server.Addr)
		schedules := oracleSchedules()
		for i, schedule := range schedules {
			c.Exec(create(fmt.Sprint("v", i), schedule))
			clause := mustClause(t, schedule+" APPEND")
			assert.Contains(t, c.Text(fmt.Sprint("SHOW CREATE v", i)), clause.String()+" TO")
		}
		// The times are years apart, so at each one every view is due.
		for _, at := range []string{
			"2044-02-28 23:59:59", "2051-01-31 08:45:10", "2057-01-01 00:00:00", "2063-08-31 23:30:00", "2070-12-17 13:07:41",
		} {
			for i := range schedules {
				c.Exec(fmt.Sprintf("SYSTEM TEST VIEW v%d SET FAKE TIME '%s'", i, at))
			}
			c.Await(fmt.Sprint(len(schedules)),
				"SELECT count() FROM system.view_refreshes WHERE status = 'Scheduled' AND last_success_time = '"+at+"'")
			for i, schedule := range schedules {
				want := c.Text(fmt.Sprintf("SELECT next_refresh_time FROM system.view_refreshes WHERE view = 'v%d'", i))
				assert.Equal(t, want, slots(t, schedule, at, 1)[0], "%s after %s", schedule, at)
			}
		}
	})

	t.Run("refusals", func(t *testing.T) {
		c := testbed.Connect(t, server.Addr)
		schedules := []string{
			"EVERY 0 MINUTE", "EVERY 2 MONTH 3 HOUR", "EVERY 3 HOUR OFFSET 180 MINUTE", "EVERY 3 HOUR OFFSET 179 MINUTE",
			"EVERY 1 MONTH OFFSET 4 WEEK", "EVERY 1 MONTH OFFSET 671 HOUR", "EVERY 1 QUARTER OFFSET 2 MONTH 22 DAY",
			"EVERY 1 QUARTER OFFSET 2 MONTH 21 DAY", "EVERY 31 DAY OFFSET 1 MONTH", "EVERY 32 DAY OFFSET 1 MONTH",
			"EVERY 2 YEAR OFFSET 730 DAY", "AFTER 1 YEAR 1 SECOND", "EVERY 1 DAY RANDOMIZE FOR 1 MONTH 1 DAY",
		}
		if !version.Before(testbed.Embedded) { // the older ones refuse it, and we follow the newer
			schedules = append(schedules, "AFTER 0 HOUR")
		}
		for i, schedule := range schedules {
			clause, err := parser.ParseClause(schedule)
			if err == nil {
				err = clause.Validate()
			}
			if want := testbed.Code(c.Try(create(fmt.Sprint("r", i), schedule))); want == 0 {
				assert.NoError(t, err, schedule)
			} else {
				require.Error(t, err, schedule)
				assert.EqualValues(t, want, chsql.AsError(err).Code, schedule)
			}
		}
	})
}

func oracleSchedules() []string {
	schedules := []string{
		"EVERY 1 SECOND", "EVERY 1 WEEK OFFSET 6 DAY 23 HOUR", "EVERY 1 MONTH OFFSET 27 DAY 12 HOUR", "EVERY 1 YEAR OFFSET 59 DAY",
		"EVERY 2 YEAR OFFSET 13 MONTH 30 DAY", "EVERY 10 WEEK OFFSET 1 MONTH 2 DAY", "EVERY 2 QUARTER OFFSET 1 MONTH 29 DAY",
		"EVERY 1 DAY 100 MINUTE", "AFTER 1 MONTH", "AFTER 1 YEAR 1 DAY", "AFTER 6 MONTH 45 MINUTE", "AFTER 1000 SECOND",
	}
	random := rand.New(rand.NewPCG(3, 3))
	for _, unit := range strings.Fields("SECOND MINUTE HOUR DAY WEEK MONTH") {
		for range 2 {
			n := 2 + random.IntN(40)
			schedules = append(schedules,
				fmt.Sprintf("EVERY %d %s", n, unit),
				fmt.Sprintf("EVERY %d %s OFFSET %d %s", n+1, unit, 1+random.IntN(n/2), unit),
				fmt.Sprintf("AFTER %d %s", n, unit))
		}
	}
	return schedules
}

func mustClause(t testing.TB, text string) view.Clause {
	t.Helper()
	clause, err := parser.ParseClause(text)
	require.NoError(t, err, text)
	return clause
}

func mustTime(t testing.TB, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.DateTime, text)
	require.NoError(t, err)
	return at
}

func slots(t *testing.T, clause, after string, count int) []string {
	t.Helper()
	seq, err := mustClause(t, clause).Slots(mustTime(t, after))
	require.NoError(t, err, clause)
	var list []string
	for slot := range seq {
		if list = append(list, slot.Format(time.DateTime)); len(list) == count {
			break
		}
	}
	return list
}
