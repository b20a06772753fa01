package proxy_test

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
)

const withProgress = "send_progress_in_http_headers=1&http_headers_progress_interval_ms=10"

func startWeb(t *testing.T) (f *fixture, proxied, direct web) {
	t.Helper()
	f, server, _ := start(t)
	return f, web{t: t, url: f.url}, web{t: t, url: "http://" + server.HTTPAddr}
}

func TestWebForwardsAsADirectConnectionAnswers(t *testing.T) {
	f, proxied, direct := startWeb(t)
	for name, send := range map[string]func(web) response{
		"post":       func(w web) response { return w.post("", "SELECT number FROM numbers(300000)") },
		"semicolon":  func(w web) response { return w.do("GET", "query=SELECT+';';", nil) },
		"split":      func(w web) response { return w.post("query=SELECT+1+--", "+ 2") },
		"head":       func(w web) response { return w.do("HEAD", "query=SELECT+1", nil) },
		"options":    func(w web) response { return w.do("OPTIONS", "", nil, "Origin", "http://bi.test") },
		"get writes": func(w web) response { return w.get("", "TRUNCATE d.t") },
		"syntax":     func(w web) response { return w.post("", "SELECT (") },
		"password":   func(w web) response { return w.post("user=ann&password=no", "SELECT 1") },
		"bad escape": func(w web) response { return w.post("x=%zz", "SELECT 1") },
		"empty":      func(w web) response { return w.post("", "") },
		"gzip result": func(w web) response {
			return w.post("enable_http_compression=1", "SELECT 1", "Accept-Encoding", "gzip")
		},
		"framed":       func(w web) response { return w.post("compress=1", "SELECT 1") },
		"form":         func(w web) response { return w.form("e_structure=s+String", "query", "SELECT * FROM e", "@e", "a\n") },
		"another path": func(w web) response { w.path = "missing"; return w.get("", seen) }, // old servers reset the connection over an unread body
	} {
		want, got := send(direct), send(proxied)
		require.Equal(t, want.status, got.status, name)
		require.Equal(t, want.body, got.body, name)
		for _, header := range []string{"Connection", "Keep-Alive", "Date", "Content-Length"} { // of one hop
			want.header.Del(header)
			got.header.Del(header)
		}
		require.ElementsMatch(t, slices.Collect(maps.Keys(want.header)), slices.Collect(maps.Keys(got.header)), name)
	}
	require.Zero(t, f.calls.Load())
	require.Contains(t, readUntil(t, startRequest(t, f.url, "", "SELECT 1"), "\r\n\r\n"), "X-ClickHouse-Summary: {")
}

func TestWebFindsAStatementWhereverItIs(t *testing.T) {
	_, w, _ := startWeb(t)
	for name, got := range map[string]response{
		"body":           w.post("", seen),
		"get":            w.get("", seen),
		"get with body":  w.do("GET", "max_threads=1", strings.NewReader(seen)),
		"url of a post":  w.post("query="+escape(seen), ""),
		"split":          w.post("query="+escape("SELECT 'the server' -- a comment"), "/* ours: rewrite */"),
		"semicolon":      w.post("query="+escape(seen)+";", ""),
		"escaped name":   w.post("%71uery="+escape(seen), ""),
		"first of two":   w.post("query="+escape(seen)+"&query=2", ""),
		"chunks":         w.do("POST", "", io.MultiReader(strings.NewReader(seen[:25]), strings.NewReader(seen[25:]))),
		"expects":        w.post("", seen, "Expect", "100-continue"),
		"another path":   web{t: t, url: w.url, path: "query"}.post("max_threads=1", seen),
		"form":           w.form("", "query", seen),
		"form and url":   w.form("query="+escape(seen[:25]), "query", seen[25:30], "query", seen[30:]),
		"behind a table": w.form("e_structure=s+String", "@e", strings.Repeat("a\n", 1<<20), "query", seen),
		"long":           w.post("max_query_size=3000000", strings.Replace(seen, "/*", strings.Repeat(" ", 2<<20)+"/*", 1)),
	} {
		require.Equal(t, "the proxy", got.body, name)
	}
	require.Equal(t, 400, w.do("HEAD", "query="+escape("/* ours: fail 62 */"), nil).status)
}

