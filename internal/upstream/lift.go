package upstream

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// A view runs under its definer's profile, with two faults. The server heeds some settings
// only on the statement around the view, and the settings of that statement's account override
// the definer's. So the definer's are lifted onto the statement, and ours are reset there.

// Lifted is what makes a statement of ours run as under another user's settings.
type Lifted struct {
	Settings map[string]string
	Needs    []Need
	Resets   []string
}

// Onto gives a request that ends in a SELECT the settings, but for those that it has.
func (l Lifted) Onto(r Request) Request {
	settings := map[string]string{}
	maps.Copy(settings, l.Settings)
	maps.Copy(settings, r.Settings)
	isOwn := func(name string) bool { _, own := r.Settings[name]; return own }
	for _, name := range l.Needs {
		if !isOwn(string(name)) {
			r.Needs = append(r.Needs, name)
		}
	}
	if resets := slices.DeleteFunc(slices.Clone(l.Resets), isOwn); len(resets) > 0 {
		r.SQL += " SETTINGS " + chsql.List(resets, func(name string) string { return chsql.Identifier(name) + " = DEFAULT" })
	}
	r.Settings = settings
	return r
}

// isReserved is true of the settings that we decide on for every statement, and of those that
// are about the account or the way in which the server takes a statement, and not about a query.
func (s *Server) isReserved(name string) bool {
	return s.needs[Need(name)].always || strings.HasSuffix(name, "_for_user") || strings.HasSuffix(name, "_for_all_users") ||
		slices.Contains([]string{"readonly", "allow_ddl", "dialect", "database", "max_query_size", "log_queries", "run_query_in_background"}, name)
}

// lifts is the rule. Free text may be an expression, which would be evaluated with our
// rights, and an experiment may do anything. Those two kinds apply inside the view alone.
func (s *Server) lifts(name string) bool {
	known, ok := s.profile[name]
	isText := slices.Contains([]string{"String", "Map", "URI"}, known.kind) && name != "workload"
	return ok && !isText && !s.isReserved(name) && !slices.Contains([]string{"Experimental", "Obsolete"}, known.tier)
}

// ProperName is the name of which a setting's is an alias, or else that name.
func (s *Server) ProperName(name string) string {
	if proper := s.profile[name].aliasFor; proper != "" {
		return proper
	}
	return name
}

// Overrides names the settings of the account that would override a definer's.
func (s *Server) Overrides() (names []string) {
	for name, known := range s.profile {
		if known.changed && s.MayOverride(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// MayOverride reports whether a setting is among Overrides once the account has changed it.
func (s *Server) MayOverride(name string) bool {
	known, ok := s.profile[name]
	return ok && known.aliasFor == "" && !s.isReserved(name)
}

// IsConstrained reports whether the account's profile restricts a setting.
func (s *Server) IsConstrained(name string) bool {
	known := s.profile[name]
	return known.locked || known.min+known.max != "" || len(known.disallowed) > 0
}

// Lift takes the values that a user has for the settings that they have changed, and for
// Overrides. What is missing there is reset.
func (s *Server) Lift(values map[string]string) Lifted {
	l := Lifted{Settings: map[string]string{}}
	for name, value := range values {
		known := s.profile[name]
		if _, err := strconv.Atoi(value); err != nil && known.kind == "MaxThreads" { // as in auto(8)
			value = "0"
		}
		if s.lifts(name) && (value != known.value || !s.IsConstrained(name)) {
			l.Settings[name] = value
			if !s.Caps(name, value) {
				l.Needs = append(l.Needs, Need(name))
			}
		}
	}
	for _, name := range s.Overrides() {
		value, given := values[name]
		if _, lifted := l.Settings[name]; !lifted && (!given || value != s.profile[name].value) && !s.IsConstrained(name) {
			l.Resets = append(l.Resets, name)
		}
	}
	slices.Sort(l.Needs)
	return l
}

// Analyzer picks the choice of one from a query's settings. The statement around the query must make the same.
func (s *Server) Analyzer(values map[string]string) map[string]string {
	choice, analyzer := map[string]string{}, s.ProperName("allow_experimental_analyzer")
	for name, value := range values {
		if s.ProperName(name) == analyzer {
			choice[analyzer] = value
		}
	}
	return choice
}

// ViewSettings let us create a view whose query runs under the values.
func (s *Server) ViewSettings(values map[string]string) map[string]string {
	settings := s.CopySettings()
	maps.Copy(settings, s.Analyzer(values))
	return settings
}

// Constraint is what a user's profile allows for one setting.
type Constraint struct {
	Value    string
	Locked   bool
	Min, Max string
}

// Allows reports whether the user's query may have the value.
func (c Constraint) Allows(value string) bool {
	return setting{value: c.Value, locked: c.Locked, min: c.Min, max: c.Max}.allows(value)
}
