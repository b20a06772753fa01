package crash

import (
	"fmt"
	"slices"
	"strings"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// These are the people in a chaos run who do not go through chrefresh, or mend after it.

func shared() []string { return []string{"swapped", "daily", "moved", "feeder"} }

// write adds a row of its own to one of the shared tables.
func (h *history) write(c *tb.Client) {
	h.ids++
	if c.Try(fmt.Sprintf("INSERT INTO d.%s (second, id) SELECT 1, %d", shared()[h.ids%4], h.ids)) == nil {
		h.written = append(h.written, h.ids)
	}
}

// operate does what reason says to an append that was stopped in doubt. No other view may stop.
func (h *history) operate(c *tb.Client) {
	stopped, err := c.TryText("SELECT view, ifNull(toUInt32(watermark), 0), reason FROM system.view_refreshes WHERE status = 'Disabled' AND view NOT LIKE 'u%' LIMIT 1")
	fields := strings.SplitN(stopped, " ", 3)
	if err != nil || len(fields) < 3 {
		return
	}
	if fields[0] != "feeding" {
		h.mu.Lock()
		h.broken = append(h.broken, "no view stops needlessly: "+stopped)
		h.mu.Unlock()
	} else {
		for _, table := range []string{"d.feeder", "d.fed"} {
			if c.Try("ALTER TABLE "+table+" DELETE WHERE id = 0 AND second >= "+fields[1]+" SETTINGS mutations_sync = 1") != nil {
				return
			}
		}
	}
	if c.Try("SYSTEM START VIEW d."+fields[0]) == nil {
		h.stops++
	}
}

// checkShared gives the promises about the shared tables.
func (h *history) checkShared() map[string]string {
	promises := map[string]string{"a fed view gets each row once": "SELECT (SELECT (count(), sum(toUInt32(second))) FROM d.fed WHERE id = 0) = (SELECT (count(), sum(toUInt32(second))) FROM d.feeder WHERE id = 0)",
		"a replacing view has its rows": "SELECT count() = 3 FROM d.copy"}
	for i, table := range shared() {
		ids := slices.DeleteFunc(slices.Clone(h.written), func(id int) bool { return id%4 != i })
		promises["others' rows stay in "+table+", once"] = fmt.Sprintf("SELECT countIf(id IN (-1, %s)) = %d AND count() = uniqExact(id) FROM d.%s WHERE id > 0",
			strings.Trim(strings.ReplaceAll(fmt.Sprint(append(ids, -1)), " ", ","), "[]"), len(ids), table)
		if table != "daily" {
			promises["its own rows are in "+table+" once"] = "SELECT count() = uniqExact(second) AND count() = max(second) - min(second) + 1 FROM d." + table + " WHERE id = 0"
		}
	}
	return promises
}
