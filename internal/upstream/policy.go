package upstream

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// RowPolicy is a row of system.row_policies. One for a whole database has no table.
type RowPolicy struct {
	Name         string
	On           chsql.Name
	Filter       string
	Restrictive  bool
	ToAll        bool
	To, ToExcept []string
}

// SelectRowPolicies is the query for all of them, and RowPolicyColumns is what it gives.
const (
	SelectRowPolicies = "SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, " +
		"apply_to_all, apply_to_list, apply_to_except FROM system.row_policies"
	RowPolicyColumns = "(short_name String, database String, table String, filter String, is_restrictive UInt8, " +
		"apply_to_all UInt8, apply_to_list Array(String), apply_to_except Array(String))"
)

// RowPolicies gives those in the databases.
func (c *Conn) RowPolicies(ctx context.Context, databases ...string) ([]RowPolicy, error) {
	if len(databases) == 0 || !c.Has(Definers) {
		return nil, nil
	}
	policies, err := Rows[RowPolicy](ctx, c, Request{
		SQL:      SelectRowPolicies + " WHERE filter != ''" + Among("database", slices.Compact(slices.Sorted(slices.Values(databases)))) + " ORDER BY name",
		Settings: map[string]string{"max_threads": "1", "log_queries": "0"},
	})
	return policies, chsql.Within("chrefresh's look at the row policies", err)
}

// Covers reports whether the policy is on the table.
func (p RowPolicy) Covers(table chsql.Name) bool {
	return p.On == table || p.On == chsql.Name{Database: table.Database}
}

// HoldsFor takes a user's name with those of their roles.
func (p RowPolicy) HoldsFor(names ...string) bool {
	isNamed := func(name string) bool { return slices.Contains(names, name) }
	return slices.ContainsFunc(p.To, isNamed) || p.ToAll && !slices.ContainsFunc(p.ToExcept, isNamed)
}
