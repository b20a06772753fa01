package refresh

import (
	"fmt"
	"html"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// draw writes a bar for each result, beside a line at the built-in's time.
func draw(b *testing.B, path string, results []result) {
	const left, width, row, top = 290, 320, 32, 44
	longest := 1.0
	for _, r := range results {
		longest = max(longest, r.ratio)
	}
	x := func(ratio float64) float64 { return left + width*ratio/longest }
	bottom := top + row*len(results)

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="680" height="%d" font-family="sans-serif" font-size="14">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="24" font-weight="bold">chrefresh's time ÷ the built-in's (shorter is better)</text>
`, bottom+28)
	for i, r := range results {
		y := top + row*i
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="20" fill="#3973b8"/><text x="%.1f" y="%[2]d">%.2[8]f</text>
`, left-10, y+15, html.EscapeString(r.name), left, y, x(r.ratio)-left, max(x(r.ratio), x(1))+6, r.ratio)
	}
	fmt.Fprintf(&svg, `<path d="M%.1f %d V%d" stroke="#444" stroke-dasharray="4 3"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle" fill="#444">built-in</text>
</svg>
`, x(1), top-6, bottom, bottom+16)
	require.NoError(b, os.WriteFile(path, []byte(svg.String()), 0o600))
}
