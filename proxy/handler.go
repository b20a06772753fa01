package proxy

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// handle calls the handler. A panic there costs one statement, not every
// client's connection.
func (p *Proxy) handle(ctx context.Context, s session.Session, statement session.Statement) (reply session.Reply, err error) {
	p.intercepted.Add(1)
	defer func() {
		if cause := recover(); cause != nil {
			p.logPanic(cause)
			err = chsql.Errorf(chsql.UnknownException, "chrefresh failed on this statement; its log has the cause")
		}
	}()
	return p.options.Handler.Handle(ctx, s, statement)
}

func (p *Proxy) logPanic(cause any) {
	p.options.Log.Error().Str("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("a request failed")
}

// every calls f at each interval. stop waits for a call that is under way.
func every(interval time.Duration, f func()) (stop func()) {
	var group sync.WaitGroup
	done := make(chan struct{})
	group.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				f()
			}
		}
	})
	return func() {
		close(done)
		group.Wait()
	}
}

// shapesResult names the settings that a client means for its own result. On a
// query of ours they would hide rows from the handler.
func shapesResult(setting string) bool {
	switch setting {
	case "limit", "offset", "extremes", "additional_result_filter", "max_result_rows", "max_result_bytes",
		"result_overflow_mode", "use_query_cache", "select", "order", "sort", "filter", "page":
		return true
	}
	return strings.HasPrefix(setting, "output_format_")
}

func (o *Options) tooLong() error {
	return chsql.Errorf(chsql.SyntaxError, "Max query size exceeded: chrefresh takes statements of up to %d bytes, "+
		"not counting an INSERT's data", o.MaxStatementSize)
}

func (p *Proxy) tooMany() error {
	return chsql.Errorf(chsql.TooManySimultaneous, "Too many connections: chrefresh takes %d at once", p.options.MaxConnections)
}

func (p *Proxy) unreachable(err error) error {
	p.dialErrors.Add(1)
	p.options.Log.Warn().Err(err).Msg("cannot reach ClickHouse")
	return chsql.Errorf(chsql.NetworkError, "chrefresh cannot reach ClickHouse: %v", err)
}
