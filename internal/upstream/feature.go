package upstream

import (
	"context"
	"fmt"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Feature is one thing that some servers cannot do. Its text is its name in the manual.
type Feature string

// The features, roughly in the order in which they came.
const (
	// AtomicDatabases give tables uuids, and bring EXCHANGE and RENAME DATABASE.
	AtomicDatabases Feature = "atomic-databases"
	// TableComments is MODIFY COMMENT.
	TableComments Feature = "table-comments"
	// PartChecksums lets recovery find the parts that a crash left in two tables.
	PartChecksums Feature = "part-checksums"
	// DeduplicationTokens let an INSERT be repeated.
	DeduplicationTokens Feature = "deduplication-tokens"
	// QueryCache refuses a function that is not deterministic, and so can tell which are.
	QueryCache Feature = "query-cache"
	// FormatQuery is the function of that name.
	FormatQuery Feature = "format-query"
	// BuiltInViews are the server's own refreshable views.
	BuiltInViews Feature = "built-in-views"
	// Definers let a view run with a user's rights.
	Definers Feature = "definers"
	// AlterInBrackets lets each action of an ALTER stand in parentheses.
	AlterInBrackets Feature = "alter-in-brackets"
	// LoggedCancel says that the query_log shows a cancelled INSERT as failed.
	LoggedCancel Feature = "logged-cancel"
	// EmptyReplace says that every replica heeds a REPLACE PARTITION that brings no rows.
	EmptyReplace Feature = "empty-replace"
	// BuiltInAttempts are the columns uuid and retry, and their kin, in system.view_refreshes.
	BuiltInAttempts Feature = "built-in-attempts"
	// CheckGrant is the statement of that name.
	CheckGrant Feature = "check-grant"
	// InsertThroughViews says that an INSERT into a materialized view is one into its
	// table: with that table's defaults and constraints, and feeding its views.
	InsertThroughViews Feature = "insert-through-views"
	// CommentBeforeQuery is a view's COMMENT before AS.
	CommentBeforeQuery Feature = "comment-before-query"
	// ReplaceMaterializedView is CREATE OR REPLACE MATERIALIZED VIEW.
	ReplaceMaterializedView Feature = "replace-materialized-view"
	// RefreshWithoutSchedule is REFRESH DEPENDS ON.
	RefreshWithoutSchedule Feature = "refresh-without-schedule"
	// PauseView is SYSTEM PAUSE VIEW.
	PauseView Feature = "pause-view"
	// FunctionDeterminism is the column deterministic in system.functions.
	FunctionDeterminism Feature = "function-determinism"
	// DurableReplace says that the parts which a REPLACE PARTITION has replaced stay gone after a crash.
	DurableReplace Feature = "durable-replace"
	// QueryConstruction says that limit, offset and their kin wrap a client's query, and never apply in a view.
	QueryConstruction Feature = "query-construction"
	// DefinerBarrier says that a filter is not moved into a definer's view, and that a subquery can give that view a parameter instead.
	DefinerBarrier Feature = "definer-barrier"
)

// FeatureProbe is a harmless statement that succeeds only on a server with the feature.
type FeatureProbe struct {
	Feature Feature
	SQL     string
}

// Probes has one for each feature.
func Probes() []FeatureProbe {
	const parses = "EXPLAIN AST "
	// For behaviour that only tables and users of its own could show. It names the
	// first version on which that was seen, so that others take the safe side.
	since := func(major, minor int) string {
		return fmt.Sprintf("SELECT throwIf(arrayMap(n -> toUInt32OrZero(n), splitByChar('.', version())) < [toUInt32(%d), %d])", major, minor)
	}
	return []FeatureProbe{
		{AtomicDatabases, parses + "RENAME DATABASE a TO b"},
		{TableComments, parses + "ALTER TABLE t MODIFY COMMENT ''"},
		{PartChecksums, "SELECT hash_of_all_files, row_number() OVER () FROM system.parts WHERE 0"},
		{DeduplicationTokens, "SELECT getSetting('insert_deduplication_token')"},
		{QueryCache, "SELECT getSetting('query_cache_nondeterministic_function_handling')"},
		{FormatQuery, "SELECT formatQuery('SELECT 1')"},
		{BuiltInViews, "SELECT view FROM system.view_refreshes WHERE 0"},
		{Definers, parses + "CREATE VIEW v DEFINER = u SQL SECURITY DEFINER AS SELECT 1"},
		{AlterInBrackets, parses + "ALTER TABLE t (MODIFY COMMENT '')"},
		{LoggedCancel, since(24, 8)},
		{EmptyReplace, since(24, 8)},
		{BuiltInAttempts, "SELECT uuid, retry, last_success_duration_ms, last_refresh_replica FROM system.view_refreshes WHERE 0"},
		{CheckGrant, parses + "CHECK GRANT SELECT ON t"},
		{InsertThroughViews, since(25, 8)},
		{CommentBeforeQuery, parses + "CREATE MATERIALIZED VIEW v TO t COMMENT '' AS SELECT 1"},
		{ReplaceMaterializedView, parses + "CREATE OR REPLACE MATERIALIZED VIEW v TO t AS SELECT 1"},
		{RefreshWithoutSchedule, parses + "CREATE MATERIALIZED VIEW v REFRESH DEPENDS ON p TO t AS SELECT 1"},
		{PauseView, parses + "SYSTEM PAUSE VIEW v"},
		{FunctionDeterminism, "SELECT deterministic FROM system.functions WHERE 0"},
		{DurableReplace, since(26, 7)},
		{QueryConstruction, "SELECT getSetting('page')"},
		{DefinerBarrier, since(26, 11)},
	}
}

// succeeds is false if the server does not know a word of the statement. Any other
// error, such as a missing grant, says nothing of the server and is returned.
func (c *Conn) succeeds(ctx context.Context, sql string) (bool, error) {
	_, err := c.query(ctx, SQL(sql))
	if chsql.HasCode(err, chsql.SyntaxError, chsql.UnknownFunction, chsql.UnknownIdentifier, chsql.UnknownTable, chsql.UnknownSetting, chsql.ThrowIf) {
		return false, nil
	}
	return err == nil, err
}
