package incremental

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
)

// sampleTimes lie anywhere, and around the zone's clock changes. They keep to the years
// on which the zone data of all servers agrees.
func sampleTimes(random *rand.Rand, zone *time.Location) (times []int64) {
	const first, last = 1_000_000_000, 1_660_000_000
	for range 12 {
		t := first + random.Int64N(last-first)
		times = append(times, t)
		if change, _ := time.Unix(t, 0).In(zone).ZoneBounds(); change.Unix() > first {
			times = append(times, change.Unix()-1, change.Unix(), change.Unix()+random.Int64N(4*3600)-2*3600, change.Unix()+random.Int64N(86400))
		}
	}
	return times
}

func sampleAligns(random *rand.Rand) []string {
	aligns := []string{
		"2 WEEK", "14 DAY", "3 DAY", "5 HOUR", "90 MINUTE", "7 MINUTE", "5 MONTH", "2 QUARTER", "3 YEAR", "36 MONTH",
		"1 DAY", "1 HOUR", "2 HOUR", "3 HOUR", "48 HOUR", "60 MINUTE", "1440 MINUTE", "3600 SECOND", "7 SECOND",
	}
	for unit, most := range []int{5000, 3000, 30, 100, 20, 40, 12, 12} {
		aligns = append(aligns, fmt.Sprint(1+random.IntN(most), " ", strings.Fields("SECOND MINUTE HOUR DAY WEEK MONTH QUARTER YEAR")[unit]))
	}
	return aligns
}

// compareBuckets holds our bounds against the server's toStartOfInterval.
func compareBuckets(t *testing.T, server *tb.Client, seed uint64) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	for _, name := range []string{
		"UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Asia/Kathmandu", "Australia/Lord_Howe", "America/St_Johns",
		"America/Sao_Paulo", "America/Havana", "Pacific/Chatham", "Antarctica/Troll", "Africa/Monrovia", "Asia/Singapore",
	} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		times := sampleTimes(random, zone)
		for _, align := range sampleAligns(random) {
			clause, err := parser.ParseClause("EVERY 1 HOUR SETTINGS align = '" + align + "'")
			require.NoError(t, err)
			buckets := (&view.Definition{Refresh: clause}).Buckets(zone)
			var asked []int64
			for _, at := range times {
				asked = append(asked, at, buckets.Start(at), buckets.Start(at)-1, buckets.Next(at), buckets.Next(at)-1)
			}
			theirs := serverBuckets(t, server, asked, align, name)
			for _, at := range times {
				start, next := buckets.Start(at), buckets.Next(at)
				about := fmt.Sprint("seed ", seed, ": ", align, " in ", name, " at ", at)
				require.Equal(t, []int64{start, next}, []int64{theirs[start], theirs[next]}, about)
				require.Less(t, theirs[start-1], start, about)
				// Only a clock that is set back makes one of two buckets.
				if _, change := time.Unix(start, 0).In(zone).ZoneBounds(); !strings.HasSuffix(align, "HOUR") || change.IsZero() || change.Unix() >= next {
					require.Equal(t, []int64{start, start}, []int64{theirs[at], theirs[next-1]}, about)
				}
				require.True(t, start <= theirs[at] && theirs[at] < next, about)
			}
		}
	}
}

func serverBuckets(t *testing.T, server *tb.Client, times []int64, align, zone string) map[int64]int64 {
	t.Helper()
	times = slices.Compact(slices.Sorted(slices.Values(times)))
	rows := server.Text(fmt.Sprintf("SELECT toUnixTimestamp(toDateTime(toStartOfInterval(toDateTime(arrayJoin('[%s]'::Array(UInt32)), '%s'), INTERVAL %s), '%[2]s'))",
		chsql.List(times, func(n int64) string { return strconv.FormatInt(n, 10) }), zone, align))
	starts := map[int64]int64{}
	for i, row := range strings.Fields(rows) {
		start, err := strconv.ParseInt(row, 10, 64)
		require.NoError(t, err)
		starts[times[i]] = start
	}
	return starts
}

func (b bed) backfillsWholeBuckets() {
	for i, align := range []string{"2 WEEK", "3 DAY", "5 HOUR", "7 MINUTE"} {
		name := fmt.Sprint("d.v", i)
		query := "SELECT toDateTime(toStartOfInterval(ts, INTERVAL " + align + ", 'Asia/Kolkata'), 'Asia/Kolkata') AS bucket, sum(n) AS n FROM d.events WHERE"
		b.create(name, yearly+"SETTINGS range_column = 'bucket', timezone = 'Asia/Kolkata', align = '"+align+"', "+clocked+
			" ORDER BY bucket AS "+query+inRange+"GROUP BY bucket")
		b.Direct.Exec("INSERT INTO d.events VALUES ('2024-02-01 12:00:00', 0, 100)")
		b.backfill(name, "2024-02-01 17:30:00", "2024-02-01 17:30:01")
		b.Exec("SYSTEM WAIT VIEW " + name)
		b.same("SELECT * FROM "+name, query+" ts < (SELECT max(t) FROM d.clock) GROUP BY bucket")
	}
}
