package proxy

import (
	"compress/bzip2"
	"errors"
	"io"
	"net/http"
	"slices"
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

	held []byte
	err  error // that ended from
}

// record holds at least n bytes, unless the body ends first.
func (r *recorder) record(n int) error {
	for len(r.held) < n && r.err == nil {
		if len(r.held) >= r.limit {
			return errTooLarge
		}
		if len(r.held) == cap(r.held) {
			r.held = slices.Grow(r.held, max(512, len(r.held)))
		}
		if r.control != nil {
			_ = r.control.SetReadDeadline(time.Now().Add(webIdleTime))
		}
		var got int
		got, r.err = r.from.Read(r.held[len(r.held):cap(r.held)])
		r.held = r.held[:len(r.held)+got]
	}
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// discard reads the rest of a body that we refused. Many clients look at the
// answer only after their last byte, and a closed connection would hide it.
func (r *recorder) discard() {
	if r.control == nil || r.err != nil {
		return
	}
	for err := r.control.Flush(); err == nil; {
		_ = r.control.SetReadDeadline(time.Now().Add(lingerTime))
		_, err = io.CopyN(io.Discard, r.from, bufferSize)
	}
}

// Read gives the held bytes up, and then the rest of the body.
func (r *recorder) Read(p []byte) (int, error) {
	if len(r.held) == 0 && r.err == nil {
		r.held = nil
		return r.from.Read(p)
	}
	n := copy(p, r.held)
	if r.held = r.held[n:]; len(r.held) > 0 {
		return n, nil
	}
	return n, r.err
}

// replay reads the body from its start, and leaves it held.
func (r *recorder) replay() *replay { return &replay{of: r} }

type replay struct {
	of *recorder
	at int
}

func (r *replay) Read(p []byte) (int, error) {
	err := r.of.record(r.at + 1)
	n := copy(p, r.of.held[r.at:])
	if r.at += n; n > 0 || len(p) == 0 {
		return n, nil
	}
	if err == nil {
		err = io.EOF
	}
	return 0, err
}

// decode gives up to limit bytes of a body's content. framed is ClickHouse's own
// compression, which lies inside any other.
func decode(body io.Reader, encoding string, framed bool, limit int) (content []byte, err error) {
	switch strings.ToLower(encoding) {
	case "", "none", "auto":
	case "gzip", "gz":
		body, err = gzip.NewReader(body)
	case "deflate":
		body, err = zlib.NewReader(body)
	case "br", "brotli":
		body = brotli.NewReader(body)
	case "xz", "lzma":
		body, err = xz.NewReader(body, protocol.MaxWindow)
	case "lz4":
		body = lz4.NewReader(body)
	case "bz2":
		body = bzip2.NewReader(body)
	case "snappy":
		body, err = newSnappyReader(body)
	case "zstd", "zst":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(protocol.MaxWindow)); err == nil {
			defer decoder.Close()
		}
		body = decoder
	default:
		err = chsql.Errorf(chsql.NotImplemented, "Unknown compression method %s", chsql.Literal(encoding))
	}
	switch {
	case err != nil:
		return nil, err
	case framed:
		return protocol.ReadFramed(body, limit)
	}
	return io.ReadAll(io.LimitReader(body, int64(limit)))
}
