package proxy

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// exceptionText takes the code and the message from an error's body, without what
// the server adds to them over HTTP only.
var exceptionText = regexp.MustCompile(`(?s)^Code: (\d+)[.,] (?:e\.displayText\(\) = )?(?:DB::\w+: )?(.*?)` +
	`(?:\. \([A-Z_0-9]+\))?(?: \(version [^\n]*\))?(?:, e\.what\(\) = [\w:]+)?\n*$`)

// webSession runs the handler's queries as requests like the client's own.
type webSession struct {
	server  *webServer
	request *webRequest
	mu      sync.Mutex // a session of ClickHouse takes one query at a time
}

// logIn has the server check the client's credentials, so that, as over the
// native protocol, the handler never sees a stranger. If it fails, it answers.
func (s *webSession) logIn(ctx context.Context, answer *webAnswer) bool {
	response, err := s.send(ctx, s.request.Method, "SELECT version()")
	if err != nil {
		answer.fail(err)
		return false
	}
	answer.header = response.header
	if id := cmp.Or(s.request.params.get("query_id"), s.request.Header.Get("X-ClickHouse-Query-Id")); id != "" {
		answer.header.Set("X-ClickHouse-Query-Id", id)
	}
	if response.status != http.StatusOK {
		answer.send(response.status, response.body)
		return false
	}
	if rows, _ := protocol.ParseNative(response.body); len(rows) == 1 {
		answer.version = rows[0][0]
	}
	answer.framed = s.request.params.isOn("compress")
	return true
}

func (s *webSession) Run(ctx context.Context, queryID, sql string) ([][]string, error) {
	return s.run(ctx, s.request.Method, sql, param{"query_id", queryID})
}

func (s *webSession) run(ctx context.Context, method, sql string, more ...param) ([][]string, error) {
	response, err := s.send(ctx, method, sql, more...)
	if err != nil {
		return nil, err
	}
	return ReadAnswer(response.status, response.header, response.body)
}

// ReadAnswer gives the rows or the exception in the server's answer to a query over HTTP, in the format Native.
func ReadAnswer(status int, header http.Header, body []byte) ([][]string, error) {
	if status == http.StatusOK && header.Get(codeHeader) == "" {
		return protocol.ParseNative(body)
	}
	match := exceptionText.FindSubmatch(body)
	if match == nil {
		return nil, chsql.Errorf(chsql.UnknownException, "ClickHouse answered with status %d: %.1000s", status, body)
	}
	code, _ := strconv.ParseInt(string(match[1]), 10, 32)
	return nil, &chsql.Error{Code: chsql.Code(code), Message: string(match[2])}
}

type webResult struct {
	status int
	header http.Header
	body   []byte
}

// send makes a request with the client's identity and settings, but with none of
// its wishes for the result.
func (s *webSession) send(ctx context.Context, method, sql string, more ...param) (webResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if method != http.MethodPost {
		method = http.MethodGet // just as read-only as HEAD
	}
	ps := append(s.request.params.without(s.isForStatement), param{"default_format", "Native"}, param{"wait_end_of_query", "1"})
	r := s.request.like(ctx, method, append(ps, more...), []byte(sql))
	for _, name := range []string{"Accept-Encoding", "Connection", "X-ClickHouse-Format", "X-ClickHouse-Query-Id"} {
		r.Header.Del(name)
	}
	s.server.address(&httputil.ProxyRequest{In: s.request.Request, Out: r})
	response, err := s.server.RoundTrip(r)
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case err == nil:
		return webResult{response.StatusCode, response.Header, body}, nil
	case ctx.Err() != nil:
		return webResult{}, ctx.Err()
	case chsql.IsException(err):
		return webResult{}, err
	}
	return webResult{}, s.server.proxy.unreachable(err)
}

// isForStatement names the parameters that belong to the client's one statement.
func (s *webSession) isForStatement(name string) bool {
	switch name {
	case "query", "query_id", "compress", "decompress", "default_format", "client_protocol_version", "close_session",
		"stacktrace", "buffer_size", "wait_end_of_query", "http_wait_end_of_query", "send_progress_in_http_headers",
		"http_write_exception_in_output_format", "format", "output_format", "compression":
		return true
	}
	describesTable := strings.HasSuffix(name, "_format") || strings.HasSuffix(name, "_types") ||
		strings.HasSuffix(name, "_structure") || strings.HasSuffix(name, "_decompress")
	return shapesResult(name) || strings.HasPrefix(name, "param_") || s.request.form != nil && describesTable
}

// keepAlive renews the client's session until stop. It would not expire under a
// statement that the server ran.
func (s *webSession) keepAlive(ctx context.Context) (stop func()) {
	if s.request.params.get("session_id") == "" {
		return func() {}
	}
	seconds, _ := strconv.ParseUint(cmp.Or(s.request.params.get("session_timeout"), "60"), 10, 32)
	return every(max(progressInterval, time.Duration(seconds)*time.Second/2), func() {
		_, _ = s.Run(ctx, "", "SELECT 1") // the handler meets the same failure, if it matters
	})
}

// end closes the client's session, if the statement that we answer asked for that.
func (s *webSession) end(ctx context.Context) {
	if s.request.params.isOn("close_session") {
		_, _ = s.run(ctx, s.request.Method, "SELECT 1", param{"close_session", "1"}) // or else it times out
	}
}

// rewrite makes the request that goes to the server in place of the client's.
// Only a POST can carry tables, so for a GET it asks to be read-only.
func (s *webSession) rewrite(ctx context.Context, reply session.Reply) (*http.Request, error) {
	ps := s.request.params.without(named("query", "decompress"))
	if s.request.Method != http.MethodPost {
		// A user who is read-only already may not change the setting.
		rows, err := s.run(ctx, http.MethodPost, "SELECT count() FROM system.settings WHERE name = 'readonly' AND value != '0'")
		if err != nil {
			return nil, err
		}
		if len(rows) != 1 || rows[0][0] != "1" {
			ps = append(ps.without(named("readonly")), param{"readonly", "2"})
		}
	}
	r := s.request.like(ctx, http.MethodPost, ps, nil)
	if err := setForm(r, s.request, reply); err != nil {
		return nil, err
	}
	return r, nil
}

// like copies the request's headers to one with another content.
func (r *webRequest) like(ctx context.Context, method string, ps params, body []byte) *http.Request {
	other := r.Clone(ctx)
	other.Method, other.RequestURI, other.URL.RawQuery, other.Close = method, "", ps.encode(), false
	setBody(other, body)
	other.Header.Del("Content-Encoding")
	other.Header.Del("Content-Type")
	return other
}
