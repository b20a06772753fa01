//go:build slow

package history

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

var (
	seeds = flag.Uint64("seeds", 1, "how many random histories to run") //nolint:gochecknoglobals // a flag
	steps = flag.Int("steps", 40, "how long each is")                   //nolint:gochecknoglobals // a flag
)

// past drives a range view, its child and a view that appends, and knows which days each must have. Each day
// has one event, and n is the factor of the definition that computed its row.
type past struct {
	bed
	random      *rand.Rand
	file        func(string) string
	first, next int // the source has the days from first to before next
	factor      int
	startFrom   int
	order       string
	lowest      int // the first day of the range views, since the last 'discard'
	backup      string
	// quiet is held while readers may rightly find less, or nothing.
	quiet sync.RWMutex
}

func day(n int) string { return time.Date(2024, 1, 1+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }

func TestSlowNoHistoryIsLost(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			b, file := startWithBackups(t)
			p := &past{bed: b, file: file, random: rand.New(rand.NewPCG(seed, 16)), next: 10, factor: 1, order: "day"}
			p.send()
			p.Exec(replace + "d.child REFRESH DEPENDS ON d.a SETTINGS range_column = 'day' ORDER BY day AS SELECT day, n FROM d.a WHERE day >= toDate(refresh_from()) AND day < toDate(refresh_to())")
			p.settle()
			var done atomic.Bool
			var reader errgroup.Group
			reader.Go(func() error { return p.read(&done) })
			defer func() { done.Store(true); require.NoError(t, reader.Wait()) }()
			for i := range *steps {
				p.step(i)
				p.settle()
			}
		})
	}
}

const untilTheSourceEnds = "complete_until = 'SELECT toDateTime(toDate(max(ts)) + 1) FROM d.events', max_retries = 0"

func (p *past) send() {
	p.Exec(fmt.Sprintf("%sd.a%s, %s, start_from = '%s', max_step = '%d DAY' PARTITION BY %s%s", replace, byDay, untilTheSourceEnds, day(p.startFrom),
		2+p.random.IntN(5), map[string]string{"day": "day", "n": "toYYYYMM(day)"}[p.order], times(fmt.Sprint("toUInt64(", p.factor, ")"))),
		replace+"d.copy"+rarely+"SETTINGS "+untilTheSourceEnds+" APPEND ORDER BY "+map[string]string{"day": "ts", "n": "v"}[p.order]+copied)
}

func (p *past) step(i int) {
	action := p.random.IntN(10)
	p.t.Logf("step %d: action %d with days %d to %d, start_from %d", i, action, p.first, p.next, p.startFrom)
	switch action {
	case 0:
		p.send()
	case 1, 2:
		p.factor++
		p.send()
	case 3:
		p.order = map[string]string{"day": "n", "n": "day"}[p.order]
		p.send()
	case 4:
		p.first = min(p.first+1+p.random.IntN(3), p.next-2)
		p.Direct.Exec("ALTER TABLE d.events DELETE WHERE ts < '" + day(p.first) + "' SETTINGS mutations_sync = 1")
	case 5:
		p.Direct.Exec("INSERT INTO d.events SELECT toDateTime('" + day(p.next) + " 12:00:00'), 1")
		p.next++
	case 6:
		p.startFrom = []int{0, p.first}[p.random.IntN(2)]
		p.factor++
		p.send()
	case 7:
		p.quiet.Lock()
		defer p.quiet.Unlock()
		p.backup = p.file(fmt.Sprint(i))
		p.Exec("BACKUP DATABASE d TO "+p.backup, "DROP DATABASE d SYNC")
		if p.random.IntN(2) == 0 {
			p.Exec("RESTORE DATABASE d FROM " + p.backup)
		} else {
			p.Direct.Exec("RESTORE DATABASE d FROM " + p.backup)
			p.Is("3", "SELECT chrefresh_restore('d')")
		}
		return
	case 8:
		if p.startFrom == 0 && p.random.IntN(2) == 0 {
			p.quiet.Lock()
			defer p.quiet.Unlock()
			p.lowest = p.first
			p.Exec("SELECT chrefresh_rebuild('d.a', 'discard')", "SYSTEM WAIT VIEW d.a", "SYSTEM WAIT VIEW d.child")
			return
		}
		p.Exec("SELECT chrefresh_rebuild('d.a')")
	case 9:
		p.Exec("ALTER TABLE d.copy MODIFY QUERY SELECT ts, toUInt64(v) AS v FROM d.events WHERE" + inRange)
	}
	if p.random.IntN(3) == 0 {
		<-time.After(time.Duration(p.random.IntN(300)) * time.Millisecond) // which picks the instant of the kill
		p.Proxy.Restart(p.t)
		p.Client = tb.Connect(p.t, p.Proxy.Addr)
	}
}

// settle lets each view do what it can, and compares it with what it must have.
func (p *past) settle() {
	p.Refresh("d.copy")
	p.Is(fmt.Sprint(p.next, " ", p.next), "SELECT count(), uniqExact(ts) FROM d.copy")
	p.Exec("SYSTEM REFRESH VIEW d.a")
	failure := p.Try("SYSTEM WAIT VIEW d.a")
	if failure != nil {
		require.ErrorContains(p.t, failure, "The rebuild is not published")
		require.Less(p.t, max(p.lowest, p.startFrom), p.first, "a rebuild that loses nothing is refused")
		p.Is("1 "+day(p.lowest), "SELECT count() = max(day) - min(day) + 1, toString(min(day)) FROM d.a")
		p.startFrom = p.first
		p.Exec("ALTER TABLE d.a MODIFY SETTING start_from = '"+day(p.first)+"'", "SYSTEM WAIT VIEW d.a")
	}
	p.Is(fmt.Sprint(p.next-p.lowest, " ", p.next-p.lowest, " ", p.factor), "SELECT count(), uniqExact(day), argMax(n, day) FROM d.a")
	p.Await(p.Text("SELECT * FROM d.a ORDER BY day"), "SELECT * FROM d.child ORDER BY day")
}

// read fails if a table has a gap, lacks its beginning, or has a row of an older definition after one of a newer.
func (p *past) read(done *atomic.Bool) error {
	c := tb.Connect(p.t, p.Server.Addr)
	for !done.Load() {
		for _, table := range []string{"d.a", "d.child"} {
			p.quiet.RLock()
			got, err := c.TryText("SELECT count() = max(day) - min(day) + 1, toString(min(day)), groupArray(n) = arraySort(groupArray(n)) FROM (SELECT * FROM " + table + " ORDER BY day)")
			want := "1 " + day(p.lowest) + " 1"
			p.quiet.RUnlock()
			if err != nil || got != want {
				return errors.Join(err, fmt.Errorf("a reader of %s got %q, and not %q", table, got, want))
			}
		}
		<-time.After(10 * time.Millisecond) // which leaves the machine to the views
	}
	return nil
}
