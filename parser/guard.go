package parser

import (
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/view"
)

// CheckEngine refuses an engine whose copy would share data with the original,
// or would read or write anywhere else.
func CheckEngine(t Table) error {
	allowed := []string{
		"MergeTree", "ReplacingMergeTree", "SummingMergeTree", "AggregatingMergeTree", "CoalescingMergeTree",
		"CollapsingMergeTree", "VersionedCollapsingMergeTree", "GraphiteMergeTree",
		"Log", "TinyLog", "StripeLog", "Memory", "Join", "Set", "EmbeddedRocksDB",
	}
	engine := view.ShortIdentifier(t.Engine)
	switch {
	case t.Engine == "EmbeddedRocksDB" && len(t.EngineArgs) > 1 && t.EngineArgs[1] != "''":
		engine += " with a directory"
	case t.Engine == "" || slices.Contains(allowed, t.Engine):
		return nil
	}
	return view.Errorf(view.NotImplemented, "chrefresh does not support the engine %s for a view's table. "+
		"It supports %s without a directory", engine, strings.Join(allowed, ", "))
}

// CheckTable refuses a table that would make the server read, reveal or change
// something else with the rights of whoever inserts into it. It knows the
// server's own functions only; see Functions for those that users define.
func CheckTable(t Table) error {
	for _, e := range t.Elements {
		if err := guard(e.Text, true); err != nil {
			return err
		}
	}
	for _, text := range append([]string{t.Storage}, t.EngineArgs...) {
		if err := guard(text, false); err != nil {
			return err
		}
	}
	return nil
}

// CheckExpression is CheckTable for one expression.
func CheckExpression(expr string) error { return guard(expr, false) }

func guard(text string, isElement bool) error {
	s, err := tokenizeWithin(text)
	if err != nil {
		return err
	}
	if err := s.prove(0, len(s.tokens)); err != nil {
		return err
	}
	start, ownSelect := 0, -1
	if first := s.token(0); isElement && first.among("INDEX PROJECTION CONSTRAINT") {
		start = 2
		if first.is("PROJECTION") && s.opensQuery(2) {
			start, ownSelect = 3, s.findKeyword(3, s.partner[2], "SELECT")
			if s.find(3, s.partner[2], func(i int) bool { return s.keyword(i, "FROM") && s.token(i+1).kind != symbol || s.has(i, "FROM (") }) < s.partner[2] {
				return denied("a projection with FROM")
			}
		}
	} else if isElement {
		start = 1 // a column's name
	}
	for i := start; i < len(s.tokens); i++ {
		if cause := s.hazard(i); cause != "" && i != ownSelect {
			return denied(cause)
		}
	}
	return nil
}

func denied(cause string) error {
	return view.Errorf(view.AccessDenied, "Not enough privileges: only a trusted user may have %s in a view's table "+
		"or expressions, since chrefresh evaluates those with its own rights. Move it into the view's query", cause)
}

// hazard names what is wrong with token i, if anything.
func (s *source) hazard(i int) string {
	t := s.token(i)
	for _, called := range s.calledAt(i) {
		if name := called.value(); isPrivileged(name) {
			return "the function " + view.ShortIdentifier(name)
		}
	}
	switch {
	case s.keyword(i, "SELECT") || s.opensQuery(i):
		return "a subquery"
	case t.is("@@"):
		return "a server variable"
	case t.kind == parameter:
		return "a query parameter"
	case t.isName() && t.value() == "table_disk" && (s.token(i-1).is("SETTINGS") || s.token(i-1).is(",") && s.afterSettings(i)):
		return "the setting table_disk"
	case t.isName() && (isIn(t.value()) || listed(t.value(), "in")) && s.mayReadTable(i):
		return "IN with a name, which could be a table's,"
	}
	return ""
}

func (s *source) afterSettings(i int) bool { return s.findKeyword(0, i, "SETTINGS") < i }

// isPrivileged knows the functions that read other objects, tell of the server
// or the session, call out, or have an effect.
func isPrivileged(function string) bool {
	const (
		prefixes = "dict joinGet region naiveBayes ai addressTo filesystem transaction getSetting getServer disk"
		names    = "file hasColumnInTable getMacro getMergeTreeSetting getClientHTTPHeader getOSKernelVersion " +
			"getMaxTableNameLengthForDatabase globalVariable showCertificate zookeeperSessionUptime " +
			"currentUser current_user session_user user authenticatedUser authUser " +
			"currentRoles enabledRoles defaultRoles currentProfiles enabledProfiles defaultProfiles " +
			"catboostEvaluate modelEvaluate generateSerialID sleep sleepEachRow " +
			"demangle logTrace tid mergeTreePartInfo isMergeTreePartCoveredBy " +
			"view viewIfPermitted viewExplain kql __getScalar __scalarSubqueryResult __applyFilter"
	)
	for prefix := range strings.SplitSeq(prefixes, " ") {
		if hasPrefixFold(function, prefix) {
			return true
		}
	}
	return listed(function, names)
}

// isIn knows the functions behind the IN operators, but for in itself.
func isIn(function string) bool {
	name := strings.ToLower(function)
	return listed(strings.TrimSuffix(name, "ignoreset"),
		"notIn globalIn globalNotIn nullIn notNullIn globalNullIn globalNotNullIn") || name == "inignoreset"
}

// mayReadTable looks at the right side of the IN at i. The operator and the
// function in(x, t) look alike, so x IN (a, b) has to pass as both.
func (s *source) mayReadTable(i int) bool {
	if s.token(i + 1).is("(") {
		if args := s.items(i + 1); len(args) == 2 && !s.isValue(args[1].at) {
			return true
		}
	}
	return s.token(i).is("IN") && !s.isValue(i+1)
}

// isValue reports whether the expression at i is certainly not a table.
func (s *source) isValue(i int) bool {
	for ; s.token(i).is("("); i++ {
		if len(s.items(i)) > 1 {
			return true
		}
	}
	t, next := s.token(i), s.token(i+1)
	if t.kind == word && next.is("(") { // not any call: it could be a table function
		return t.among("tuple array CAST _CAST range") || strings.HasPrefix(t.text, "to")
	}
	return t.kind == number || t.kind == literal || t.among("[ - −") || t.among("NULL TRUE FALSE") && !next.is(".") ||
		t.among("DATE TIMESTAMP") && next.kind == literal
}
