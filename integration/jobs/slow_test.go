//go:build slow

package jobs

import (
	"testing"

	"github.com/stretchr/testify/assert"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func TestSlowPasswordsOnTheOtherVersions(t *testing.T) {
	for _, version := range []tb.Version{"24.8", tb.LTS, "26.11"} {
		t.Run(string(version), func(t *testing.T) {
			masksWhatTheServerKnows(t, tb.Start(t, tb.Config{Version: version}, "--trusted-users=default"))
		})
	}
}

func TestSlowAServerThatCannotBeAskedHasEveryValueHidden(t *testing.T) {
	s := tb.Start(t, tb.Config{DefaultProfileXML: "<constraints><send_logs_level><readonly/></send_logs_level></constraints>"}, "--trusted-users=default")
	s.Exec("CREATE TABLE d.notes (note String) ORDER BY note", schedule("d.j", rarely, "INSERT INTO d.notes SELECT 'sesame'"))
	assert.NotContains(t, s.Text("SHOW CREATE d.j"), "sesame")
	s.Refresh("d.j")
	s.Is("sesame", "SELECT note FROM d.notes")
}
