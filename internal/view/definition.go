package view

// Definition is what a view's statements declared. It is never changed in
// place: a new revision is a new value.
type Definition struct {
	ID       ID     `json:"id"`
	Revision uint64 `json:"revision"`
	Name     Name   `json:"name"`
	To       Name   `json:"to,omitzero"`
	Refresh  Clause `json:"refresh"`
	Body     *Body  `json:"body"`
}

// Target is the table that holds the view's rows.
func (d *Definition) Target() Name {
	if d.To.IsZero() {
		return d.Name
	}
	return d.To
}

// Clause is the REFRESH clause.
type Clause struct {
	Schedule  Schedule `json:"schedule,omitzero"`
	DependsOn []Name   `json:"depends_on,omitempty"`
	Settings  Settings `json:"settings,omitzero"`
	Append    bool     `json:"append,omitempty"`
}

// Body is the part of a definition that says what to compute, and as whom.
type Body struct {
	// Incremental says that the query calls refresh_from() or refresh_to().
	Incremental bool `json:"incremental,omitempty"`
	// RangeOfDays says that range_column is a Date, so align defaults to a day.
	RangeOfDays bool `json:"range_of_days,omitempty"`
}
