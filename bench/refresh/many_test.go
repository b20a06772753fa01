package refresh

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

//nolint:gochecknoglobals // flags
var (
	many   = flag.Int("views", 10_000, "how many views BenchmarkManyViews makes")
	period = flag.Int("period", 600, "their period in seconds, over which their slots are spread")
	watch  = flag.Duration("watch", 2*time.Minute, "how long they are watched")
)

func BenchmarkManyViews(b *testing.B) {
	s := start(b)
	s.ours.Exec("SYSTEM START VIEWS")
	s.proxy.Restart(b, "--start-stopped")
	var creators sync.WaitGroup
	const clients = 8
	for first := range clients {
		client := tb.Connect(b, s.proxy.Addr)
		creators.Go(func() {
			for i := first; i < *many; i += clients {
				client.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW d.v%d REFRESH EVERY %d SECOND OFFSET %d SECOND SETTINGS skip_update_after_seconds = 5 "+
					"ENGINE = Memory EMPTY AS SELECT %[1]d AS x", i, *period, i%*period))
			}
		})
	}
	creators.Wait()

	s.proxy.Kill()
	began := time.Now()
	s.proxy.Restart(b)
	s.ours = tb.Connect(b, s.proxy.Addr)
	s.ours.Exec("SYSTEM START VIEW d.v0") // returns once the new leader has written
	startUp := time.Since(began)

	time.Sleep(10 * time.Second) // the slots that were due meanwhile
	from, busy := time.Now(), tb.CPU(b, s.server.PID())
	var reads, rows, parts []float64
	for time.Since(from) < *watch {
		time.Sleep(*watch / 20)
		reads = append(reads, timed(func() { s.ours.Is(fmt.Sprint(*many), "SELECT count() FROM system.view_refreshes") }))
		var r, p float64
		_, _ = fmt.Sscan(s.builtIn.Text("SELECT sumIf(rows, table = 'state'), count() FROM system.parts WHERE database = 'chrefresh' AND active"), &r, &p)
		rows, parts = append(rows, r), append(parts, p)
	}
	fmt.Printf("\n%d views, server busy %.0f%% of one core\nstart-up: %d ms\n", *many,
		100*(tb.CPU(b, s.server.PID())-busy).Seconds()/time.Since(from).Seconds(), startUp.Milliseconds())
	fmt.Println("refreshes, and their delay in ms at the median, the 99th percentile and the most:", s.ours.Text(fmt.Sprintf(
		"SELECT count(), quantilesExact(0.5, 0.99, 1)(dateDiff('millisecond', toDateTime64(scheduled_time, 3), start_time)) "+
			"FROM system.view_refresh_log WHERE scheduled_time >= %d", from.Unix())))
	fmt.Printf("system.view_refreshes: %.0f ms at the median, %.0f at the most\nstore: at most %.0f rows of state and %.0f parts\n",
		1000*tb.Median(reads), 1000*slices.Max(reads), slices.Max(rows), slices.Max(parts))
}
