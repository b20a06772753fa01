package parser

import (
	"strings"

	"github.com/chrefresh/chrefresh/internal/view"
)

// Shape is the table's column list and storage clause.
func (t Table) Shape() string {
	return strings.TrimSpace("(" + view.List(t.Elements, func(e Element) string { return e.Text }) + ") " + t.Storage)
}
