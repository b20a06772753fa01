package view

import "time"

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

	Cron     string `json:"cron,omitempty"`
	Timezone string `json:"timezone,omitempty"`

	SkipIfUnchanged bool   `json:"skip_if_unchanged,omitempty"`
	PublishIf       string `json:"publish_if,omitempty"`
	KeepVersions    int    `json:"keep_versions,omitempty"`

	RangeColumn   string    `json:"range_column,omitempty"`
	Align         Interval  `json:"align,omitzero"`
	StartFrom     time.Time `json:"start_from,omitzero"`
	Lookback      Interval  `json:"lookback,omitzero"`
	Delay         Interval  `json:"delay,omitzero"`
	MaxStep       Interval  `json:"max_step,omitzero"`
	CompleteUntil string    `json:"complete_until,omitempty"`
}
