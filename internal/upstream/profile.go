package upstream

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// Need is a setting without which a statement could give a wrong result or lose
// rows. If the account's profile forbids it, the statement is not sent.
type Need string

// What some statements need. Any other name is taken for a setting of a view's definer.
const (
	NeedOneReader     Need = "max_threads"
	NeedOneWriter     Need = "max_insert_threads"
	NeedMaterialized  Need = "insert_allow_materialized_columns"
	NeedToken         Need = "insert_deduplication_token"
	NeedStrictKeys    Need = "keeper_map_strict_mode"
	NeedWholeOptimize Need = "optimize_throw_if_noop"
	NeedAllShards     Need = "skip_unavailable_shards"
	// NeedNoLog has the server refuse a statement that would go through the log of a Replicated database.
	NeedNoLog Need = "distributed_ddl_entry_format_version"
)

// need says what a setting must be, unless the request has another value, and why.
type need struct {
	value, purpose string
	always         bool // every statement has it
}

func needs() map[Need]need {
	const ordered = "to keep the order of rows when it appends by INSERT, or replaces a range in an engine that folds rows"
	all := map[Need]need{
		NeedOneReader:     {"1", ordered, false},
		NeedOneWriter:     {"1", ordered, false},
		NeedMaterialized:  {"1", "to replace a range in a table with MATERIALIZED columns", false},
		NeedToken:         {"token", "to tell an INSERT that it repeats from one with equal rows", false},
		NeedStrictKeys:    {"1", "to elect a leader among several upstreams", false},
		NeedWholeOptimize: {"1", "to remove the state of dropped views", false},

		NeedAllShards:     {"0", "to bring a result to its shards", false},
		NeedNoLog:         {"0", "to replace partitions in a Replicated database", false},
		"use_query_cache": {"0", "to read what is current", true},
		"format_display_secrets_in_show_and_select": {"0", "to keep passwords out of its store", true},
	}
	const whole = "to get whole results"
	all["limit"], all["offset"] = need{"0", whole, true}, need{"0", whole, true}
	for limit := range strings.FieldsSeq("read timeout result group_by sort distinct set join") {
		all[Need(limit+"_overflow_mode")] = need{"throw", whole, true}
	}
	return all
}

// setting is a row of system.settings.
type setting struct {
	value   string
	changed bool // from its default
	// locked is for a constraint, readonly, or a tier that allow_feature_tier rules out.
	locked     bool
	min, max   string // "" if there is none
	disallowed []string

	kind, tier, aliasFor string
}

// allows reports whether the server takes the value. It always takes the one in effect.
func (s setting) allows(value string) bool {
	return value == s.value || !s.locked && !exceeds(s.min, value) && !exceeds(value, s.max) && !slices.Contains(s.disallowed, value)
}

// exceeds is false unless both are numbers.
func exceeds(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return errA == nil && errB == nil && x > y
}

// nearest gives the allowed value that comes closest, if there is one. 0 stands for no limit.
func (s setting) nearest(value string) (string, bool) {
	switch {
	case s.max != "" && (value == "0" || exceeds(value, s.max)):
		value = s.max
	case value != "0" && exceeds(s.min, value):
		value = s.min
	}
	return value, s.allows(value)
}

// profile is the account's settings by name.
type profile map[string]setting

// readProfile asks for one row, which a limit on results leaves whole.
func (c *Conn) readProfile(ctx context.Context) (profile, error) {
	fields := []string{"name", "hex(value)", "toString(changed)"}
	for _, column := range []string{
		"toString(readonly)", "hex(ifNull(min, ''))", "hex(ifNull(max, ''))", "hex(type)", "hex(toString(tier))", "hex(alias_for)",
		"arrayStringConcat(arrayMap(v -> hex(v), disallowed_values), ',')",
	} {
		if has, err := c.succeeds(ctx, "SELECT "+column+" FROM system.settings WHERE 0"); err != nil {
			return nil, err
		} else if !has {
			column = "''"
		}
		fields = append(fields, column)
	}
	text, err := One[string](ctx, c, Request{SQL: "SELECT arrayStringConcat(groupArray(concat(" + strings.Join(fields, ", ' ', ") + ")), ';') FROM system.settings"})
	if err != nil {
		return nil, err
	}
	p := profile{}
	for line := range strings.SplitSeq(text, ";") {
		row := strings.Split(line, " ")
		texts := slices.Concat(row[1:2], row[4:9], strings.FieldsFunc(row[9], func(r rune) bool { return r == ',' }))
		for i, digits := range texts {
			decoded, err := hex.DecodeString(digits)
			if err != nil {
				return nil, fmt.Errorf("reading the setting %s: %w", row[0], err)
			}
			texts[i] = string(decoded)
		}
		p[row[0]] = setting{
			value: texts[0], changed: row[2] != "0", locked: row[3] == "1", min: texts[1], max: texts[2], disallowed: texts[6:],
			kind: texts[3], tier: texts[4], aliasFor: texts[5],
		}
	}
	return p, nil
}

