package parser

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Shape is the table's column list and storage clause.
func (t Table) Shape() string {
	return strings.TrimSpace("(" + chsql.List(t.Elements, func(e Element) string { return e.Text }) + ") " + t.Storage)
}

// IsReplicated reports whether the engine is of the ReplicatedMergeTree family.
func (t Table) IsReplicated() bool {
	return strings.HasPrefix(t.Engine, "Replicated") && t.HasParts()
}

// HasParts reports whether the engine is of the MergeTree family.
func (t Table) HasParts() bool { return strings.HasSuffix(t.Engine, "MergeTree") }

// Local is the table without its replication, which a copy must not join.
func (t Table) Local() Table {
	if !t.IsReplicated() {
		return t
	}
	// The path and the replica's name may be left to the server.
	if args := t.EngineArgs; len(args) >= 2 && strings.HasPrefix(args[0], "'") && strings.HasPrefix(args[1], "'") {
		t.EngineArgs = args[2:]
	}
	t.Engine = strings.TrimPrefix(t.Engine, "Replicated")
	t.Storage = "ENGINE = " + t.Engine + "(" + strings.Join(t.EngineArgs, ", ") + ") " + t.Clauses()
	return t
}

// Replica is a table of the MergeTree family as a replica. Without a path and a name, those are the server's defaults.
func (t Table) Replica(pathAndName ...string) Table {
	t = t.Local()
	for _, argument := range slices.Backward(pathAndName) {
		t.EngineArgs = append([]string{chsql.Literal(argument)}, t.EngineArgs...)
	}
	t.Engine = "Replicated" + t.Engine
	t.Storage = "ENGINE = " + t.Engine + "(" + strings.Join(t.EngineArgs, ", ") + ") " + t.Clauses()
	return t
}

// WithDefaults fills in what servers differ on: the engine is MergeTree, and its order tuple().
func (t Table) WithDefaults() Table {
	if t.Engine != "" && (t.Engine != "MergeTree" || len(t.EngineArgs) > 0) {
		return t
	}
	clauses := t.Clauses()
	if !hasKey(clauses) && !slices.ContainsFunc(t.Elements, func(e Element) bool { return hasKey(e.Text) }) {
		clauses = strings.TrimSpace("ORDER BY tuple() " + clauses)
	}
	t.Engine, t.Storage = "MergeTree", strings.TrimSpace("ENGINE = MergeTree "+clauses)
	return t
}

func hasKey(text string) bool {
	s := tokenize(text, nil)
	return s.find(0, len(s.tokens), func(i int) bool { return s.has(i, "ORDER BY") || s.has(i, "PRIMARY KEY") }) < len(s.tokens)
}

// IsConstraint tells a constraint from the other elements that are no column.
func (e Element) IsConstraint() bool {
	return e.Column == "" && tokenize(e.Text, nil).token(0).is("CONSTRAINT")
}
