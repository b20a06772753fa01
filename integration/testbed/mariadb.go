package testbed

import (
	"fmt"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// MariaPassword is that of the account "reader" in a MariaDB.
const MariaPassword = "maria-s3cret"

// MariaDB is a server that lives as long as its test. It has the empty database
// shop, which the account "reader" may read.
type MariaDB struct {
	Addr string

	t       *testing.T
	dir     string
	port    int
	options []string
	process *exec.Cmd
}

// StartMariaDB starts a server on a free port.
func StartMariaDB(t *testing.T) *MariaDB {
	t.Helper()
	me, err := user.Current()
	require.NoError(t, err)
	m := &MariaDB{t: t, dir: t.TempDir(), port: FreePort(t)}
	m.Addr = fmt.Sprint("127.0.0.1:", m.port)
	m.options = []string{
		"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(m.dir, "data"), "--tmpdir=" + m.dir, "--innodb-log-file-size=4M",
	}
	Run(t, "mariadb-install-db", append(m.options, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	t.Cleanup(m.Kill)
	m.Start()
	m.Exec("CREATE DATABASE shop; CREATE USER reader@'127.0.0.1' IDENTIFIED BY '" + MariaPassword + "'; GRANT SELECT ON shop.* TO reader@'127.0.0.1'")
	return m
}

func (m *MariaDB) client(sql string) []string {
	return []string{"--no-defaults", "--user=root", "--socket=" + filepath.Join(m.dir, "socket"), "--skip-column-names", "--execute=" + sql}
}

// Exec runs statements as root, and gives what they print.
func (m *MariaDB) Exec(sql string) string { return Run(m.t, "mariadb", m.client(sql)...) }

// Start starts a killed server again, on the same data and port.
func (m *MariaDB) Start() {
	m.process = exec.CommandContext(m.t.Context(), "/usr/sbin/mariadbd", append(m.options,
		"--bind-address=127.0.0.1", fmt.Sprint("--port=", m.port), "--socket="+filepath.Join(m.dir, "socket"), "--skip-name-resolve")...)
	require.NoError(m.t, m.process.Start())
	require.Eventually(m.t, func() bool {
		return exec.CommandContext(m.t.Context(), "mariadb", m.client("SELECT 1")...).Run() == nil
	}, Timeout, Timeout/1000, "MariaDB does not start")
}

// Kill is kill -9.
func (m *MariaDB) Kill() {
	if m.process != nil {
		_ = m.process.Process.Kill()
		_ = m.process.Wait()
	}
}
