package lifecycle

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const raceRounds = 5

// racers are connections that send their statements at the same moment.
type racers []*tb.Client

// race gives the code that each statement ended with.
func (r racers) race(statements ...string) []int {
	codes := make([]int, len(statements))
	var all sync.WaitGroup
	for i, sql := range statements {
		all.Go(func() { codes[i] = tb.Code(r[i].Try(sql)) })
	}
	all.Wait()
	return codes
}

// winner gives the one statement that succeeds, where the others end with the code.
func (r racers) winner(t *testing.T, code int, statements ...string) int {
	t.Helper()
	codes := r.race(statements...)
	require.ElementsMatch(t, append(slices.Repeat([]int{code}, len(codes)-1), 0), codes, "%q", statements)
	return slices.Index(codes, 0)
}

func each(format string) (statements []string) {
	for i := range 4 {
		statements = append(statements, fmt.Sprintf(format, i))
	}
	return statements
}

// The racers are spread over two instances.
func TestOneWinnerForAName(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.v"+rarely+"EMPTY AS SELECT 1", "DROP VIEW d.v") // so the first leads
	second := tb.StartProxy(t, s.Server, tb.Upstream(s.Server.Addr))
	r := racers{s.As("default"), s.As("default"), s.As("default"), tb.Connect(t, second.Addr)}
	for range raceRounds {
		won := r.winner(t, 57, each(mv+"d.v"+rarely+"AS SELECT %d AS x")...)
		s.Exec("SYSTEM WAIT VIEW d.v")
		s.Is(fmt.Sprintf("[%d]", won), rows("d.v"))

		name := fmt.Sprint("d.w", r.winner(t, 60, each("RENAME TABLE d.v TO d.w%d")...))
		s.Is("["+name+"]", views)
		r.winner(t, 60, slices.Repeat([]string{"DROP VIEW " + name}, 4)...)
		s.Is("[]", views)
	}
	awaitNoLeftovers(s, "0")
}

func TestRacingChangesLeaveOneWholeDefinition(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	r := racers{s.As("default"), s.As("default"), s.As("default"), s.As("default")}
	for _, format := range []string{
		replace + "d.v" + rarely + "AS SELECT %[1]d AS c%[1]d COMMENT '%[1]d'",
		"ALTER TABLE d.v MODIFY COMMENT '%[1]d', MODIFY QUERY SELECT %[1]d AS c%[1]d",
	} {
		for range 2 {
			require.Equal(t, []int{0, 0, 0, 0}, r.race(each(format)...))
			s.Refresh("d.v")
			last := s.Text("SELECT comment FROM system.tables WHERE name = 'v'")
			s.Is(last, "SELECT * FROM d.v")
			s.Is(last, "SELECT c"+last+" FROM d.v")
		}
	}
	s.Exec("DROP VIEW d.v")
	awaitNoLeftovers(s, "0")
}

// A client acts on a table the moment that it shows, which is before CREATE has returned.
func TestAViewIsWholeOnceItsTableShows(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	creator := s.As("default")
	for range raceRounds {
		for _, then := range [][]string{{"DROP VIEW d.v"}, {"SYSTEM WAIT VIEW d.v", "DROP TABLE d.v"}} {
			var created sync.WaitGroup
			created.Go(func() { assert.NoError(t, creator.Try(mv+"d.v"+rarely+"AS SELECT 1")) })
			for s.Direct.Text("EXISTS d.v") == "0" && !t.Failed() {
				continue
			}
			s.Exec(then...)
			created.Wait()
			s.Is("[]", views)
		}
	}
}
