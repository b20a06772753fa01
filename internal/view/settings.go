package view

import (
	"cmp"
	"math"
	"time"
)

// Settings are those of the REFRESH clause. A zero field was not given; where
// zero is a value that users may give, the field is a pointer.
type Settings struct {
	// Text is the list as SHOW CREATE prints it, under the names that were typed.
	Text string `json:"text,omitempty"`

	Group          string `json:"concurrency_group,omitempty"`
	MaxConcurrency int    `json:"max_concurrency,omitempty"`
	Priority       *int64 `json:"priority,omitempty"`

	MaxRetries      *int64         `json:"max_retries,omitempty"`
	BackoffMin      *time.Duration `json:"backoff_min_timeout,omitempty"`
	BackoffMax      *time.Duration `json:"backoff_max_timeout,omitempty"`
	BackoffExponent float64        `json:"backoff_exponent,omitempty"`
	Timeout         time.Duration  `json:"timeout,omitempty"`

	SkipAfter      time.Duration `json:"skip_update_after_seconds,omitempty"`
	SkipAfterRatio float64       `json:"skip_update_after_ratio,omitempty"`
	CatchUp        bool          `json:"catch_up,omitempty"`

	TargetLag time.Duration `json:"target_lag,omitempty"`
	// Downstream is target_lag = 'downstream'.
	Downstream   bool `json:"downstream,omitempty"`
	DependsOnAny bool `json:"depends_on_any,omitempty"`

	Cron     string `json:"cron,omitempty"`
	Timezone string `json:"timezone,omitempty"`

	Host string `json:"host,omitempty"`

	RunIf          string `json:"run_if,omitempty"`
	Once           bool   `json:"once,omitempty"`
	SuspendOnError bool   `json:"suspend_on_error,omitempty"`

	RefreshMode     RefreshMode `json:"refresh_mode,omitempty"`
	SkipIfUnchanged bool        `json:"skip_if_unchanged,omitempty"`
	PublishIf       string      `json:"publish_if,omitempty"`
	KeepVersions    int         `json:"keep_versions,omitempty"`

	IndexTemplates []IndexTemplate `json:"index_templates,omitempty"`

	UniqueKey []string `json:"unique_key,omitempty"`
	DeleteIf  string   `json:"delete_if,omitempty"`

	RangeColumn   string    `json:"range_column,omitempty"`
	Align         Align     `json:"align,omitzero"`
	StartFrom     time.Time `json:"start_from,omitzero"`
	Lookback      Interval  `json:"lookback,omitzero"`
	Delay         Interval  `json:"delay,omitzero"`
	MaxStep       Interval  `json:"max_step,omitzero"`
	CompleteUntil string    `json:"complete_until,omitempty"`
}

// IndexTemplate gives each column whose name matches a skipping index.
type IndexTemplate struct {
	Pattern string `json:"pattern"`
	Type    string `json:"type"` // with its arguments and its GRANULARITY
}

// HasLag reports whether the view refreshes when its sources change.
func (s *Settings) HasLag() bool { return s.TargetLag > 0 || s.Downstream }

// The built-in's retry defaults.
const (
	defaultRetries     = 2
	defaultFirstWait   = 100 * time.Millisecond
	defaultLongestWait = time.Minute
	defaultExponent    = 2
)

// GroupName is the view's concurrency group, or "" if it is in none.
func (s *Settings) GroupName() string {
	if s.Group == "" && s.MaxConcurrency > 0 {
		return "default"
	}
	return s.Group
}

// RetryLimit is how many attempts may follow the first. Negative is without end.
func (s *Settings) RetryLimit() int64 { return given(s.MaxRetries, defaultRetries) }

// Backoff is the wait before retry k, counted from 0.
func (s *Settings) Backoff(k int64) time.Duration {
	least, most := given(s.BackoffMin, defaultFirstWait), given(s.BackoffMax, defaultLongestWait)
	if least <= 0 {
		return 0
	}
	wait := float64(least) * math.Pow(cmp.Or(s.BackoffExponent, defaultExponent), float64(k))
	if wait < float64(most) {
		return time.Duration(wait)
	}
	return most
}

func given[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}
