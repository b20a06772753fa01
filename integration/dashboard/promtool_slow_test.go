//go:build slow

package dashboard

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
}

func TestSlowAlertRules(t *testing.T) {
	promtool(t, "", "test", "rules", "../../deploy/alerts_test.yml")
}

func TestSlowMetricsFollowTheConventions(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.v"+yearly+"APPEND AS SELECT refresh_to() AS t", "SYSTEM WAIT VIEW d.v")
	promtool(t, visit(t, s.Proxy, "", "").get("metrics"), "check", "metrics")
}

// Each query is given to promtool as a recording rule.
func TestSlowGrafanaQueriesAreValid(t *testing.T) {
	content, err := os.ReadFile("../../deploy/grafana.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(content, &dashboard))
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "panel", "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "5m")})
		}
	}
	require.NotEmpty(t, rules)
	content, err = json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "grafana", "rules": rules}}})
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(file, content, 0o600))
	promtool(t, "", "check", "rules", "--lint=none", file)
}
