package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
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
		Transport: s, BufferPool: bufferPool{}, ErrorLog: errorLog, ErrorHandler: s.forwardFailed,
		ModifyResponse: flushAsNeeded,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery // which ReverseProxy re-encodes if it has a semicolon
			if r.In.GetBody != nil {
				r.Out.Body = r.In.Body // unwrapped, so that it goes in one write with the head
			} else if r.In.ContentLength < 0 {
				r.Out.Body = largeBody{r.Out.Body}
			}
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
		return nil, dialError{err}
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
	answer.progress.client = answer.client
	defer answer.progress.end()
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		info.Conn.(*webUpstream).watcher.Store(&answer.progress)
	}}
	ctx := context.WithValue(httptrace.WithClientTrace(r.Context(), trace), webAnswerKey{}, answer)
	s.forwarder.ServeHTTP(answer, r.WithContext(ctx))
}

type webAnswerKey struct{}

// flushAsNeeded sends a small response in one write. Left to itself, ReverseProxy
// sends the head, the body and its end apart, and starts a goroutine to do it.
func flushAsNeeded(r *http.Response) error {
	if r.ContentLength < 0 {
		r.ContentLength = 0 // which only decides on flushing
		r.Body = &flushingBody{ReadCloser: r.Body, answer: r.Request.Context().Value(webAnswerKey{}).(*webAnswer)}
	}
	return nil
}

// flushingBody flushes what it gave before it waits for more, or fails.
type flushingBody struct {
	io.ReadCloser
	answer  *webAnswer
	started bool
	err     error
}

func (b *flushingBody) Read(p []byte) (n int, err error) {
	if b.started {
		_ = http.NewResponseController(b.answer).Flush() // the next write fails too
	}
	if b.started = true; b.err != nil {
		return 0, b.err
	}
	// The server breaks a response off after an exception, whose text must pass.
	if n, b.err = b.ReadCloser.Read(p); errors.Is(b.err, io.EOF) {
		return n, io.EOF
	}
	return n, nil
}

func (s *webServer) forwardFailed(w http.ResponseWriter, r *http.Request, err error) {
	answer := w.(*webAnswer)
	answer.progress.end()
	if r.Context().Err() != nil || answer.client.hasStarted() {
		panic(http.ErrAbortHandler) // a whole response would pass for a success
	}
	if !chsql.IsException(err) {
		err = s.proxy.unreachable(err)
	}
	answer.Header().Set("Connection", "close") // the body may be half read
	answer.fail(err)
}

// webBufferSize makes a large body cost few system calls.
const webBufferSize = 256 << 10

var webBuffers = sync.Pool{New: func() any { return new([webBufferSize]byte) }} //nolint:gochecknoglobals // shared scratch space

type bufferPool struct{}

func (bufferPool) Get() []byte  { return webBuffers.Get().(*[webBufferSize]byte)[:] }
func (bufferPool) Put(b []byte) { webBuffers.Put((*[webBufferSize]byte)(b)) }

func copyLarge(to io.Writer, from io.Reader) (int64, error) {
	buf := bufferPool{}.Get()
	defer bufferPool{}.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buf)
}

// ReadFrom and WriteTo replace net/http's small buffer, for a request's body of
// known and of unknown length.
func (c *webUpstream) ReadFrom(from io.Reader) (int64, error) { return copyLarge(c.Conn, from) }

type largeBody struct{ io.ReadCloser }

func (b largeBody) WriteTo(to io.Writer) (int64, error) { return copyLarge(to, b.ReadCloser) }
