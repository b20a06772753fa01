package view

import (
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Record is everything that is stored about a view.
//
// Storage.Intent belongs to State.Attempt if their serials agree. Any other is that of an
// attempt whose outcome is unknown, and only keeps its tables until the next attempt.
type Record struct {
	Definition *Definition `json:"-"`
	State      State       `json:"state"`
	Storage    Storage     `json:"storage,omitzero"`
	Progress   Progress    `json:"progress,omitzero"` // of the running or last attempt
	// Sums are those of State.Reads.Tables, in their order, when the scheduler last heard of them.
	Sums []Sum `json:"sums,omitempty"`
}

// Names gives those of the records' views.
func Names(records []Record) []chsql.Name {
	names := make([]chsql.Name, len(records))
	for i, r := range records {
		names[i] = r.Definition.Name
	}
	return names
}

// Storage is what we know of the tables that hold a view's rows.
type Storage struct {
	// Bound is the uuid of the TO table. While it is empty, whichever table has
	// the name is accepted.
	Bound       string `json:"bound,omitempty"`
	Filled      bool   `json:"filled,omitempty"`      // the target holds a result of this view
	Template    string `json:"template,omitempty"`    // the last one that was published
	Fingerprint string `json:"fingerprint,omitempty"` // of the sources at the last success
	// Types are those of the query's columns at the last success, unless they are Body.Types.
	Types    []string  `json:"types,omitempty"`
	Versions []Version `json:"versions,omitempty"` // earlier results, oldest first
	Intent   *Intent   `json:"intent,omitempty"`
	// Marks are those of the last results, oldest first, until they are sure to be on disk.
	Marks []Mark `json:"marks,omitempty"`
	// Empty says that no range since the view began, or started over, has had rows.
	Empty  bool    `json:"empty,omitempty"`
	Aside  *Aside  `json:"aside,omitempty"`
	Ledger *Ledger `json:"ledger,omitempty"`
	// Shards has the same for each shard, if the rows are on several. Versions has theirs.
	Shards []ShardStorage `json:"shards,omitempty"`
	// Gathers is a revision whose query was found not to fit the shards one by one.
	Gathers uint64 `json:"gathers,omitempty"`
}

// Kept is a table in a staging database that outlasts attempts. Server is "" for the upstreams'.
type Kept struct{ Server, Table string }

// Kept gives all.
func (s Storage) Kept() (tables []Kept) {
	for _, v := range s.Versions {
		if v.Shards == nil {
			tables = append(tables, Kept{Table: v.Table})
		}
		for _, part := range v.Shards {
			tables = append(tables, Kept{part.Server, part.Table})
		}
	}
	if s.Aside != nil && s.Aside.Table != "" {
		tables = append(tables, Kept{Table: s.Aside.Table})
	}
	if s.Ledger != nil && s.Ledger.Table != "" {
		tables = append(tables, Kept{Table: s.Ledger.Table})
	}
	for _, shard := range s.Shards {
		for _, k := range shard.Kept() {
			tables = append(tables, Kept{shard.Server, k.Table})
		}
	}
	return tables
}

// WithoutAside is for a rebuild that has ended.
func (s Storage) WithoutAside() Storage {
	s.Aside, s.Shards = nil, slices.Clone(s.Shards)
	for i := range s.Shards {
		s.Shards[i].Aside = nil
	}
	return s
}

// Version is an earlier result, kept in the staging database.
type Version struct {
	Table     string    `json:"table"`
	UUID      string    `json:"uuid"`               // which the target gets by going back, or "" if it keeps its own
	Server    string    `json:"server,omitempty"`   // that has it, where there are several
	Template  string    `json:"template,omitempty"` // the one whose shape it has
	Watermark time.Time `json:"watermark,omitzero"`
	// Range is what going back to it changes, for the view's descendants. Format 1 lacks it.
	Range Range `json:"range,omitzero"`
	// Shards has each shard's part. Table is then only a name for them all.
	Shards []Version `json:"shards,omitempty"`
}

// Method names a way in which staged rows become visible.
type Method string

// Intent is stored before an attempt publishes. With it, whoever leads next
// can tell whether the attempt published, or finish it.
type Intent struct {
	Serial  uint64 `json:"serial"`
	Method  Method `json:"method"`
	Stage   string `json:"stage"` // starts the name of each table that recovery needs, but for Version's
	QueryID string `json:"query_id"`
	// Server has the stage, where there are several.
	Server string `json:"server,omitempty"`
	// NeedsServer says that the tables do not show whether it has published, so that
	// only its own server can tell.
	NeedsServer bool `json:"needs_server,omitempty"`
	// Anywhere says that any upstream can recover it.
	Anywhere bool `json:"anywhere,omitempty"`
	// Refusal is why the server does not let a publishing that has begun come to its end.
	Refusal string `json:"refusal,omitempty"`
	// Limits are the definer's, which a repeated statement must have too.
	Limits map[string]string `json:"limits,omitempty"`
	// Block is the target's last block number before publishing.
	Block int64 `json:"block,omitempty"`
	// Rows are those that the target had then, in the partitions that an append moves.
	Rows map[string]int64 `json:"rows,omitempty"`
	// Replaces is the uuid of the table that an exchange sets aside.
	Replaces string `json:"replaces,omitempty"`
	// Twin is the table that a swap puts in the target's place.
	Twin   string  `json:"twin,omitempty"`
	Base   int64   `json:"base,omitempty"` // the rows from which it was made
	Double *Double `json:"double,omitempty"`
	// Shards has each shard's own. Gathered says that their rows are from Stage, and not from a query of their own.
	Shards   []ShardIntent `json:"shards,omitempty"`
	Gathered bool          `json:"gathered,omitempty"`
	Gathers  uint64        `json:"gathers,omitempty"`
	Routing  string        `json:"routing,omitempty"` // by which the rows were split among them

	// What holds once it has published.
	Target      string   `json:"target"` // the target's uuid
	Range       Range    `json:"range,omitzero"`
	Template    string   `json:"template,omitempty"`
	Fingerprint string   `json:"fingerprint,omitempty"`
	Types       []string `json:"types,omitempty"`
	Version     *Version `json:"version,omitempty"`
	Mark        Mark     `json:"mark,omitzero"`
	Empty       bool     `json:"empty,omitempty"`
	Rebuilt     Rebuilt  `json:"rebuilt,omitzero"`
	Ledger      *Ledger  `json:"ledger,omitempty"`
	Partial     bool     `json:"partial,omitempty"` // only some keys were computed
	Note        string   `json:"note,omitempty"`    // for the log
}

// Needs gives the tables that recovery needs: by the starts of their names, and by whole ones.
func (i *Intent) Needs() (prefixes, names []string) {
	if i == nil || i.Stage == "" {
		return nil, nil
	}
	if prefixes = []string{i.Stage}; i.Version != nil {
		names = append(names, i.Version.Table)
	}
	if aside := i.Rebuilt.Aside; aside != nil {
		names = append(names, aside.Table)
	}
	if i.Ledger != nil {
		names = append(names, i.Ledger.Table)
	}
	if i.Double != nil {
		names = append(names, i.Double.Name.Table)
	}
	for _, shard := range i.Shards {
		begun, whole := shard.Intent.Needs()
		prefixes, names = append(prefixes, begun...), append(names, whole...)
	}
	return prefixes, names
}

// Reaching gives a result that has no range the one that its view's descendants may build on it.
func (i Intent) Reaching(r Range) *Intent {
	if i.Mark.Range = r; i.Version != nil {
		i.Version = new(*i.Version)
		i.Version.Range = r
	}
	return &i
}

// maxMarks bounds how many appends can be done again after a server has lost them.
const maxMarks = 8

// Published is the storage after its intent was carried out.
func (r Record) Published() (next Storage) {
	s, intent, keep := r.Storage, r.Storage.Intent, r.Definition.Refresh.Settings.KeepVersions
	if aside := intent.Rebuilt.Aside; aside != nil {
		s.Intent, s.Aside = nil, aside
		return s
	}
	next = Storage{
		Bound: intent.Target, Filled: true, Template: intent.Template, Fingerprint: intent.Fingerprint, Types: intent.Types, Versions: s.Versions, Empty: intent.Empty,
		Ledger: intent.Ledger, Gathers: intent.Gathers,
	}
	if r.Definition.Mode() == Appends && intent.Replaces == "" { // whose earlier results stay
		next.Marks = slices.Clone(s.Marks[max(0, len(s.Marks)-maxMarks+1):])
	}
	if intent.Mark.Boot != "" {
		next.Marks = append(next.Marks, intent.Mark)
	}
	if intent.Version != nil {
		next.Versions = append(slices.Clone(s.Versions), *intent.Version)
	}
	next.Versions = next.Versions[max(0, len(next.Versions)-keep):]
	return next
}

// Stall says that the server refuses the rest of a publishing, or is "".
func (r Record) Stall() string {
	if intent := r.Storage.Intent; intent != nil && r.State.Attempt != nil && intent.Refusal != "" {
		return "A part of the result may be published. The view keeps trying to publish the rest, but the server refuses: " + intent.Refusal
	}
	return ""
}

// PendingTemplate is the template that the next refresh must apply, or "".
func (r Record) PendingTemplate() string {
	if r.Definition.Body.Template == r.Storage.Template {
		return ""
	}
	return r.Definition.Body.Template
}

// MayWrite reports whether the table that has the target's name now is the one
// that the view was given, and not another that took its name.
func (r Record) MayWrite(tableUUID string) bool {
	d := r.Definition
	if d.ID.Owns(tableUUID) {
		return true
	}
	// Appending to a shared table destroys nothing, and another view may be
	// swapping that table all the time.
	return !d.To.IsZero() && (!d.Overwrites() || r.Storage.Bound == "" || r.Storage.Bound == tableUUID)
}

// NewTable returns a fresh uuid by which the view will know a table as its own.
func (id ID) NewTable() string {
	return id.Prefix() + uuid.NewString()[prefixLength:]
}

// Owns reports whether a table was made for this view.
func (id ID) Owns(tableUUID string) bool {
	return tableUUID == string(id) || strings.HasPrefix(tableUUID, id.Prefix())
}

const prefixLength = len("00000000-0000-0000")

// Prefix starts the uuid of each NewTable. It is a hash, since users may choose
// IDs that differ only at the end.
func (id ID) Prefix() string {
	sum := sha256.Sum256([]byte(id))
	return uuid.UUID(sum[:16]).String()[:prefixLength]
}
