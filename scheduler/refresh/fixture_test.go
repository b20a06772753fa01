package refresh_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/chrefresh/chrefresh/integration/fake"
	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/refresh"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
)

const (
	id    = "00000000-0000-0000-0000-000000000001"
	plain = "(`x` UInt8) ENGINE = MergeTree ORDER BY x"
	// The look-ups of the stage, and the statements that publish.
	stageLookUp = "create_table_query.*database = 'stage'"
	stageShown  = "SHOW CREATE TABLE `stage`"
	tallies     = `assumeNotNull\(\(SELECT min\(id\)`
	publishes   = `EXCHANGE|RENAME TABLE|MOVE PARTITION ID '\w+'|REPLACE PARTITION ID '\w+'|DROP PART '\w+'|INSERT INTO \S+passage|INTENT`
)

// bed is a view d.v of the service account's, with all that an attempt meets. It is
// the term and the owner, and sends INTENT to the server when an intent is stored.
type bed struct {
	*fake.Server
	t       *testing.T
	record  view.Record
	intents []view.Intent
	atStage func() // is called when the rows are staged
	deposed bool
	log     strings.Builder
}

// test runs under a faked clock.
func test(t *testing.T, name string, run func(*testing.T, *bed), lacks ...upstream.Feature) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := &bed{Server: fake.New(t, lacks...), t: t, atStage: func() {}, record: view.Record{
				Definition: &view.Definition{ID: id, Name: chsql.Name{Database: "d", Table: "v"}, Body: &view.Body{Text: "SELECT 1 AS x", Columns: []string{"x"}, Types: []string{"UInt8"}, Definer: "service"}},
				State:      view.State{Attempt: &view.Attempt{Serial: 3, Number: 1, Slot: time.Now(), Started: time.Now()}},
			}}
			b.target(plain)
			b.On("EXCHANGE", func(context.Context) ([][]any, error) { b.stageHas(id); return nil, nil })
			b.On("DESCRIBE", fake.Row("x", "UInt8", "", ""))
			b.On(stageShown, fake.Row("CREATE TABLE stage.s UUID '"+id+"' "+plain))
			b.On("uptime", fake.Row(0))
			b.On(tallies, fake.Row("boot", 9, 9, 2, 1, 1, ""))
			run(t, b)
		})
	})
}

func (b *bed) target(definition string) { b.Table(b.record.Definition.Name, id, definition) }

// parts answers a listing. Each is "partition hash first last rows".
func parts(all ...string) fake.Answer {
	return func(context.Context) (rows [][]any, err error) {
		for _, text := range all {
			var partition, hash string
			var first, last, n int64
			if _, err := fmt.Sscan(text, &partition, &hash, &first, &last, &n); err != nil {
				return nil, err
			}
			rows = append(rows, []any{fmt.Sprintf("%s_%d_%d", partition, first, last), partition, hash, first, last, first, n, 1, 0})
		}
		return rows, nil
	}
}

func partsOf(table string) string { return "active, 0 FROM .*table = '" + table + "'" }

func (b *bed) stageHas(uuid string) {
	b.On(stageLookUp, fake.Row(uuid, "MergeTree", "CREATE TABLE stage.s "+plain, "", 0))
	b.On(stageShown, fake.Row("CREATE TABLE stage.s UUID '"+uuid+"' "+plain))
}

func (b *bed) runner() *refresh.Runner {
	return &refresh.Runner{
		Store: store.New(upstream.Servers{b.Conn}, "chrefresh", time.Hour), Term: term{b}, Trust: trust.New("service", nil), Log: zerolog.New(&b.log),
	}
}

func (b *bed) run() refresh.Report { return b.runner().Run(b.t.Context(), b.t.Context(), b.record, b) }

// recover is the next leader's, after a crash that left the intent.
func (b *bed) recover(intent view.Intent) refresh.Report {
	intent.Serial, intent.Stage = 3, "s"
	b.record.Storage.Intent = &intent
	return b.runner().Recover(b.t.Context(), b.t.Context(), b.record, b)
}

func (*bed) Progress(view.Progress) {}

func (*bed) NoteSources(context.Context) {}

func (b *bed) Permit(context.Context) (view.Record, error) {
	b.atStage()
	return b.record, nil
}

func (b *bed) Intend(intent *view.Intent) func(context.Context) error {
	b.intents = append(b.intents, *intent)
	return func(ctx context.Context) error { return b.Conn.Exec(ctx, "INTENT") }
}

type term struct{ *bed }

func (term) DoubleSuffix() string { return "_double" }
func (term) Guest(*upstream.Conn, upstream.Member) (*store.Term, error) {
	return nil, errors.ErrUnsupported
}
func (term) Epoch() uint64                               { return 1 }
func (term) Staging() string                             { return "stage" }
func (term) QueryID(subject string) string               { return subject }
func (t term) Conn() *upstream.Conn                      { return t.Server.Conn }
func (term) Enter(context.Context, *upstream.Conn) error { return nil }

func (t term) Confirm(context.Context, *upstream.Conn) error {
	if t.deposed {
		return store.ErrDeposed
	}
	return nil
}

func (term) Police(context.Context, *upstream.Conn, []upstream.RowPolicy, ...string) error {
	return nil
}

func (b *bed) Amend(intent *view.Intent) { b.intents = append(b.intents, *intent) }
