package crash

import (
	"bytes"
	"io"
	"net"
	"regexp"
	"sync"
	"testing"
	"time"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	queryPacket = 1
	endOfStream = 5
)

var (
	statementText = regexp.MustCompile(`(SELECT|INSERT|CREATE|DROP|ALTER|EXCHANGE|RENAME|DESCRIBE|CHECK|KILL|DETACH|ATTACH|EXISTS) [ -~]+`)
	// polling is what an instance asks all the time, whatever else it does.
	polling = regexp.MustCompile("`commands`|kind = 'lease'|SELECT name FROM system.databases|^SELECT min.id. FROM")
)

// trap is a fault that waits for a statement.
type trap struct {
	picks  func(statement string) bool
	after  bool // the server runs it, and its reply is lost
	strike func()
	sprung chan string
}

// wire is the network between a proxy and its servers.
type wire struct {
	Addrs []string

	mu      sync.Mutex
	trap    *trap
	conns   map[net.Conn]bool
	healed  chan struct{} // nil unless partitioned
	rewrite func([]byte) []byte
}

func newWire(t *testing.T, servers ...*tb.Server) *wire {
	t.Helper()
	w := &wire{conns: map[net.Conn]bool{}}
	for _, server := range servers {
		w.lay(t, server.Addr)
	}
	return w
}

func (w *wire) lay(t *testing.T, server string) {
	t.Helper()
	listener := tb.Listen(t)
	w.Addrs = append(w.Addrs, listener.Addr().String())
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		w.heal()
		w.cut()
		running.Wait()
	})
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer client.Close()
				if upstream, err := new(net.Dialer).DialContext(t.Context(), "tcp", server); err == nil {
					w.carry(client, upstream)
				}
			})
		}
	})
}

func (w *wire) carry(client, server net.Conn) {
	w.with(func() { w.conns[client] = true })
	defer w.with(func() { delete(w.conns, client) })
	lose, replied := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(replied)
		w.pump(server, func(reply []byte) bool {
			select {
			case <-lose:
				return reply[len(reply)-1] != endOfStream
			default:
				_, err := client.Write(reply)
				return err == nil
			}
		})
		select {
		case <-lose:
		default:
			_ = client.Close()
		}
	}()
	w.pump(client, func(request []byte) bool {
		trap, text := w.spring(request)
		if trap == nil {
			_, err := server.Write(w.rewritten(request))
			return err == nil
		}
		if trap.after {
			close(lose)
			_, _ = server.Write(request)
			go func() { _, _ = io.Copy(server, client) }()          // the packet's empty block may follow
			_ = server.SetReadDeadline(time.Now().Add(time.Second)) // an exception has no EndOfStream
			<-replied
		}
		trap.strike()
		trap.sprung <- text
		return false
	})
	_ = server.Close()
	<-replied
}

func (w *wire) pump(from net.Conn, pass func([]byte) bool) {
	buffer := make([]byte, 256<<10)
	for {
		n, err := from.Read(buffer)
		var healed chan struct{}
		if w.with(func() { healed = w.healed }); healed != nil {
			<-healed
		}
		if err != nil || !pass(buffer[:n]) {
			return
		}
	}
}

func (w *wire) with(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *wire) spring(request []byte) (sprung *trap, text string) {
	statement := statementText.Find(request)
	if request[0] != queryPacket || statement == nil || polling.Match(statement) {
		return nil, ""
	}
	w.with(func() {
		if w.trap != nil && w.trap.picks(string(statement)) {
			sprung, w.trap = w.trap, nil
		}
	})
	return sprung, string(bytes.Clone(statement))
}

func (w *wire) rewritten(request []byte) []byte {
	var rewrite func([]byte) []byte
	if w.with(func() { rewrite = w.rewrite }); rewrite == nil {
		return request
	}
	return rewrite(request)
}

// arm sets a trap. disarm takes it back, or waits for it to have struck and
// names the statement.
func (w *wire) arm(picks func(string) bool, after bool, strike func()) (disarm func() (statement string)) {
	set := &trap{picks: picks, after: after, strike: strike, sprung: make(chan string, 1)}
	w.with(func() { w.trap = set })
	return func() string {
		var unused bool
		if w.with(func() { unused, w.trap = w.trap == set, nil }); unused {
			return ""
		}
		return <-set.sprung
	}
}

// cut breaks every connection.
func (w *wire) cut() {
	w.with(func() {
		for conn := range w.conns {
			_ = conn.Close()
		}
	})
}

// partition holds all bytes back until heal, when they arrive late.
func (w *wire) partition() { w.with(func() { w.healed = make(chan struct{}) }) }

func (w *wire) heal() {
	w.with(func() {
		if w.healed != nil {
			close(w.healed)
			w.healed = nil
		}
	})
}