// fit gives the settings to send for a request. Those that the server lacks are left
// out. Those that it constrains are clamped or left out, unless they are needed.
func (s *Server) fit(r Request) (map[string]string, error) {
	// The server cuts log_comment to max_query_size, even to 0, which means no limit.
	wanted, needed := map[string]string{"max_query_size": "1073741824"}, slices.Clone(r.Needs)
	for name, n := range s.needs {
		if _, given := r.Settings[string(name)]; n.always && !given {
			// Sent without cause, it would override a definer's own. The probe hides the cache's
			// value, and some servers show a limit as 0 to the query that it applies to.
			known := s.profile[string(name)]
			if name == "use_query_cache" || known.value != n.value || known.changed && (name == "limit" || name == "offset") {
				wanted[string(name)], needed = n.value, append(needed, name)
			}
		} else if slices.Contains(r.Needs, name) {
			wanted[string(name)] = n.value
		}
	}
	maps.Copy(wanted, r.Settings)
	for _, name := range needed {
		if err := s.check(name, wanted[string(name)]); err != nil {
			return nil, err
		}
	}
	fitted := map[string]string{}
	for name, value := range wanted {
		known, ok := s.profile[name]
		if ok && !known.allows(value) {
			value, ok = known.nearest(value)
		}
		if ok {
			fitted[name] = value
		}
	}
	return fitted, nil
}

func (s *Server) check(name Need, value string) error {
	if s.Allows(string(name), value) {
		return nil
	}
	purpose := "to apply the settings of the view's definer"
	if n, ok := s.needs[name]; ok {
		purpose = n.purpose
	}
	return chsql.Errorf(chsql.SettingConstraintViolation, "chrefresh needs the setting %s = %s %s, and the profile of its account forbids that: "+
		"lift the constraint for that account", name, chsql.Literal(value), purpose)
}

// HasSetting reports whether the server knows one.
func (s *Server) HasSetting(name string) bool { _, ok := s.profile[name]; return ok }

// Allows reports whether a setting can be given the value, or does not exist.
func (s *Server) Allows(name, value string) bool {
	known, ok := s.profile[name]
	return !ok || known.allows(value)
}

// Caps reports whether a setting is a limit, and the account is held below it anyway.
func (s *Server) Caps(name, limit string) bool {
	known := s.profile[name]
	ceiling := known.max
	if known.locked {
		ceiling = known.value
	}
	return known.kind != "Bool" && (limit == "0" || exceeds(ceiling, "0") && exceeds(limit, ceiling))
}

// Unmet says which needs the account's profile forbids.
func (s *Server) Unmet() (unmet []error) {
	for _, name := range slices.Sorted(maps.Keys(s.needs)) {
		if err := s.check(name, s.needs[name].value); err != nil {
			unmet = append(unmet, err)
		}
	}
	return unmet
}

// ExplicitUUIDs is the setting under which a Replicated database takes a table's uuid.
const ExplicitUUIDs = "database_replicated_allow_explicit_uuid"

// noWait has DDL in a Replicated database return once this server has run it, since another may be down.
const noWait = "distributed_ddl_task_timeout"

// CopySettings let us create a table like one that exists. Its owner has passed
// these checks already, perhaps under settings that we do not have.
func (s *Server) CopySettings() map[string]string {
	settings := map[string]string{"flatten_nested": "0", ExplicitUUIDs: "1", noWait: "0"}
	for name := range s.profile {
		experimental := strings.HasPrefix(name, "allow_experimental_") &&
			(strings.HasSuffix(name, "_type") || strings.HasSuffix(name, "_index") || strings.HasSuffix(name, "_codecs"))
		if experimental || strings.HasPrefix(name, "allow_suspicious_") {
			settings[name] = "1"
		}
	}
	return settings
}
