// Package fake stands in for ClickHouse in the tests of one part. It knows no SQL: a
// test says what answers which statements, and looks at what was sent.
package fake

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
)

// Answer is what a statement gets.
type Answer func(context.Context) ([][]any, error)

// Row is one row, or without values none.
func Row(values ...any) Answer {
	return func(context.Context) ([][]any, error) {
		return slices.Repeat([][]any{values}, min(1, len(values))), nil
	}
}

// Refuse is an exception.
func Refuse(code chsql.Code) Answer {
	return func(context.Context) ([][]any, error) { return nil, chsql.Errorf(code, "refused") }
}

// Cut is a connection that breaks.
func Cut(context.Context) ([][]any, error) { return nil, &chsql.Lost{Cause: io.EOF} }

// Hang is no answer.
func Hang(ctx context.Context) ([][]any, error) {
	<-ctx.Done()
	return nil, &chsql.Lost{Cause: ctx.Err()}
}

type rule struct {
	pattern *regexp.Regexp
	answers []Answer
}

// Server is an upstream.Executor and a session.Session. A statement without a rule succeeds, and has no rows.
type Server struct {
	Conn *upstream.Conn

	mu    sync.Mutex
	rules []*rule
	sent  []string
}

// New gives a server that has been probed, and has every feature but those named.
func New(t testing.TB, lacks ...upstream.Feature) *Server {
	t.Helper()
	s := &Server{}
	for _, p := range upstream.Probes() {
		if slices.Contains(lacks, p.Feature) {
			s.On(regexp.QuoteMeta(p.SQL), Refuse(chsql.SyntaxError))
		}
	}
	s.On(`groupArray.* FROM system.settings`, Row("max_threads 30 0 0      "))
	s.On(`hostName\(\)`, Row("fake", "UTC"))
	s.On(`system.processes`, Row(0))
	s.On(`^SELECT min\(id\)`, Row("boot"))
	var err error
	s.Conn, err = upstream.New("fake:9000", "service", func() (upstream.Executor, error) { return s, nil })
	require.NoError(t, err)
	require.NoError(t, s.Conn.Probe(t.Context()))
	s.sent = nil
	return s
}

// On gives the statements that match the answers in turn, and then the last for ever. The latest rule wins.
func (s *Server) On(pattern string, answers ...Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = slices.Insert(s.rules, 0, &rule{regexp.MustCompile("(?s)" + pattern), answers})
}

// Sent gives the part that matches of each statement so far.
func (s *Server) Sent(pattern string) (matches []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sql := range s.sent {
		if match := regexp.MustCompile(pattern).FindString(sql); match != "" {
			matches = append(matches, match)
		}
	}
	return matches
}

// Query implements upstream.Executor.
func (s *Server) Query(ctx context.Context, r upstream.Request, _ map[string]any) ([][]any, error) {
	answer := Row()
	s.mu.Lock()
	s.sent = append(s.sent, r.SQL)
	if i := slices.IndexFunc(s.rules, func(rule *rule) bool { return rule.pattern.MatchString(r.SQL) }); i >= 0 {
		rule := s.rules[i]
		answer, rule.answers = rule.answers[0], rule.answers[min(1, len(rule.answers)-1):]
	}
	s.mu.Unlock()
	return answer(ctx)
}

// Do implements upstream.Executor.
func (s *Server) Do(ctx context.Context, r upstream.Request, settings map[string]any) error {
	_, err := s.Query(ctx, r, settings)
	return err
}

// Ping implements upstream.Executor.
func (*Server) Ping(context.Context) error { return nil }

// Close implements upstream.Executor.
func (*Server) Close() error { return nil }

// Run implements session.Session.
func (s *Server) Run(ctx context.Context, _, sql string) ([][]string, error) {
	return s.Conn.Text(ctx, upstream.SQL(sql))
}

// Table answers the look-ups of a table by its name, for a server with Atomic databases.
func (s *Server) Table(name chsql.Name, uuid, definition string) {
	create := fmt.Sprintf("CREATE TABLE %s UUID '%s' %s", name, uuid, definition)
	s.On("SHOW CREATE TABLE "+regexp.QuoteMeta(name.SQL()), Row(create))
	s.On("create_table_query.*"+upstream.Is("name", name), Row(uuid, regexp.MustCompile(`ENGINE = (\w+)`).FindStringSubmatch(definition)[1], create, "", 0))
	s.On(fmt.Sprintf(`toString\(uuid\) FROM .*'%s' AND name IN .*'%s'`, name.Database, name.Table), Row(name.Database, name.Table, uuid))
}
