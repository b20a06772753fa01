package proxy

import (
	"cmp"
	"compress/bzip2"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
)

// recorder keeps what is read of a body, so that the server still gets all of it.
type recorder struct {
	from    io.Reader
	control *http.ResponseController // times each read; nil once the body is the server's
	limit   int

	held spool
	err  error // that ended from
}

// record holds at least n bytes, unless the body ends first.
func (r *recorder) record(n int) error {
	for r.held.size() < n && r.err == nil {
		if r.held.size() >= r.limit {
			return protocol.ErrTooLarge
		}
		if r.control != nil {
			_ = r.control.SetReadDeadline(time.Now().Add(webIdleTime))
		}
		r.err = r.held.fill(r.from)
	}
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// discard reads the rest of a body that we refused. Many clients look at the
// answer only after their last byte, and a closed connection would hide it.
func (r *recorder) discard() {
	if r.control == nil || r.err != nil && !chsql.IsException(r.err) { // which is the spool's, not the body's
		return
	}
	for err := r.control.Flush(); err == nil; {
		_ = r.control.SetReadDeadline(time.Now().Add(lingerTime))
		_, err = io.CopyN(io.Discard, r.from, bufferSize)
	}
}

// Read gives the held bytes up, and then the rest of the body.
func (r *recorder) Read(p []byte) (int, error) {
	switch {
	case r.held.size() > 0:
		return r.held.Read(p)
	case r.err != nil:
		return 0, r.err
	}
	return r.from.Read(p)
}

// replay reads the body from its start, and leaves it held.
func (r *recorder) replay() *replay { return &replay{of: r} }

type replay struct {
	of *recorder
	at int
}

func (r *replay) Read(p []byte) (int, error) {
	err := r.of.record(r.at + 1)
	n, unread := r.of.held.ReadAt(p, int64(r.at))
	if r.at += n; n > 0 || len(p) == 0 {
		return n, nil
	}
	return 0, cmp.Or(err, unread)
}

// decode gives up to limit bytes of a body's content. framed is ClickHouse's own
// compression, which lies inside any other.
func decode(body io.Reader, encoding string, framed bool, limit int) ([]byte, error) {
	body, err := decoder(body, encoding)
	switch {
	case err != nil:
		return nil, err
	case framed:
		return protocol.ReadFramed(body, limit)
	}
	return io.ReadAll(io.LimitReader(body, int64(limit)))
}

// decoder needs no closing: none of these starts a goroutine.
func decoder(body io.Reader, encoding string) (io.Reader, error) {
	switch strings.ToLower(encoding) {
	case "", "none", "auto":
		return body, nil
	case "gzip", "gz":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	case "br", "brotli":
		return brotli.NewReader(body), nil
	case "xz", "lzma":
		return xz.NewReader(body, protocol.MaxWindow)
	case "lz4":
		return lz4.NewReader(body), nil
	case "bz2":
		return bzip2.NewReader(body), nil
	case "snappy":
		return newSnappyReader(body)
	case "zstd", "zst":
		return zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(protocol.MaxWindow))
	}
	return nil, chsql.Errorf(chsql.NotImplemented, "Unknown compression method %s", chsql.Literal(encoding))
}
