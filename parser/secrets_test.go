package parser

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMaskUnshown(t *testing.T) {
	slot := time.Date(2026, 3, 5, 0, 0, 0, 0, time.UTC)
	for _, c := range [][3]string{
		{"select f('a', b, 1), @@DATE@@", "select f('a', b, 1), '2026-03-05' (stage: Complete)", "select f('a', b, 1), @@DATE@@"},
		{"select f('u', $$u$$, 'x@@YEAR@@')", "SELECT f('u', '[HIDDEN]', 'x2026')", "select f(*, *, 'x@@YEAR@@')"},
		{"select f(h, 123, 'p@@YEAR@@', `p`)", "SELECT f(h, '[HIDDEN]')", "select f(h, *, *, *)"},
		{"INSERT INTO FUNCTION f('p') VALUES ('a')", "INSERT INTO FUNCTION f('[HIDDEN]') FORMAT Values", "INSERT INTO FUNCTION f(*) VALUES ('a')"},
		{"select 'a', f(b) FROM t", "", "select *, f(*) FROM t"},
		{"select 'a', 'b'", "select 'a', '", "select 'a', *"},
	} {
		assert.Equal(t, strings.ReplaceAll(c[2], "*", "'[HIDDEN]'"), MaskUnshown(c[0], slot, c[1]))
	}
}

func TestMaskMessage(t *testing.T) {
	for _, c := range [][3]string{
		{"", "from http://u:p@ss@h:80/a@b: 404", "from http://u:[HIDDEN]@h:80/a@b: 404"},
		{"", "from http://h:80/a@b", "from http://h:80/a@b"},
		{"SELECT * FROM redis('h', 'a', '', 'a-b')", "database a has no user a-b", "database [HIDDEN] has no user [HIDDEN]"},
		{"SELECT 'kept', password = 'it''s'", `it's in 'kept', 'it\'s'`, "[HIDDEN] in 'kept', '[HIDDEN]'"},
		{"SELECT * FROM url('http://h/f?sig=1')", "no /f?sig=1 at http://h/f?sig=1.", "no /f?[HIDDEN] at [HIDDEN]."},
	} {
		assert.Equal(t, c[2], MaskMessage(c[1], Unshown(c[0], MaskMissed(c[0]))...))
	}
}

func TestHasSecretSparesCallsWithNoRoomForOne(t *testing.T) {
	for source, want := range map[string]bool{
		"t": false, "url('http://h/x', CSV, 'a UInt8, b UInt8')": false, "remote('h', d.t)": false, "cluster('c', 'd', 't')": false,
		"url('http://u:p@h/x', CSV, 'a UInt8')": true, "REMOTE('h', d.t, 'u', 'p')": true, "mysql('h', 'd', 't', 'u', 'p')": true,
		"url('http://h/x', headers('a' = 'b'))": true, "remote('h', password = 'p')": true, "url('http://h/x'": false,
	} {
		assert.Equal(t, want, HasSecret("SELECT * FROM "+source), source)
	}
}
