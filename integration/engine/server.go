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
	// Command is a wheel's Program, or one that passes its further arguments to Host,
	// with the path from Fetch as the first.
	Command []string
	// Standalone says that Command is clickhouse-server, and not clickhouse-local.
	Standalone bool
	Dir        string // holds configuration and data; reuse it to restart

	TCPPort, HTTPPort int // on loopback

	// Elements added to the server's configuration, its default profile, its profiles and its users.
	ConfigXML, DefaultProfileXML, ProfilesXML, UsersXML string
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
	args := []string{"--config-file=" + config}
	if !o.Standalone {
		args = append(args, "--path="+filepath.Join(o.Dir, "data"), "--history_file="+filepath.Join(o.Dir, "history"),
			"--interactive", "--query=SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP")
	}
	cmd := exec.Command(o.Command[0], slices.Concat(o.Command[1:], args)...) //nolint:noctx // ctx bounds only the start; Kill ends the process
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
	for _, port := range []int{o.HTTPPort, o.TCPPort} {
		if err := s.awaitPort(ctx, port); err != nil {
			s.Kill()
			said, _ := os.ReadFile(output.Name())
			return nil, fmt.Errorf("starting ClickHouse: %w\n%s", err, said)
		}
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
