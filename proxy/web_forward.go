package proxy

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"time"

	"github.com/chrefresh/chrefresh/internal/view"
)

// upstreamIdleTime is below 3 s, after which older servers close a connection
// that we might be about to use.
const upstreamIdleTime = 2 * time.Second

func newWebServer(p *Proxy, errorLog *log.Logger) *webServer {
	s := &webServer{proxy: p}
	s.transport = &http.Transport{
		DialContext: s.dial, DialTLSContext: s.dial, DisableCompression: true,
		MaxIdleConnsPerHost: p.options.MaxConnections, IdleConnTimeout: upstreamIdleTime,
		MaxResponseHeaderBytes: 256 << 20, // days of progress headers
	}
	s.forwarder = &httputil.ReverseProxy{
		Transport: s.transport, BufferPool: bufferPool{}, ErrorLog: errorLog, ErrorHandler: s.forwardFailed,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery // which ReverseProxy re-encodes if it has a semicolon
			s.address(r)
		},
	}
	return s
}

// address points a request at the server, and names the client that sent it.
func (s *webServer) address(r *httputil.ProxyRequest) {
	r.SetURL(s.proxy.options.HTTPUpstream)
	host, _, _ := net.SplitHostPort(r.In.RemoteAddr)
	r.Out.Header.Set("X-Forwarded-For", host)
	r.Out.Header.Del("Expect")
}

func (s *webServer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	o := &s.proxy.options
	ctx, cancel := context.WithTimeout(ctx, o.HandshakeTimeout)
	defer cancel()
	wire, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	server, err := secure(ctx, wire, addr, o.webTLS())
	if err != nil {
		_ = wire.Close()
		return nil, err
	}
	return &webUpstream{Conn: server}, nil
}

func (o *Options) webTLS() *tls.Config {
	switch {
	case o.HTTPUpstream.Scheme != "https":
		return nil
	case o.HTTPUpstreamTLS != nil:
		return o.HTTPUpstreamTLS
	case o.UpstreamTLS != nil:
		return &tls.Config{RootCAs: o.UpstreamTLS.RootCAs}
	}
	return &tls.Config{}
}

// forward lets the server answer the client.
func (s *webServer) forward(answer *webAnswer, r *http.Request) {
	// The server may answer an INSERT while its rows still come.
	_ = http.NewResponseController(answer).EnableFullDuplex()
	answer.progress.client = answer.client
	defer answer.progress.end()
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		info.Conn.(*webUpstream).watcher.Store(&answer.progress)
	}}
	s.forwarder.ServeHTTP(answer, r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
}

func (s *webServer) forwardFailed(w http.ResponseWriter, r *http.Request, err error) {
	answer := w.(*webAnswer)
	answer.progress.end()
	if r.Context().Err() != nil || answer.client.hasStarted() {
		panic(http.ErrAbortHandler) // a whole response would pass for a success
	}
	if !view.IsException(err) {
		err = s.proxy.unreachable(err)
	}
	answer.Header().Set("Connection", "close") // the body may be half read
	answer.fail(err)
}

type bufferPool struct{}

func (bufferPool) Get() []byte  { return buffers.Get().(*[bufferSize]byte)[:] }
func (bufferPool) Put(b []byte) { buffers.Put((*[bufferSize]byte)(b)) }
