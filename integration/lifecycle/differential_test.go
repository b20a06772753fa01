package lifecycle

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// step is a line of a script. The scripts in testdata are paragraphs, each of
// which starts from pair.reset. Both sides must give a step the same outcome,
// unless it ends in "~ difference: the built-in's outcome | ours".
type step struct {
	sql                       string
	difference, builtIn, ours string
}

var stepLine = regexp.MustCompile(`^(.*?)(?: +~ ([a-z-]+): (.*) \| (.*))?$`)

func readScripts(t *testing.T, file string) (scripts [][]step) {
	text, err := os.ReadFile(filepath.Join("testdata", file))
	require.NoError(t, err)
	for paragraph := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		var script []step
		for line := range strings.SplitSeq(paragraph, "\n") {
			if m := stepLine.FindStringSubmatch(line); !strings.HasPrefix(line, "--") {
				script = append(script, step{m[1], m[2], m[3], m[4]})
			}
		}
		scripts = append(scripts, script)
	}
	return scripts
}

func TestScriptsAgainstTheBuiltIn(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"same.txt", "different.txt"} {
		t.Run(file, func(t *testing.T) {
			p := startPair(t)
			for _, script := range readScripts(t, file) {
				p.reset()
				for _, s := range script {
					builtIn, ours := p.run(s.sql)
					if s.difference == "" {
						assert.Equal(t, builtIn, ours, s.sql)
					} else {
						assert.Equal(t, s.builtIn+" | "+s.ours, builtIn+" | "+ours, s.sql)
					}
				}
			}
		})
	}
}

func TestTheManualListsExactlyTheDifferences(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(tb.Root(), "docs", "differences.md"))
	require.NoError(t, err)
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|").FindAllStringSubmatch(string(page), -1) {
		listed = append(listed, row[1])
	}
	shown := map[string]bool{}
	for _, s := range slices.Concat(slices.Concat(readScripts(t, "same.txt"), readScripts(t, "different.txt"))...) {
		if s.difference != "" {
			assert.NotEqual(t, s.builtIn, s.ours, s.sql)
			shown[s.difference] = true
		}
	}
	assert.ElementsMatch(t, listed, slices.Collect(maps.Keys(shown)))
}
