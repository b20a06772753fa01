//go:build slow

package dashboard

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"syscall"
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

// tab is a page of the dashboard, on which a user has logged in.
type tab struct {
	*rod.Page
	base       string
	complaints chan string // a broken policy, or a script's error
}

func openTab(t *testing.T, s *tb.Stack, login string) tab {
	p := tab{chromium(t).MustPage().Timeout(3 * tb.Timeout), "http://" + s.Proxy.AdminAddr + "/", make(chan string, 100)}
	go p.EachEvent(func(e *proto.LogEntryAdded) {
		if e.Entry.Source == proto.LogLogEntrySourceSecurity {
			p.complaints <- e.Entry.Text
		}
	}, func(e *proto.RuntimeExceptionThrown) { p.complaints <- e.ExceptionDetails.Text })()
	// The browser answers the challenge with these, and keeps them for the site.
	p.MustNavigate("http://" + login + "@" + s.Proxy.AdminAddr + "/").MustWaitLoad()
	p.goTo("")
	return p
}

func (p tab) goTo(path string)               { p.MustNavigate(p.base + path).MustWaitLoad() }
func (p tab) shows(selector, pattern string) { p.MustElementR(selector, pattern) }
func (p tab) press(label string)             { p.follow(func() { p.MustElementR("button", label).MustClick() }) }

func (p tab) follow(do func()) {
	wait := p.WaitNavigation(proto.PageLifecycleEventNameLoad)
	do()
	wait()
}

// open finds and clicks a link in one step, since a renewal may replace it.
func (p tab) open(selector string) {
	p.MustElement(selector)
	p.follow(func() { p.MustEval(`s => document.querySelector(s).dispatchEvent(new MouseEvent("click"))`, selector) })
}

