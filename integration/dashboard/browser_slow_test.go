//go:build slow

package dashboard

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// chromium can reach no host but this one.
func chromium(t *testing.T) *rod.Browser {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err)
	l := launcher.New().Bin(path).Leakless(false).NoSandbox(true).Set("no-proxy-server").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	address, err := l.Launch()
	require.NoError(t, err)
	t.Cleanup(func() { l.Kill(); l.Cleanup() })
	return rod.New().WithPanic(func(cause any) { t.Helper(); t.Fatal(cause) }).ControlURL(address).MustConnect()
}

func TestSlowInChromium(t *testing.T) {
	s := tb.Start(t, tb.Config{Users: []tb.User{{Name: "operator", Password: "sesame", Grants: []string{"SELECT, SYSTEM VIEWS ON d.*"}}}})
	gate, odd := tb.NewGate(t), "d."+chsql.Identifier(markup)
	s.Exec(mv+"d.slow"+yearly+"EMPTY AS SELECT x FROM "+gate.Table,
		mv+odd+" REFRESH DEPENDS ON d.slow SETTINGS max_retries = 0 AS SELECT throwIf(x > 0, "+chsql.Literal(markup)+") AS x FROM d.src")

	browser, base := chromium(t), "http://"+s.Proxy.AdminAddr+"/"
	p := browser.MustPage().Timeout(2 * tb.Timeout)
	complaints := make(chan string, 100) // a broken policy, or a script's error
	go p.EachEvent(func(e *proto.LogEntryAdded) {
		if e.Entry.Source == proto.LogLogEntrySourceSecurity {
			complaints <- e.Entry.Text
		}
	}, func(e *proto.RuntimeExceptionThrown) { complaints <- e.ExceptionDetails.Text })()
	shows := func(selector, pattern string) { t.Helper(); p.MustElementR(selector, pattern) }
	follow := func(do func()) {
		wait := p.WaitNavigation(proto.PageLifecycleEventNameLoad)
		do()
		wait()
	}
	// The element is found and clicked in one step, since a renewal may replace it.
	open := func(selector string) {
		p.MustElement(selector)
		follow(func() { p.MustEval(`s => document.querySelector(s).dispatchEvent(new MouseEvent("click"))`, selector) })
	}
	press := func(label string) { follow(func() { p.MustElementR("button", label).MustClick() }) }

	// The browser answers the challenge with these, and keeps them for the site.
	p.MustNavigate("http://operator:sesame@" + s.Proxy.AdminAddr + "/").MustWaitLoad()
	p.MustNavigate(base).MustWaitLoad()
	follow(func() { p.MustElement("[name=q]").MustInput("SCHEDULED d.slow").MustType(input.Enter) })
	require.Len(t, p.MustElements("tbody tr"), 1)
	open("td.name a")

	press("Stop")
	shows("#status", "Disabled")
	press("Start")
	shows("#status", "Scheduled")
	press("Refresh")
	gate.AwaitReads(1)
	p.MustElement("#status progress")
	press("Cancel")
	gate.Pass()
	p.MustElement(".chart rect.cancelled")
	press("Refresh")
	gate.AwaitReads(2)

	// From here the page changes without being loaded again.
	open("header a[href=graph]")
	p.MustElement("[name=q]").MustInput("half typed")
	p.MustElement(".node.running")
	gate.Open()
	shows("#verdict", "1 of 2 views is failing")
	require.Equal(t, "half typed", p.MustElement("[name=q]").MustText())

	open(".node.failing")
	shows(".errors pre", "<img src=x onerror")
	require.Equal(t, odd+" failing", p.MustEval(`() => document.querySelector("h1").textContent`).Str())
	require.Empty(t, p.MustElements("main img"))

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><button>Win</button></form>`, html.EscapeString(base+page("d.slow")+"&verb=STOP"))
	}))
	defer other.Close()
	require.Empty(t, complaints)
	p.MustNavigate(other.URL).MustWaitLoad()
	press("Win")
	shows("body", "cross-origin")
	s.Is("Scheduled", tb.State("d.slow", "status"))

	p.MustNavigate(base).MustWaitLoad()
	s.Server.Kill()
	shows("#lost", "cannot reach ClickHouse")
	s.Server.Restart(t)
	p.MustElement("#lost[hidden]")
}
