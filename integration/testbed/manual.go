package testbed

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Examples gives the SQL blocks of a page, each as its statements. With a heading,
// as it stands in the page, it gives those up to the next heading.
func Examples(t testing.TB, page, heading string) (blocks [][]string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(Root(), page))
	require.NoError(t, err)
	text := string(content)
	if heading != "" {
		var found bool
		_, text, found = strings.Cut(text, "\n"+heading)
		require.True(t, found, heading)
		text, _, _ = strings.Cut(text, "\n#")
	}
	for _, match := range regexp.MustCompile("(?s)```sql\n(.*?);?\n```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, strings.Split(match[1], ";\n"))
	}
	require.NotEmpty(t, blocks, "%s has no SQL under %q", page, heading)
	return blocks
}
