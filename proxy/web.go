package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/proxy/session"
)

// webIdleTime is how long an HTTP client may be silent between requests, or in
// a body that the server has yet to see.
const webIdleTime = 5 * time.Minute

// ServeWeb serves HTTP on l, which it closes. When ctx ends it stops accepting,
// gives running requests DrainTimeout to end, and returns nil.
func (p *Proxy) ServeWeb(ctx context.Context, l net.Listener) error {
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	// The standard library's messages can quote a request, password and all.
	silent := log.New(io.Discard, "", 0)
	s := newWebServer(p, silent)
	defer s.transport.CloseIdleConnections()
	var open sync.WaitGroup
	server := &http.Server{
		Handler: s, ErrorLog: silent, ReadHeaderTimeout: p.options.HandshakeTimeout, IdleTimeout: webIdleTime,
		MaxHeaderBytes: 2 << 20, // ClickHouse takes a URL of 1 MiB
		BaseContext:    func(net.Listener) context.Context { return requests },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			open.Add(1)
			return context.WithValue(ctx, webClientKey{}, c)
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				open.Done()
			}
		},
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(webListener{l, p}) }()
	select {
	case err := <-ended:
		ended <- err
	case <-ctx.Done():
	}
	grace, stop := context.WithTimeout(requests, p.options.DrainTimeout)
	defer stop()
	_ = server.Shutdown(grace)
	_ = server.Close()
	cancel()
	err := <-ended
	open.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// webServer answers the requests of one listener.
type webServer struct {
	proxy     *Proxy
	transport *http.Transport
	forwarder *httputil.ReverseProxy
}

func (s *webServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer func() {
		if cause := recover(); cause != nil {
			if cause != http.ErrAbortHandler { //nolint:errorlint // compared as net/http does
				s.proxy.logPanic(cause)
			}
			panic(http.ErrAbortHandler)
		}
	}()
	answer := &webAnswer{ResponseWriter: w, client: webClientOf(r)}
	if !answer.client.admitted {
		w.Header().Set("Connection", "close")
		answer.fail(s.proxy.tooMany())
		return
	}
	r = s.withDestination(r)
	// An answer may come while the body still does.
	_ = http.NewResponseController(w).EnableFullDuplex()
	if !takesStatement(r) {
		s.forward(answer, r)
		return
	}
	request := newWebRequest(w, r, &s.proxy.options)
	switch ours, err := request.look(); {
	case err != nil:
		answer.fail(err)
	case ours:
		s.intercept(answer, request)
	default:
		s.forward(answer, request.original())
	}
	request.body.discard()
}

// intercept gives a statement to the handler and obeys its reply.
func (s *webServer) intercept(answer *webAnswer, request *webRequest) {
	ctx := request.Context()
	user := &webSession{server: s, request: request}
	if !user.logIn(ctx, answer) {
		return
	}
	statement, err := request.statement()
	statement.Upstream = serverOf(ctx)
	var reply session.Reply
	if err == nil {
		stopProgress, stopRenewing := answer.keepAlive(request.params), user.keepAlive(ctx)
		reply, err = s.proxy.handle(ctx, user, statement)
		stopProgress()
		stopRenewing()
	}
	var rewritten *http.Request
	if err == nil && !reply.Forward && reply.Query != "" {
		rewritten, err = user.rewrite(ctx, reply)
	}
	if rewritten != nil {
		defer rewritten.Body.Close()
	}
	switch {
	case err != nil:
		answer.format = user.errorFormat(ctx, statement.Text)
		user.end(ctx)
		answer.fail(err)
	case reply.Forward:
		s.forward(answer, request.original())
	case rewritten != nil:
		s.forward(answer, rewritten)
	default:
		user.end(ctx)
		answer.send(http.StatusOK, nil)
	}
}