func TestWebTakesEveryKindOfCredentials(t *testing.T) {
	f, w, direct := startWeb(t)
	const who = "/* ours: run SELECT currentUser(), currentDatabase() */"
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:a&b =c"))
	require.Equal(t, "[[ann d]]", w.post("database=d", who, "Authorization", basic).body)
	require.Equal(t, "[[ann d]]", w.get("database=d&user=ann&password="+escape("a&b =c"), who).body)
	require.Equal(t, "[[ann d]]", w.post("", who, "X-ClickHouse-User", "ann", "X-ClickHouse-Key", "a&b =c", "X-ClickHouse-Database", "d").body)

	calls := f.calls.Load()
	for _, params := range []string{"user=ann", "user=ann&password=no&compress=1", "user=nobody", "database=missing", "no_such_setting=1"} {
		want, got := direct.post(params, "SELECT 1"), w.post(params, "/* ours: ok */")
		require.Equal(t, want.status, got.status, params)
		require.Equal(t, want.body, got.body, params)
		for _, name := range []string{"WWW-Authenticate", "X-ClickHouse-Exception-Code"} {
			require.Equal(t, want.header.Get(name), got.header.Get(name), params)
		}
	}
	require.Equal(t, calls, f.calls.Load(), "the handler saw a stranger")
}

func TestWebGetStaysReadOnly(t *testing.T) {
	_, w, direct := startWeb(t)
	const write = "INSERT INTO d.t SELECT n FROM _ours /* ours: table 1 */"
	for _, params := range []string{"", "readonly=0", "readonly=2"} {
		require.Contains(t, w.get(params, "/* ours: run INSERT INTO d.t SELECT 'a' */").body, "Code: 164")
		require.Contains(t, w.get(params, write).body, "Code: 164")
	}
	require.NotEqual(t, 200, w.do("HEAD", "query="+escape(write), nil).status)
	direct.is("0", "SELECT count() FROM d.t")
	w.is("", write)
	direct.is("1", "SELECT count() FROM d.t")
}

func TestWebCarriesOurTables(t *testing.T) {
	_, w, _ := startWeb(t)
	const sql = "SELECT count(), sum(toUInt64(n)), hex(any(text)) FROM _ours /* ours: table 100000 */"
	for _, params := range []string{"", "user=reader&password=r"} {
		require.Equal(t, "100000\t4999950000\t6109620A5C00FF", w.get(params, sql).body)
		require.Equal(t, "100000,4999950000,\"6109620A5C00FF\"", w.post(params+"&default_format=CSV", sql).body)
	}
	w.is("0", "SELECT count() FROM _ours /* ours: table 0 */")
	require.Equal(t, "0\ta\t7", w.form("e_format=CSV&param_p=7", "e_structure", "s String", "@e", "\"a\"\n",
		"query", "SELECT n, s, {p:UInt8} FROM _ours, e /* ours: table 1 */").body)
	require.Equal(t, "[[x]]", w.form("", "query", "/* ours: params */", "param_a", "x").body)
	require.Equal(t, "[[first]]", w.post("param_a=first&param_a=second", "/* ours: params */").body)
}

func TestWebSessions(t *testing.T) {
	_, w, _ := startWeb(t)
	w.post("session_id=s", "USE d")
	w.post("session_id=s", "SET max_block_size = 7")
	const sql = "/* ours: run SELECT currentDatabase(), getSetting('max_block_size'), getSetting('max_threads') FROM numbers(2) */"
	require.Equal(t, "[[d 7 3] [d 7 3]]", w.post("session_id=s&session_check=1&max_threads=3&limit=1&query_id=mine", sql).body)
	require.Equal(t, "[[our-id] [395]]", w.post("session_id=s", "/* ours: recover */", "X-ClickHouse-Query-Id", "mine").body)
	require.Equal(t, 200, w.post("session_id=s&close_session=1", "/* ours: ok */").status)
	if !testbed.Chosen().Before("25.5") { // which has no close_session
		require.Contains(t, w.post("session_id=s&session_check=1", "SELECT 1").body, "SESSION_NOT_FOUND")
	}
}

