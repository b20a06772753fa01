package upstream

import (
	"context"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// HasFunction reports whether one of the names is a function whose row in
// system.functions meets the condition.
func (c *Conn) HasFunction(ctx context.Context, names []string, condition string) (bool, error) {
	found, err := c.functions(ctx, names, condition)
	return len(found) > 0, err
}

// functions gives the proper name of each that meets the condition.
func (c *Conn) functions(ctx context.Context, names []string, condition string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	return Rows[string](ctx, c, SQL("SELECT DISTINCT if(alias_to = '', name, alias_to) FROM system.functions "+
		"WHERE has(arrayMap(n -> lower(n), ["+chsql.List(names, chsql.Literal)+"]), lower(name)) AND ("+condition+")"))
}

// AreDeterministic reports whether the functions among the names are known to
// give the same result for the same rows.
func (c *Conn) AreDeterministic(ctx context.Context, names []string) (bool, error) {
	// The server doubts these only because they change the number of rows.
	const counts = "name NOT IN ('arrayJoin', 'unnest')"
	doubtful := "1"
	if c.Has(FunctionDeterminism) {
		doubtful = "NOT ifNull(deterministic, is_aggregate) AND " + counts
	} else if c.Has(QueryCache) { // which takes these for deterministic
		doubtful = "name IN ('arrayShuffle', 'arrayPartialShuffle', 'arrayRandomSample', 'connectionId', 'connection_id')"
	}
	if found, err := c.HasFunction(ctx, names, "origin != 'System' OR "+doubtful); found || err != nil || c.Has(FunctionDeterminism) {
		return !found && err == nil, err
	}
	plain, err := c.functions(ctx, names, "NOT is_aggregate AND "+counts)
	if err != nil || len(plain) == 0 {
		return err == nil, err
	}
	// The cache looks at the names in a query, and nothing evaluates an alias that is not used.
	const refused = 704
	_, err = c.query(ctx, Request{
		SQL: "WITH (" + chsql.List(plain, func(name string) string { return chsql.Identifier(name) + "(1, 'UInt8')" }) + ") AS unused SELECT 1 " +
			"SETTINGS use_query_cache = 1, enable_writes_to_query_cache = 1, enable_reads_from_query_cache = 0, query_cache_nondeterministic_function_handling = 'throw'",
		Settings: map[string]string{"log_queries": "0"},
	})
	if chsql.HasCode(err, refused) {
		return false, nil
	}
	return err == nil, err
}
