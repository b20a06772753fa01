package attempt

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/loop"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/scheduler/trust"
	"github.com/chrefresh/chrefresh/store"
)

// Term is the leader's term, as an attempt needs it.
type Term interface {
	Epoch() uint64
	Staging() string
	QueryID(subject string) string
	// DoubleSuffix ends the names by which the janitor finds our tables in a Replicated database.
	DoubleSuffix() string
	// Police gives tables in the staging database row policies.
	Police(ctx context.Context, conn *upstream.Conn, policies []upstream.RowPolicy, tables ...string) error
	// Confirm fails if another instance leads.
	Confirm(ctx context.Context, conn *upstream.Conn) error
}

// Owner is told what an attempt does.
type Owner interface {
	// Progress adds to the attempt's counters.
	Progress(view.Progress)
	// Intend starts to store the intent, and returns a function that waits for it.
	Intend(*view.Intent) (stored func(context.Context) error)
	// Amend is Intend for what recovery can do without, and is stored with the next write.
	Amend(*view.Intent)
}

// Work is a plan with the means to carry it out.
type Work struct {
	Plan  Plan
	Conn  *upstream.Conn
	Store *store.Store
	Term  Term
	Trust *trust.Policy
	Owner Owner
	Trail *Trail
	// Looks are those that attempts share. One that began after the attempt did is as good as its own.
	Looks *loop.Shared
	Began time.Time
	// Whole, if this is for one shard, may have the rows of all in its stage.
	Whole *Work
}

// Trail is what an attempt has left behind so far. It outlasts each new Plan.
type Trail struct {
	// Tables are those in the staging database, to drop once the result is stored.
	Tables []chsql.Name
	owning sync.Mutex // steps that run together add to them
	// Intent is the last one that was handed over.
	Intent view.Intent
	stored func(context.Context) error
	// Copied is how many rows the target had when some were copied to the stage.
	Copied *int64

	policies   []upstream.RowPolicy
	policiesOf []string // the databases that were read
}

// With is the same work under another plan.
func (w *Work) With(p Plan) *Work {
	next := *w
	next.Plan = p
	return &next
}

// Intend starts to store an intent, unless it has, and returns a function that waits for it.
func (w *Work) Intend(intent view.Intent) (stored func(context.Context) error) {
	if !reflect.DeepEqual(w.Trail.Intent, intent) {
		w.Trail.Intent, w.Trail.stored = intent, w.Owner.Intend(&intent)
	}
	return w.Trail.stored
}

// Amend is that of the Owner, for an intent that is stored.
func (w *Work) Amend(intent view.Intent) {
	w.Trail.Intent = intent
	w.Owner.Amend(&intent)
}

// Trusted reports whether the definer may act as the service account.
func (w *Work) Trusted() bool { return w.Trust.Trusts(w.Plan.Definition.Body.Definer) }

// Prefix starts the name of each table that an attempt makes in a term.
func Prefix(id view.ID, epoch, serial uint64) string {
	return fmt.Sprintf("%s_%d_%d_", strings.ReplaceAll(string(id), "-", ""), epoch, serial)
}

// NewName names a new table in the staging database.
func (w *Work) NewName(role string) chsql.Name {
	prefix := Prefix(w.Plan.Definition.ID, w.Term.Epoch(), w.Plan.State.Attempt.Serial)
	return chsql.Name{Database: w.Term.Staging(), Table: prefix + role + "_" + uuid.NewString()[:8]}
}

// QueryRole is that of a view that runs a definer's query.
const QueryRole = "query"

// HasRole reports whether NewName gave a name for the role.
func HasRole(name chsql.Name, role string) bool {
	parts := strings.Split(name.Table, "_")
	return len(parts) > 1 && parts[len(parts)-2] == role
}

// Scratch is NewName for a table that goes with the attempt.
func (w *Work) Scratch(role string) chsql.Name { return w.Own(w.NewName(role).Table) }

// Own has a table in the staging database go with the attempt.
func (w *Work) Own(table string) chsql.Name {
	name := chsql.Name{Database: w.Term.Staging(), Table: table}
	w.Trail.owning.Lock()
	defer w.Trail.owning.Unlock()
	if !slices.Contains(w.Trail.Tables, name) {
		w.Trail.Tables = append(w.Trail.Tables, name)
	}
	return name
}
