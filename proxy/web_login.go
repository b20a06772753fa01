package proxy

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/chrefresh/chrefresh/proxy/session"
)

const (
	userHeader = "X-ClickHouse-User"
	keyHeader  = "X-ClickHouse-Key"
	// maxRefusalSize is more than the server's refusal of any name takes.
	maxRefusalSize = 4 << 20
)

// sendTo lets one server answer a request, if the gate admits it there. It judges the request
// as it leaves, since what a client sent loses headers on the way.
func (s *webServer) sendTo(server int, r *http.Request) (*http.Response, error) {
	gate, from := s.proxy.options.Gate, addressOf(webClientOf(r))
	if gate == nil || from.IsLoopback() {
		return s.transport.RoundTrip(r)
	}
	if r.Header.Get("Upgrade") != "" { // a WebSocket logs in where we cannot see it
		r = r.Clone(r.Context())
		r.Header.Del("Upgrade")
	}
	logins, readable := loginsOf(r)
	for _, login := range logins {
		login.From, login.Upstream = from, server
		if admitted, err := gate.Admits(r.Context(), login); !admitted || !readable {
			return s.sendAsStranger(r, login, err)
		}
	}
	return s.transport.RoundTrip(r)
}

// loginsOf gives every account that a request could get. Versions differ in which of
// several ways to name one they take, so each has to be admitted.
func loginsOf(r *http.Request) (logins []session.Login, readable bool) {
	add := func(user string) { logins = append(logins, session.Login{User: user}) }
	if user := r.Header.Get(userHeader); user != "" || r.Header.Get(keyHeader) != "" {
		add(user)
	}
	ps := parseParams(r.URL.RawQuery)
	if ps.has("user") || ps.has("password") {
		add(ps.get("user"))
	}
	readable = len(r.Header.Values(userHeader)) < 2 && len(r.Header.Values("Authorization")) < 2
	switch words := strings.Fields(r.Header.Get("Authorization")); {
	case len(words) == 0 || r.Header.Get("Authorization") == "never": // which the server's own pages send
	case strings.EqualFold(words[0], "Basic"):
		pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(words[1:], ""), "="))
		user, _, _ := bytes.Cut(pair, []byte(":"))
		add(string(user))
		readable = readable && err == nil
	default:
		logins = append(logins, session.Login{ByToken: true})
	}
	if len(logins) == 0 {
		add("")
	}
	return logins, readable
}

// sendAsStranger takes a request's credentials away. Only the server knows which paths need
// none, such as /ping, and those go on working. A cause replaces the server's refusal.
func (s *webServer) sendAsStranger(r *http.Request, login session.Login, cause error) (*http.Response, error) {
	name, suffix := login.Stranger()
	r = r.Clone(r.Context())
	for _, header := range []string{"Authorization", keyHeader, "X-ClickHouse-SSL-Certificate-Auth", "Accept-Encoding"} {
		r.Header.Del(header)
	}
	if ps := parseParams(r.URL.RawQuery); ps.has("user") || ps.has("password") {
		r.Header.Del(userHeader)
		r.URL.RawQuery = append(ps.without(named("user", "password")), param{"user", name}).encode()
	} else {
		r.Header.Set(userHeader, strings.Map(printable, name))
	}
	response, err := s.transport.RoundTrip(r)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	defer response.Body.Close()
	if cause != nil && response.StatusCode != http.StatusNotFound {
		return nil, cause
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRefusalSize))
	if err != nil && len(body) == 0 { // some versions break off after an exception's text
		return nil, err
	}
	body = bytes.ReplaceAll(body, []byte(suffix), nil)
	refusal := *response
	refusal.Body = io.NopCloser(bytes.NewReader(body))
	if refusal.ContentLength >= 0 && r.Method != http.MethodHead {
		refusal.ContentLength = int64(len(body))
		refusal.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	return &refusal, nil
}

// printable keeps out of a header what it cannot hold.
func printable(r rune) rune {
	if r < ' ' || r == 0x7f {
		return '?'
	}
	return r
}
