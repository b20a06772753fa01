package parser

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMaskSecrets(t *testing.T) {
	for _, sql := range []string{
		"INSERT INTO FUNCTION s3('u', 'id', 'sesame') SELECT 'kept'",
		"BACKUP TABLE t TO S3('u', 'id', concat('sesame', '')) SETTINGS id = 'kept'",
		"BACKUP TABLE t TO File('kept') SETTINGS password = 'sesame'",
		"INSERT INTO t SELECT 'kept' FROM `mysql`(shop, password = $a$sesame$a$)",
		"CREATE TABLE t (a String DEFAULT 'kept') ENGINE = PostgreSQL('h', 'd', 't', 'u', 'sesame')",
		"CREATE DICTIONARY d (k String DEFAULT 'kept') SOURCE(HTTP(CREDENTIALS(USER 'u' PASSWORD 'sesame')))",
		"ALTER USER 'kept' IDENTIFIED BY 'sesame'",
		"SELECT 'kept', f('https://u:sesame@h/')",
	} {
		got := MaskSecrets(sql)
		assert.NotContains(t, got, "sesame")
		assert.Contains(t, got, "'kept'")
	}
}

func TestMaskMessage(t *testing.T) {
	for _, c := range [][3]string{
		{"", "from http://u:p@ss@h:80/a@b: 404", "from http://u:[HIDDEN]@h:80/a@b: 404"},
		{"", "from http://h:80/a@b", "from http://h:80/a@b"},
		{"SELECT * FROM mysql('h', 'a', '', 'a-b')", "database a has no user a-b", "database [HIDDEN] has no user [HIDDEN]"},
		{"SELECT 'kept', password = 'it''s'", `it's in 'kept', 'it\'s'`, "[HIDDEN] in 'kept', '[HIDDEN]'"},
		{"SELECT * FROM url('http://h/f?sig=1')", "no /f?sig=1 at http://h/f?sig=1.", "no /f?[HIDDEN] at [HIDDEN]."},
	} {
		assert.Equal(t, c[2], MaskMessage(c[1], c[0]))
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
