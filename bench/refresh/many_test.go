package refresh

import (
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

//nolint:gochecknoglobals // flags
var (
	many   = flag.Int("views", 10_000, "how many views BenchmarkManyViews makes")
	period = flag.Int("period", 600, "their period in seconds, over which their slots are spread")
	watch  = flag.Duration("watch", time.Hour, "how long they are watched")
)

// manyView is one of which a tenth are automatic, and a tenth have a lag.
func manyView(i int) string {
	settings, rest := "skip_update_after_seconds = 5", fmt.Sprintf("ENGINE = Memory EMPTY AS SELECT %d AS x", i)
	if kind := i % 10; kind < 2 {
		settings, rest = settings+[]string{", refresh_mode = 'auto'", ", target_lag = 60"}[kind], "ORDER BY day EMPTY AS SELECT toDate(ts) AS day, count() AS n FROM d.events GROUP BY day"
	}
	return fmt.Sprintf("%sd.v%d REFRESH EVERY %d SECOND OFFSET %d SECOND SETTINGS %s %s", create, i, *period, i%*period, settings, rest)
}

// size is what must not grow.
func (s *stack) size(b *testing.B) string {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+s.proxy.AdminAddr+"/metrics", nil)
	require.NoError(b, err)
	goroutines := regexp.MustCompile(`go_goroutines (\d+)`).FindStringSubmatch(tb.Send(b, request))[1]
	return fmt.Sprintf("%.0f, %s, %s", tb.Kilobytes(b, s.proxy.PID(), "VmRSS")/1024, goroutines, strings.ReplaceAll(s.builtIn.Text(
		"SELECT (SELECT count() FROM system.parts WHERE database = 'chrefresh' AND active), count() FROM system.tables WHERE startsWith(database, 'chrefresh')"), " ", ", "))
}

func BenchmarkManyViews(b *testing.B) {
	s := start(b)
	s.ours.Exec("CREATE TABLE d.events (ts DateTime) ORDER BY ts", "INSERT INTO d.events SELECT now() - number * 100 FROM numbers(10000)", "SYSTEM START VIEWS")
	s.proxy.Restart(b, "--start-stopped")
	var creators sync.WaitGroup
	const clients = 8
	creations := make([]float64, *many)
	for first := range clients {
		client := tb.Connect(b, s.proxy.Addr)
		creators.Go(func() {
			for i := first; i < *many; i += clients {
				creations[i] = timed(func() { client.Exec(manyView(i)) })
			}
		})
	}
	creators.Wait()

	s.proxy.Kill()
	began := time.Now()
	s.proxy.Restart(b)
	s.ours = tb.Connect(b, s.proxy.Addr)
	s.ours.Exec("SYSTEM START VIEWS") // returns once the new leader has written
	startUp := time.Since(began)

	time.Sleep(time.Duration(*period+5) * time.Second) // a first refresh makes the tables that a view keeps in the store
	from, busy := time.Now(), tb.CPU(b, s.server.PID())
	var reads []float64
	var half string
	for step := range 20 {
		time.Sleep(*watch / 20)
		reads = append(reads, timed(func() { s.ours.Is(fmt.Sprint(*many), "SELECT count() FROM system.view_refreshes") }))
		if step == 9 {
			half = s.size(b)
		}
	}
	figures, tenth := tb.NewFigures(b, "many views", fmt.Sprintf("%d views, each every %d s, for %s", *many, *period, *watch), "measured"), *many/10
	figures.Row("from a slot to its attempt, ms: median, 99th percentile, most | %s", s.ours.Text(fmt.Sprintf(
		"SELECT arrayStringConcat(quantilesExact(0.5, 0.99, 1)(dateDiff('millisecond', toDateTime64(scheduled_time, 3), start_time)), ', ') "+
			"FROM system.view_refresh_log WHERE trigger = 'Schedule' AND attempt = 1 AND scheduled_time >= %d", from.Unix())))
	figures.Row("the server's share of a core | %.0f%%", 100*(tb.CPU(b, s.server.PID())-busy).Seconds()/time.Since(from).Seconds())
	figures.Row("halfway: MB, goroutines, the store's parts, our tables | %s", half)
	figures.Row("the same at the end | %s", s.size(b))
	figures.Row("creating one of the last tenth ÷ one of the first | %.2f", tb.Median(creations[*many-tenth:])/tb.Median(creations[:tenth]))
	figures.Row("from starting the process to leading, ms | %d", startUp.Milliseconds())
	figures.Row("reading `system.view_refreshes`, ms: median, most | %.0f, %.0f", 1000*tb.Median(reads), 1000*slices.Max(reads))
}
