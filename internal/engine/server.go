package engine

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/creack/pty"
)

// Options describe one server. Its user "default" has no password and all rights.
type Options struct {
	Host    []string // a command that passes its further arguments to Host
	Library string   // from Fetch
	Dir     string   // holds configuration and data; reuse it to restart

	TCPPort, HTTPPort int // on loopback

	// Elements added to the server's configuration, its profiles and its users.
	ConfigXML, ProfilesXML, UsersXML string
}

// Server is a running ClickHouse process.
type Server struct {
	process  *os.Process
	terminal *os.File
	exited   chan struct{}
}

// Start returns once the server accepts connections.
func Start(ctx context.Context, o Options) (*Server, error) {
	config, err := writeConfig(o)
	if err != nil {
		return nil, err
	}
	output, err := os.Create(filepath.Join(o.Dir, "output.log"))
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(o.Host[0], slices.Concat(o.Host[1:], []string{ //nolint:noctx // ctx bounds only the start; Kill ends the process
		o.Library,
		"--config-file=" + config,
		"--path=" + filepath.Join(o.Dir, "data"),
		"--history_file=" + filepath.Join(o.Dir, "history"),
		"--listen_host=127.0.0.1",
		"--tcp_port=" + strconv.Itoa(o.TCPPort),
		"--http_port=" + strconv.Itoa(o.HTTPPort),
		"--interactive",
		"--query=SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP",
	})...)
	cmd.Dir = o.Dir
	// Without a terminal, a wrong password aborts the server. With one, it
	// also ends when we do, however we die.
	terminal, err := pty.Start(cmd)
	if err != nil {
		_ = output.Close()
		return nil, err
	}
	s := &Server{process: cmd.Process, terminal: terminal, exited: make(chan struct{})}
	go func() {
		defer close(s.exited)
		defer output.Close()
		_, _ = io.Copy(output, terminal)
		_ = cmd.Wait()
	}()
	if err := s.awaitPort(ctx, o.HTTPPort); err != nil {
		s.Kill()
		said, _ := os.ReadFile(output.Name())
		return nil, fmt.Errorf("starting ClickHouse: %w\n%s", err, said)
	}
	return s, nil
}

func (s *Server) awaitPort(ctx context.Context, port int) error {
	var dialer net.Dialer
	for {
		if conn, err := dialer.DialContext(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return conn.Close()
		}
		select {
		case <-s.exited:
			return os.ErrProcessDone
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// PID is the server's process id.
func (s *Server) PID() int { return s.process.Pid }

// Kill ends the server at once. What it had written stays.
func (s *Server) Kill() {
	_ = s.process.Kill()
	<-s.exited
	_ = s.terminal.Close()
}
