package view

import (
	"regexp"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// RefreshMode is the setting refresh_mode.
type RefreshMode string

// Strict is Auto, but for a query without a key, which it refuses.
const (
	Full   RefreshMode = "full"
	Auto   RefreshMode = "auto"
	Strict RefreshMode = "incremental"
)

// Partial is the mode that the log shows for a refresh of some keys.
const Partial = "Partial"

// IsAutomatic reports whether the view is refreshed by its changes. usual holds without the setting.
func (d *Definition) IsAutomatic(usual RefreshMode) bool {
	mode := d.Refresh.Settings.RefreshMode
	if mode == "" {
		mode = usual
	}
	return d.Mode() == ReplacesAll && (mode == Auto || mode == Strict)
}

// Proof says what a query's result depends on.
type Proof struct {
	// Key is the column by which it can be computed. Without one, Obstacle says why.
	Key      string `json:"key,omitempty"`
	KeyType  string `json:"key_type,omitempty"` // without Nullable
	Obstacle string `json:"obstacle,omitempty"`
	// Blind says that the result may change while the sources do not.
	Blind bool `json:"blind,omitempty"`
	// Sharded says that the cause is a Distributed source, whose changes can be seen, but not by key.
	Sharded bool     `json:"sharded,omitempty"`
	Sources []Source `json:"sources,omitempty"`

	// It holds while the definitions and policies of Names do. Foreign says that the rights of others
	// than the definer matter too, and UserFunctions that the definitions of those do.
	Names         []chsql.Name `json:"names,omitempty"`
	Foreign       bool         `json:"foreign,omitempty"`
	UserFunctions bool         `json:"user_functions,omitempty"`
	Policed       bool         `json:"policed,omitempty"` // one of Names has a row policy
}

// Refusal is that of Strict, for a proof without a key.
func (p Proof) Refusal() error {
	return chsql.Errorf(chsql.BadArguments, "refresh_mode = 'incremental' needs a query that can be computed by its changes, but %s. With 'auto', it runs in full", p.Obstacle)
}

// Source is a table that a query reads. Its texts are SQL over the columns of Through.
type Source struct {
	Table   chsql.Name `json:"table"`   // which has the parts
	Through chsql.Name `json:"through"` // the name by which the query reads them
	// Key gives a row's key. Without one, any change reaches the whole result.
	Key string `json:"key,omitempty"`
	// Checksum sums up a row. Without one, all rows of a part that comes or goes count as changed.
	Checksum   string `json:"checksum,omitempty"`
	Final      bool   `json:"final,omitempty"`
	Replicated bool   `json:"replicated,omitempty"`
	// Ordered says that another's view reads it, perhaps with FINAL.
	Ordered bool `json:"ordered,omitempty"`
	// Volatile are columns that every part must have, or reading it would not always give the same.
	Volatile []string `json:"volatile,omitempty"`
	Windows  []Window `json:"windows,omitempty"`
}

// Window is a condition on a source's rows whose bound moves with the clock.
type Window struct {
	Compares string `json:"compares"` // a value and an operator
	Bound    string `json:"bound"`
	Type     string `json:"type"` // the bound's
}

var (
	boundType = regexp.MustCompile(`^(Date|Date32|DateTime|DateTime64|U?Int(8|16|32|64))(\(|$)`)
	keyType   = regexp.MustCompile(`^(U?Int\d+|Bool|String|FixedString|UUID|Enum8|Enum16|IPv4|IPv6|Decimal)(\(|$)`)
)

// IsBoundType reports whether a type's values are whole numbers underneath.
func IsBoundType(kind string) bool { return boundType.MatchString(kind) }

// IsKeyType reports whether a type's values are equal just if their texts are.
func IsKeyType(kind string) bool { return keyType.MatchString(kind) || IsBoundType(kind) }

// Ledger says from which state of its sources an automatic view has its rows. The state itself is in a table.
type Ledger struct {
	// Recipe is a digest of all that the proof and the table's checksums rest on.
	Recipe string `json:"recipe"`
	Proof  Proof  `json:"proof"`

	// Table is in the staging database. Size is how many rows it had when it was new.
	Table string `json:"table,omitempty"`
	Size  uint64 `json:"size,omitempty"`
	// Listing numbers the list of the sources' parts in it, and Parts is a digest of that.
	Listing uint64 `json:"listing,omitempty"`
	Parts   uint64 `json:"parts,omitempty"`
	// Unscanned says that the parts which were new in that list have no checksums yet.
	Unscanned bool `json:"unscanned,omitempty"`
	// Pending says that the table has keys under the same number, which changed during the refresh.
	Pending bool `json:"pending,omitempty"`
	// Bounds has each window's, from before the query ran and from after.
	Bounds [2][]int64 `json:"bounds,omitzero"`

	// Target is a digest of the parts of the view's table.
	Target uint64 `json:"target,omitempty"`
	// Redo is why the next refresh must be a full one, if it must.
	Redo string `json:"redo,omitempty"`
}

// ProofAlone is what a view on shards keeps of one shard's, which may be nil.
func (l *Ledger) ProofAlone() *Ledger {
	if l == nil {
		return nil
	}
	return &Ledger{Proof: Proof{Key: l.Proof.Key, Obstacle: l.Proof.Obstacle}}
}

// RefreshKey is the column by which the view was last found to be computable, or "".
func (s Storage) RefreshKey() string {
	if s.Ledger == nil {
		return ""
	}
	return s.Ledger.Proof.Key
}
