package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	pointQuery = "SELECT n FROM d.points WHERE n = 7"
	blockRows  = 1 << 16
)

// load connects over a route, and returns the work to time. All of its
// connections end with ctx.
type load func(ctx context.Context, b *testing.B, r route) (work func())

func connect(ctx context.Context, b *testing.B, r route, compression ch.Compression) *ch.Client {
	c, err := ch.Dial(ctx, ch.Options{Address: r.addr, Compression: compression})
	require.NoError(b, err)
	context.AfterFunc(ctx, func() { _ = c.Close() })
	return c
}

func count(ctx context.Context, b *testing.B, c *ch.Client, sql string, want int) {
	var n proto.ColUInt64
	var rows int
	assert.NoError(b, c.Do(ctx, ch.Query{
		Body: sql, Result: proto.Results{{Name: "n", Data: &n}},
		OnResult: func(context.Context, proto.Block) error { rows += len(n); return nil },
	}))
	assert.Equal(b, want, rows)
}

// points shares the queries among clients that run at once.
func points(clients int, client load) load {
	return func(ctx context.Context, b *testing.B, r route) func() {
		var each []func()
		for range clients {
			query := client(ctx, b, r)
			query()
			each = append(each, query)
		}
		return func() {
			var group sync.WaitGroup
			for _, query := range each {
				group.Go(func() {
					for range queries / clients {
						query()
					}
				})
			}
			group.Wait()
		}
	}
}

func nativeSelect(sql string, rows int, compression ch.Compression) load {
	return func(ctx context.Context, b *testing.B, r route) func() {
		c := connect(ctx, b, r, compression)
		return func() { count(ctx, b, c, sql, rows) }
	}
}

func numbers(rows int) string { return fmt.Sprintf("SELECT number AS n FROM numbers(%d)", rows) }

func nativeInsert(rows int, compression ch.Compression) load {
	return func(ctx context.Context, b *testing.B, r route) func() {
		c, block := connect(ctx, b, r, compression), make(proto.ColUInt64, blockRows)
		for i := range block {
			block[i] = uint64(i)
		}
		return func() {
			left := rows / blockRows
			require.NoError(b, c.Do(ctx, ch.Query{
				Body: "INSERT INTO d.sink SETTINGS async_insert = 0 VALUES", Input: proto.Input{{Name: "n", Data: &block}},
				OnInput: func(context.Context) error {
					if left--; left == 0 {
						block = nil
						return io.EOF
					}
					return nil
				},
			}))
		}
	}
}

// request checks the size of the response.
func request(sql string, body func() io.Reader, size int) load {
	return func(ctx context.Context, b *testing.B, r route) func() {
		transport := &http.Transport{DisableCompression: true}
		context.AfterFunc(ctx, transport.CloseIdleConnections)
		buf := make([]byte, 1<<20)
		return func() {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+r.httpAddr+"/?async_insert=0&query="+url.QueryEscape(sql), body())
			if !assert.NoError(b, err) {
				return
			}
			response, err := transport.RoundTrip(request)
			if !assert.NoError(b, err) {
				return
			}
			defer response.Body.Close()
			n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, buf)
			assert.NoError(b, err)
			assert.Equal(b, http.StatusOK, response.StatusCode)
			assert.GreaterOrEqual(b, int(n), size)
		}
	}
}

func noBody() io.Reader { return nil }

// nativeBlocks is a body in the format Native.
func nativeBlocks(rows int) func() io.Reader {
	block := "\x01\x80\x80\x04\x01n\x06UInt64" + strings.Repeat("12345678", blockRows)
	return func() io.Reader {
		blocks := make([]io.Reader, rows/blockRows)
		for i := range blocks {
			blocks[i] = strings.NewReader(block)
		}
		return io.MultiReader(blocks...)
	}
}
