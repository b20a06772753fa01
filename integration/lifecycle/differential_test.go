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
// unless it ends in "~ difference: the built-in's outcome | ours". A step or, on
// a line of its own, a script may begin with the versions that it is for: [25.8], [26.7+].
type step struct {
	versions, sql             string
	difference, builtIn, ours string
}

var stepLine = regexp.MustCompile(`^(?:\[([\d.+]+)\] ?)?(.*?)(?: +~ ([a-z-]+): (.*) \| (.*))?$`)

func (s step) isFor(v tb.Version) bool {
	if oldest, orLater := strings.CutSuffix(s.versions, "+"); orLater {
		return !v.Before(tb.Version(oldest))
	}
	return s.versions == "" || s.versions == string(v)
}

func readScripts(t *testing.T, file string) (scripts [][]step) {
	text, err := os.ReadFile(filepath.Join("testdata", file))
	require.NoError(t, err)
	for paragraph := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		var script []step
		for line := range strings.SplitSeq(paragraph, "\n") {
			if m := stepLine.FindStringSubmatch(line); !strings.HasPrefix(line, "--") {
				script = append(script, step{m[1], m[2], m[3], m[4], m[5]})
			}
		}
		scripts = append(scripts, script)
	}
	return scripts
}

func scriptFiles() []string { return []string{"same.txt", "forms.txt", "different.txt"} }

func TestScriptsAgainstTheBuiltIn(t *testing.T) { runScripts(t, tb.AtLeast(tb.LTS)) }

func runScripts(t *testing.T, v tb.Version) {
	t.Parallel()
	for _, file := range scriptFiles() {
		t.Run(file, func(t *testing.T) {
			p := startPair(t, v)
			for _, script := range readScripts(t, file) {
				if script[0].sql == "" && !script[0].isFor(v) {
					continue
				}
				p.reset()
				for _, s := range script {
					if s.sql == "" || !s.isFor(v) {
						continue
					}
					builtIn, ours := p.run(s.sql)
					if s.difference != "" {
						builtIn, ours = s.builtIn+" | "+s.ours, builtIn+" | "+ours
					}
					if builtIn != ours {
						t.Errorf("%s\nwant %s\n got %s", s.sql, builtIn, ours)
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
	for _, file := range scriptFiles() {
		for _, s := range slices.Concat(readScripts(t, file)...) {
			if s.difference != "" {
				assert.NotEqual(t, s.builtIn, s.ours, s.sql)
				shown[s.difference] = true
			}
		}
	}
	assert.ElementsMatch(t, listed, slices.Collect(maps.Keys(shown)))
}
