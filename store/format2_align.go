package store

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/internal/view"
)

// typedAlign finds the count of an align that has one unit, in a list of settings. It
// passes over the settings before it whole, since their strings may hold anything.
var typedAlign = regexp.MustCompile(`^(?:\w+ = (?:'(?:[^'\\]|\\.)*'|[^,']*), )*align = '(?:[\s+]|\\[nr])*(\d\w*)(?:\s|\\[nr])+[A-Za-z_]+(?:[\s;]|\\[nr])*'`)

// addAlignUnit takes from the settings' text what format 1 did not store.
func addAlignUnit(settings object) {
	align, typed := part(settings, "align"), typedAlign.FindStringSubmatch(fmt.Sprint(settings["text"]))
	if align == nil || typed == nil {
		return
	}
	whole := func(value any) int64 {
		number, _ := value.(json.Number)
		n, _ := number.Int64() // 0 where it was left out
		return n
	}
	count, err := strconv.ParseInt(strings.ReplaceAll(typed[1], "_", ""), 10, 64)
	if err != nil { // as in 0x10
		count, _ = strconv.ParseInt(typed[1], 0, 64)
	}
	if unit := view.UnitOf(view.Interval{Months: whole(align["months"]), Seconds: whole(align["seconds"])}, count); unit != "" {
		align["unit"] = unit
	}
}
