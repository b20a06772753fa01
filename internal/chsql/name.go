// Package chsql owns how ClickHouse spells things: names, quoted text and errors.
// It does no I/O and imports nothing else of ours.
package chsql

import "cmp"

// Name is a table's name. An empty Database stands for the session's.
type Name struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

// SQL is the name as it goes into a statement.
func (n Name) SQL() string {
	if n.Database == "" {
		return Identifier(n.Table)
	}
	return Identifier(n.Database) + "." + Identifier(n.Table)
}

// String is the name for people, with quotes only where they are needed.
func (n Name) String() string {
	if n.Database == "" {
		return ShortIdentifier(n.Table)
	}
	return ShortIdentifier(n.Database) + "." + ShortIdentifier(n.Table)
}

// Compare orders names by database, then by table.
func (n Name) Compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Database, other.Database), cmp.Compare(n.Table, other.Table))
}

// IsZero reports whether no name was given.
func (n Name) IsZero() bool { return n == Name{} }

// In qualifies an unqualified name with database.
func (n Name) In(database string) Name {
	if n.Database == "" && n.Table != "" {
		n.Database = database
	}
	return n
}

// OnCluster is the clause for a statement on a cluster, with a space before it.
func OnCluster(cluster string) string {
	if cluster == "" {
		return ""
	}
	return " ON CLUSTER " + Literal(cluster)
}
