package view

import (
	"github.com/chrefresh/chrefresh/internal/chsql"
)

// ValidateRanges refuses range settings that do not fit the query, of which it
// reads Body.Incremental and Body.RangeOfDays. Clause.Validate has the rest.
func (d *Definition) ValidateRanges() error {
	s := &d.Refresh.Settings
	if !d.Body.Incremental {
		if name := s.firstRangeSetting(); name != "" {
			return chsql.Errorf(chsql.BadArguments, "%s is for incremental views, and the query uses neither refresh_from() nor "+
				"refresh_to(): filter the source by them, or remove the setting", name)
		}
		return nil
	}
	switch {
	case d.Mode() == ReplacesAll:
		return chsql.Errorf(chsql.BadArguments, "A query that uses refresh_from() or refresh_to() gives only the rows of one range, "+
			"which would replace all others: add APPEND, or set range_column or unique_key")
	case s.TargetLag > 0 && s.TargetLag.Seconds() <= float64(s.Delay.Shortest()):
		return chsql.Errorf(chsql.BadArguments, "delay keeps each row out for longer than target_lag allows: give a longer target_lag")
	case d.Body.RangeOfDays && s.Align.Seconds%day != 0:
		return chsql.Errorf(chsql.BadArguments, "align %s would split the days of range_column %s, which is a date: "+
			"give whole days, or remove align", s.Align, chsql.ShortIdentifier(s.RangeColumn))
	}
	return nil
}

func (c Clause) validateRangeSettings() error {
	s := &c.Settings
	switch {
	case c.Append && s.RangeColumn != "":
		return chsql.Errorf(chsql.BadArguments, "range_column replaces the rows of a range, and APPEND only adds rows: remove one of them")
	case len(s.UniqueKey) > 0 && (c.Append || s.RangeColumn != ""):
		return chsql.Errorf(chsql.BadArguments, "unique_key replaces rows by their keys, and so goes with neither APPEND nor range_column: remove one of them")
	case len(s.UniqueKey) > 0 && s.KeepVersions > 0:
		return chsql.Errorf(chsql.BadArguments, "keep_versions does not go with unique_key, since a rollback would undo others' writes too: remove one of them")
	case len(s.UniqueKey) == 0 && s.DeleteIf != "":
		return chsql.Errorf(chsql.BadArguments, "delete_if removes rows by their keys, and so needs unique_key")
	case c.Append && !s.Lookback.IsZero():
		return chsql.Errorf(chsql.BadArguments, "lookback with APPEND would add the same rows again: "+
			"set range_column in place of APPEND, or wait for late rows with delay")
	case !s.MaxStep.IsZero() && s.StartFrom.IsZero():
		return chsql.Errorf(chsql.BadArguments, "max_step needs start_from, or its steps would begin in 1970: "+
			"set start_from to the time of the oldest rows")
	}
	return nil
}

func (s *Settings) firstRangeSetting() string {
	switch {
	case s.RangeColumn != "":
		return "range_column"
	case len(s.UniqueKey) > 0:
		return "unique_key"
	case !s.Align.IsZero():
		return "align"
	case !s.MaxStep.IsZero():
		return "max_step"
	case !s.StartFrom.IsZero():
		return "start_from"
	case !s.Lookback.IsZero():
		return "lookback"
	case !s.Delay.IsZero():
		return "delay"
	case s.CompleteUntil != "":
		return "complete_until"
	}
	return ""
}
