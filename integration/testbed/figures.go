package testbed

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Figures is a table that a benchmark prints. With CHREFRESH_BENCH_PAGE set to a file, as by "make bench", it
// also takes the place of what stands there between <!-- name --> and <!-- end -->.
type Figures struct{ lines []string }

// NewFigures takes the headings, of which all but the first stand over numbers.
func NewFigures(b *testing.B, name string, headings ...string) *Figures {
	f := &Figures{[]string{"| " + strings.Join(headings, " | ") + " |", "|---|" + strings.Repeat("--:|", len(headings)-1)}}
	b.Cleanup(func() {
		if len(f.lines) == 2 || b.Failed() {
			return
		}
		text := strings.Join(f.lines, "\n")
		fmt.Printf("\n%s:\n%s\n", name, text)
		if page := os.Getenv("CHREFRESH_BENCH_PAGE"); page != "" {
			content, err := os.ReadFile(page)
			require.NoError(b, err)
			place := regexp.MustCompile(`(?s)<!-- ` + regexp.QuoteMeta(name) + ` -->.*?<!-- end -->`)
			require.True(b, place.Match(content), "%s has no place for %q", page, name)
			require.NoError(b, os.WriteFile(page, place.ReplaceAllLiteral(content, []byte("<!-- "+name+" -->\n\n"+text+"\n\n<!-- end -->")), 0o600))
		}
	})
	return f
}

// Row adds one, in which " | " parts the cells.
func (f *Figures) Row(format string, args ...any) {
	f.lines = append(f.lines, "| "+fmt.Sprintf(format, args...)+" |")
}