func TestWebAnswersInTheServersShape(t *testing.T) {
	_, w, direct := startWeb(t)
	got := w.post("query_id=mine&compress=1", "/* ours: ok */", "X-ClickHouse-Format", "JSON", "Accept-Encoding", "gzip")
	require.Equal(t, response{200, got.header, ""}, got)
	require.Equal(t, "mine", got.header.Get("X-ClickHouse-Query-Id"))
	require.Contains(t, got.header.Get("X-ClickHouse-Summary"), `"written_rows":"0"`)
	require.Equal(t, direct.post("", "SELECT 1").header.Get("X-ClickHouse-Timezone"), got.header.Get("X-ClickHouse-Timezone"))

	for _, code := range []int{8, 16, 27, 36, 46, 47, 48, 57, 60, 62, 80, 81, 115, 159, 164, 192, 306, 390, 394, 456, 457, 497, 516, 517, 730} {
		want := direct.post("allow_custom_error_code_in_throwif=1", fmt.Sprintf("SELECT throwIf(1, 'as ordered', toInt32(%d))", code))
		want.body = regexp.MustCompile(`DB::Exception: .*\. \(`).ReplaceAllString(want.body, "DB::Exception: as ordered. (")
		want.body = strings.Replace(want.body, ". ()", ". (REFRESH_FAILED)", 1) // 24.8 has no name for that code
		got := w.post("", fmt.Sprintf("/* ours: fail %d */", code))
		require.Equal(t, want.body, got.body)
		require.Equal(t, want.status, got.status, code)
		require.Equal(t, fmt.Sprint(code), got.header.Get("X-ClickHouse-Exception-Code"))
	}
	require.Equal(t, direct.post("", "TRUNCATE d.missing").body, w.post("", "/* ours: run TRUNCATE d.missing */").body)

	framed := w.post("compress=1", "/* ours: fail 62 */").body
	text, err := protocol.ReadFramed(strings.NewReader(framed+"\n"), 1000)
	require.NoError(t, err)
	require.Contains(t, string(text), "Code: 62. DB::Exception: as ordered.")
}

func TestWebPassesAnExceptionInsideAResult(t *testing.T) {
	_, w, direct := startWeb(t)
	var ends []error
	for _, url := range []string{direct.url, w.url} {
		conn := startRequest(t, url, "output_format_parallel_formatting=0", "SELECT number + throwIf(number = 1000000) FROM system.numbers")
		got, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err, url)
		body, err := io.ReadAll(got.Body)
		ends = append(ends, err)
		require.Contains(t, string(body[len(body)-1000:]), "Code: 395")
		_ = got.Body.Close()
	}
	require.Equal(t, ends[0], ends[1], "from 25.5 on, the body is cut off")
}

func TestWebProgressHeadersComeWhileTheQueryRuns(t *testing.T) {
	f, w, direct := startWeb(t)
	finish := func(conn io.Reader, start string) *http.Response {
		got, err := http.ReadResponse(bufio.NewReader(io.MultiReader(strings.NewReader(start), conn)), nil)
		require.NoError(t, err)
		_, err = io.Copy(io.Discard, got.Body)
		if got.Header.Get("X-ClickHouse-Exception-Code") == "" || !errors.Is(err, io.ErrUnexpectedEOF) { // 25.5 cuts off an error's body
			require.NoError(t, err)
		}
		return got
	}
	conn := startRequest(t, f.url, withProgress+"&query_id=long", "SELECT sum(sleepEachRow(0.02)) FROM system.numbers SETTINGS max_block_size = 1")
	start := readUntil(t, conn, `"read_rows":"5"`)
	direct.post("", "KILL QUERY WHERE query_id = 'long'")
	got := finish(conn, start)
	defer got.Body.Close()
	require.Equal(t, "394", got.Header.Get("X-ClickHouse-Exception-Code"))
	progress := got.Header.Values("X-ClickHouse-Progress")
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(progress))), len(progress), "a header came twice")

	require.Equal(t, "0", w.post(withProgress, "SELECT sum(sleepEachRow(0.02)) FROM numbers(5) SETTINGS max_block_size = 1").body)

	conn = startRequest(t, f.url, withProgress, "SELECT 1 /* ours: wait forward */")
	start = readUntil(t, conn, "X-ClickHouse-Progress")
	close(f.release)
	ours := finish(conn, start)
	defer ours.Body.Close()
	require.NotEmpty(t, ours.Header.Get("X-ClickHouse-Format"))
	require.Equal(t, direct.post("", "SELECT 1").header.Get("X-ClickHouse-Format"), ours.Header.Get("X-ClickHouse-Format"))
	_, err := fmt.Fprint(conn, "GET /ping HTTP/1.1\r\nHost: test\r\n\r\n")
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(readUntil(t, conn, "Ok."), "HTTP/1.1 200 OK\r\n"), "the next response is whole")
}

func TestWebClientThatLeavesEndsItsQuery(t *testing.T) {
	f, _, direct := start(t)
	conn := startRequest(t, f.url, "cancel_http_readonly_queries_on_client_close=1&readonly=2", endless)
	direct.Await("1", areEndless)
	require.NoError(t, conn.Close())
	direct.Await("0", areEndless)
}
