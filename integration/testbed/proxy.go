package testbed

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Chrefresh gives the path of the product's binary, built with the race detector.
var Chrefresh = Binary("chrefresh", "./cmd/chrefresh", "-race") //nolint:gochecknoglobals // built once per test binary

// Proxy is a running "chrefresh serve" that lives as long as its test.
type Proxy struct {
	Addr, HTTPAddr, AdminAddr string

	binary  string
	flags   []string
	log     string
	process *os.Process
	exited  chan struct{}
}

// StartProxy starts the real binary before a server, with the user "default" as
// its service account. Later flags override earlier ones.
func StartProxy(t testing.TB, s *Server, flags ...string) *Proxy {
	t.Helper()
	return StartProxyFrom(t, Chrefresh(t), s, flags...)
}

// StartProxyFrom is StartProxy for another build.
func StartProxyFrom(t testing.TB, binary string, s *Server, flags ...string) *Proxy {
	t.Helper()
	p := &Proxy{Addr: FreeAddr(t), HTTPAddr: FreeAddr(t), AdminAddr: FreeAddr(t), binary: binary, log: filepath.Join(t.TempDir(), "log")}
	p.flags = append([]string{
		"serve", "--upstream=clickhouse://default@" + s.Addr, "--http-upstream=http://" + s.HTTPAddr,
		"--listen", p.Addr, "--http-listen", p.HTTPAddr, "--admin-listen", p.AdminAddr,
	}, flags...)
	t.Cleanup(func() {
		p.Kill()
		log := p.Log(t)
		require.NotContains(t, log, "DATA RACE")
		require.NotContains(t, log, "panic")
		if t.Failed() {
			t.Log(log)
		}
	})
	p.Restart(t)
	return p
}

// Restart kills the process if it runs, and starts it on the same ports. The
// flags hold for this run only.
func (p *Proxy) Restart(t testing.TB, flags ...string) {
	t.Helper()
	p.Kill()
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.Command(p.binary, lastUpstreams(slices.Concat(p.flags, flags))...) //nolint:noctx // Kill ends it
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	require.NoError(t, cmd.Start())
	exited := make(chan struct{})
	p.process, p.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	for deadline := time.Now().Add(Timeout); ; {
		if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.AdminAddr); err == nil {
			require.NoError(t, conn.Close())
			return
		}
		select {
		case <-exited:
			t.Fatalf("chrefresh ended: %s", p.Log(t))
		case <-time.After(10 * time.Millisecond):
			require.True(t, time.Now().Before(deadline), "chrefresh does not listen")
		}
	}
}

// lastUpstreams lets the flags override that would add up.
func lastUpstreams(flags []string) (kept []string) {
	for i, flag := range flags {
		name, _, _ := strings.Cut(flag, "=")
		isRepeat := func(later string) bool { return strings.HasPrefix(later, name+"=") }
		if !strings.HasSuffix(name, "upstream") || !slices.ContainsFunc(flags[i+1:], isRepeat) {
			kept = append(kept, flag)
		}
	}
	return kept
}

// Kill is kill -9.
func (p *Proxy) Kill() { p.end(syscall.SIGKILL) }

// Stop sends SIGTERM and waits for the end.
func (p *Proxy) Stop() { p.end(syscall.SIGTERM) }

func (p *Proxy) end(signal os.Signal) {
	if p.process != nil {
		_ = p.process.Signal(signal)
		<-p.exited
	}
}

// Signal does not wait for the effect.
func (p *Proxy) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	require.NoError(t, p.process.Signal(signal))
}

// PID is the process id.
func (p *Proxy) PID() int { return p.process.Pid }

// Log is all that the process has printed, over all its runs.
func (p *Proxy) Log(t testing.TB) string {
	t.Helper()
	log, err := os.ReadFile(p.log)
	require.NoError(t, err)
	return string(log)
}

// AwaitLog returns once the process has printed a match of the pattern.
func (p *Proxy) AwaitLog(t testing.TB, pattern string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	require.Eventually(t, func() bool { return wanted.MatchString(p.Log(t)) }, Timeout, 10*time.Millisecond, "the log does not say %s", pattern)
}
