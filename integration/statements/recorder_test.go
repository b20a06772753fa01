package statements

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
	"github.com/chrefresh/chrefresh/protocol"
)

// recorder notes what the service account sends through its relays.
type recorder struct {
	mu   sync.Mutex
	sent []string
}

// before gives the address of a relay to the server.
func (r *recorder) before(t *testing.T, server *tb.Server) string {
	t.Helper()
	version, err := tb.Connect(t, server.Addr).Conn.ServerVersion()
	require.NoError(t, err)
	return tb.Relay(t, tb.Listen(t), server.Addr, func(to io.Writer, from io.Reader, toServer bool) {
		if toServer {
			r.read(&tap{to: to, from: from}, protocol.Revision(version.Revision))
		} else {
			tb.Unchanged(to, from, false)
		}
	})
}

// tap passes bytes on only when more are asked for, so a statement is noted before it runs.
type tap struct {
	to     io.Writer
	from   io.Reader
	seen   []byte
	passed int
}

func (p *tap) Extend() ([]byte, error) {
	if _, err := p.to.Write(p.seen[p.passed:]); err != nil {
		return nil, err
	}
	more := make([]byte, 4096)
	n, err := p.from.Read(more)
	p.passed, p.seen = len(p.seen), append(p.seen, more[:n]...)
	return p.seen, err
}

func (r *recorder) read(p *tap, revision protocol.Revision) {
	var in protocol.Reader
	in.Reset(nil, p)
	in.Uvarint()
	hello := protocol.ReadClientHello(&in)
	if !strings.Contains(hello.Name, "chrefresh") { // a client of the proxy
		tb.Unchanged(p.to, io.MultiReader(strings.NewReader(string(p.seen[p.passed:])), p.from), true)
		return
	}
	revision = min(revision, hello.Revision)
	protocol.ReadAddendum(&in, revision)
	for in.Err() == nil {
		if _, err := p.to.Write(p.seen[p.passed:in.Pos()]); err != nil {
			return
		}
		p.seen, p.passed = p.seen[in.Pos():], 0
		switch in.Reset(p.seen, p); in.Uvarint() {
		case protocol.ClientData:
			protocol.ReadEndOfData(&in, protocol.Format{Revision: revision})
		case protocol.ClientQuery:
			query := protocol.ReadQuery(&in, revision)
			text := string(in.Take(query.TextSize))
			for _, size, ok := protocol.ReadParameter(&in, revision); ok; _, size, ok = protocol.ReadParameter(&in, revision) {
				in.Take(size)
			}
			if in.Err() == nil {
				r.note(text + settings(query, in.Consumed()))
			}
		}
	}
}

// settings leaves out those that nearly every statement has.
func settings(query protocol.Query, packet []byte) string {
	usual := []string{"max_query_size", "use_query_cache", "log_comment", "async_insert", "max_result_rows", "max_result_bytes"}
	var names, pairs []string
	query.Settings(packet, func(name string) bool { names = append(names, name); return false })
	for _, name := range slices.Sorted(slices.Values(names)) {
		if slices.Contains(usual, name) || strings.HasPrefix(name, "allow_suspicious_") || copiesTypes.MatchString(name) {
			continue
		}
		// A value is its flags, its length and its text, or on the oldest server a number.
		value := query.Settings(packet, func(other string) bool { return other == name })[1+len(name):]
		if query.Format.Revision < 54429 {
			pairs = append(pairs, fmt.Sprint(name, "=", value[0]))
		} else {
			pairs = append(pairs, name+"="+string(value[2:][:value[1]]))
		}
	}
	if len(pairs) == 0 {
		return ""
	}
	return "\n  -- " + strings.Join(pairs, " ")
}

var (
	copiesTypes = regexp.MustCompile(`^allow_experimental\w*_(type|index|codecs)$`)
	// background is what runs beside a refresh, or as often as the replicas take.
	background = regexp.MustCompile("`(state\\w*|commands|notes|refresh_log|control_log|terms)`|^SELECT min.id.|^INSERT INTO \\S+boot|'state'|^DROP |system\\.(zookeeper|replicas|databases|view_refreshes)|metadata_modification_time")
	varying    = regexp.MustCompile(`\{"state.*\}|_\d{19}|(?:elapsed >= |Microsecond\()[\d.]+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|_?[0-9a-f]{32}(_\d+_\d+)?|_\d+\b|_[0-9a-f]{8}|\b1\d{9}\b|\b20\d\d-?\d\d-?\d\d\b`)
)

func (r *recorder) note(sql string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	polls := strings.Contains(sql, "FROM system.mutations") && len(r.sent) > 0 && r.sent[len(r.sent)-1] == sql
	if !background.MatchString(sql) && !polls {
		r.sent = append(r.sent, sql)
	}
}

// take gives what was sent since the last time, with "…" for ids and times.
func (r *recorder) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := strings.Join(r.sent, "\n")
	r.sent = nil
	return varying.ReplaceAllString(text, "…")
}