func TestSlowInChromium(t *testing.T) {
	s := tb.Start(t, tb.Config{Users: []tb.User{{Name: "operator", Password: "sesame", Grants: []string{"SELECT, SYSTEM VIEWS ON d.*"}}}})
	gate, odd := tb.NewGate(t), "d."+chsql.Identifier(markup)
	s.Exec(mv+"d.slow"+yearly+"EMPTY AS SELECT x FROM "+gate.Table,
		mv+odd+" REFRESH DEPENDS ON d.slow SETTINGS max_retries = 0 AS SELECT throwIf(x > 0, "+chsql.Literal(markup)+") AS x FROM d.src")

	p := openTab(t, s, "operator:sesame")
	p.follow(func() { p.MustElement("[name=q]").MustInput("SCHEDULED d.slow").MustType(input.Enter) })
	require.Len(t, p.MustElements("tbody tr"), 1)
	p.open("td.name a")

	p.press("Stop")
	p.shows("#status", "Disabled")
	p.press("Start")
	p.shows("#status", "Scheduled")
	p.press("Refresh")
	gate.AwaitReads(1)
	p.MustElement("#status progress")
	p.press("Cancel")
	gate.Pass()
	p.MustElement(".chart rect.cancelled")
	p.shows("button:disabled", "Rebuild")
	p.press("Refresh")
	gate.AwaitReads(2)

	// From here the page changes without being loaded again.
	p.open("header a[href=graph]")
	p.MustElement("[name=q]").MustInput("half typed")
	p.MustElement(".node.running")
	gate.Open()
	p.shows("#verdict", "1 of 2 views is failing")
	require.Equal(t, "half typed", p.MustElement("[name=q]").MustText())

	p.open(".node.failing")
	p.shows(".errors pre", "<img src=x onerror")
	require.Equal(t, odd+" failing", p.MustEval(`() => document.querySelector("h1").textContent`).Str())
	require.Empty(t, p.MustElements("main img"))

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><button>Win</button></form>`, html.EscapeString(p.base+page("d.slow")+"&verb=STOP"))
	}))
	defer other.Close()
	require.Empty(t, p.complaints)
	p.MustNavigate(other.URL).MustWaitLoad()
	p.press("Win")
	p.shows("body", "cross-origin")
	s.Is("Scheduled", tb.State("d.slow", "status"))
}

func TestSlowOldStateNeverPassesForFresh(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	s.Exec(mv+"d.v"+yearly+"SETTINGS max_retries = 0 AS SELECT throwIf(x = 9) AS x FROM d.src", "SYSTEM WAIT VIEW d.v")
	p := openTab(t, s, "default:")
	warns := func(cause string) {
		p.shows("#lost:not([hidden])", "not up to date.*"+cause)
		require.Equal(t, "State unknown", p.MustElement("#verdict").MustText())
	}
	recovers := func() { p.MustElement("#lost[hidden]"); p.shows("#verdict", "Everything is fresh") }

	p.MustEval(`() => { document.querySelector("td.name a").focus({focusVisible: true}); getSelection().selectAllChildren(document.querySelector("main")) }`)
	s.Server.Kill()
	warns("cannot reach ClickHouse")
	s.Server.Restart(t)
	recovers()

	s.Proxy.Signal(t, syscall.SIGSTOP)
	warns("not answering")
	require.True(t, p.MustEval(`() => { document.querySelector("main").style.height = "5000px"; scrollTo(0, 4000); return lost.getBoundingClientRect().top === 0 }`).Bool(), "it stays in sight")
	s.Proxy.Signal(t, syscall.SIGCONT)
	recovers()

	// Each renewal begins with a timer, which can be run at once.
	p.MustEval(`() => { const real = fetch; window.sent = 0; window.fetch = (...all) => (sent++, real(...all));
		const later = setTimeout; window.setTimeout = (f, ms) => later(f, f === renew ? 50 : ms) }`)
	rests := func(toggle string) {
		require.Zero(t, p.MustEval(`() => { `+toggle+`; sent = 0; return new Promise(done => setTimeout(() => done(sent), 500)) }`).Int())
	}
	rests(`pause.click()`)
	warns("paused")
	p.MustEval(`() => pause.click()`)
	recovers()
	const hide = `Object.defineProperty(document, "hidden", {value: %t, configurable: true}); document.dispatchEvent(new Event("visibilitychange"))`
	rests(fmt.Sprintf(hide, true))
	p.MustEval("() => {" + fmt.Sprintf(hide, false) + "}")
	recovers()

	p.MustEval(`() => getSelection().selectAllChildren(document.querySelector("td.name"))`)
	s.Exec("INSERT INTO d.src VALUES (9)")
	s.RefreshFails("d.v")
	p.shows("#verdict", "1 of 1 view is failing")
	p.MustElement("#content.held")
	require.Empty(t, p.complaints)
}

func TestSlowConfirmationsOnAPhone(t *testing.T) {
	s := tb.Start(t, tb.Config{})
	const long = "d.orders_of_each_day_in_every_region_and_for_every_product_that_we_sell"
	s.Exec(mv+"d.parent"+yearly+"AS SELECT toDateTime('2026-01-15 12:00:00') AS ts, x FROM d.src", "SYSTEM WAIT VIEW d.parent",
		mv+long+yearly+"SETTINGS range_column = 'day', keep_versions = 2, concurrency_group = 'etl' ORDER BY day AS SELECT toDate(ts) AS day, sum(x) AS x FROM d.parent "+
			"WHERE ts >= refresh_from() AND ts < refresh_to() GROUP BY day", "SYSTEM WAIT VIEW "+long, "INSERT INTO d.src VALUES (10)")
	p := openTab(t, s, "default:")
	p.MustSetViewport(360, 740, 1, false)
	fits := func() { require.True(t, p.MustEval(`() => document.documentElement.scrollWidth <= innerWidth`).Bool()) }
	p.open(`#facets a[href$="group=etl"]`)
	require.Len(t, p.MustElements("tbody tr"), 1)
	fits()
	p.open(`header a[href="graph?group=etl"]`)
	p.MustElement(".edge.inferred")
	fits()

	confirm := func(verb string, times ...string) {
		p.goTo(page(long))
		p.MustElement("#" + verb + " summary").MustClick()
		fits()
		for i, text := range times {
			p.MustElements("#" + verb + " input")[i].MustInput(text)
		}
		p.follow(func() { p.MustElement("#" + verb + " button").MustClick() })
	}
	const sum = "SELECT sum(x) FROM " + long
	confirm("UPSTREAM")
	s.Await("16", "SELECT sum(x) FROM d.parent")
	confirm("BACKFILL", "2026-02-01", "2026-01-01")
	p.shows("#refused", "The range is empty")
	p.MustElement("#definition")
	confirm("BACKFILL", "2026-01-15", "2026-01-16")
	s.Await("16", sum)
	s.Exec("SYSTEM WAIT VIEW " + long)
	confirm("ROLLBACK")
	s.Is("6", sum)
	confirm("REBUILD")
	s.Await("16", sum)
	p.shows("#changes", "REBUILD by default")
	require.Empty(t, p.complaints)
}
