package jobs

import (
	"testing"

	"github.com/stretchr/testify/assert"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

// masksWhatTheServerKnows only schedules the statements: none of them runs.
func masksWhatTheServerKnows(t *testing.T, s *tb.Stack) {
	t.Helper()
	for _, statement := range []string{
		"INSERT INTO t SELECT * FROM mysql('kept', d, t, 'u', 'sesame__')",
		"INSERT INTO t_@@YEAR@@ SELECT * FROM `postgresql`('kept', d, t, u, sesame__)",
		"INSERT INTO FUNCTION remote('kept', d.t, 'u', $a$sesame__@@YEAR@@$a$) VALUES (1)",
		"INSERT INTO t SELECT 'kept' FROM cluster('c', mysql(shop, password = 'sesame__'))",
		"ALTER TABLE t UPDATE x = decrypt('aes-256-ofb', x, 'sesame__') WHERE y = 'kept'",
		"CREATE TABLE t (a String) ENGINE = MaterializedPostgreSQL('kept', 'd', 't', 'u', 'sesame__')",
		"CREATE DATABASE m ENGINE = MySQL('kept', 'd', 'u', 'sesame__')",
		"CREATE DATABASE m ENGINE = MaterializedPostgreSQL('kept', 'd', 'u', 'sesame__')",
		"ALTER USER 'kept' IDENTIFIED BY 'sesame__'",
		// Some version shows each of these.
		"BACKUP TABLE t TO File('kept') SETTINGS password = 'sesame__'",
		"BACKUP TABLE t TO AzureBlobStorage('AccountKey=sesame__;', 'c', 'p') SETTINGS id = 'kept'",
		"INSERT INTO t SELECT 'kept' FROM s3('http://h/x', 'id', 'key', 'sesame__', 'CSV')",
		"INSERT INTO t SELECT 'kept' FROM redis('h', 'k', 'k String', 0, 'sesame__')",
		"INSERT INTO t SELECT 'kept' FROM odbc('DSN=a;PWD=sesame__', 'd', 't')",
		"CREATE TABLE t (a String DEFAULT 'kept') ENGINE = Kafka SETTINGS kafka_sasl_password = 'sesame__'",
		"CREATE DICTIONARY d (k String DEFAULT 'kept') PRIMARY KEY k SOURCE(HTTP(CREDENTIALS(USER 'u' PASSWORD 'sesame__'))) LAYOUT(FLAT()) LIFETIME(0)",
		"SELECT 'kept' SETTINGS format_avro_schema_registry_url = 'http://u:sesame__@h'",
	} {
		s.Exec(schedule("d.secret", rarely, statement))
		shown := s.Text("SHOW CREATE d.secret")
		assert.NotContains(t, shown, "sesame")
		assert.Contains(t, shown, "kept")
	}
	s.Exec(schedule("d.plain", rarely, "SELECT 'a', @@DATE@@ -- b\nFROM cluster('c', d.src) WHERE passwordless = 'd' AND ts > now() - INTERVAL '1 day' "+
		"AND dateDiff('day', DATE '2026-01-01', CAST(ts, 'Date')) > 0 SETTINGS join_algorithm = 'hash'"))
	assert.NotContains(t, s.Text("SHOW CREATE d.plain"), "HIDDEN")

	message := s.Fails(62, schedule("d.typo", rarely, "INSERT INTO t SELEKT * FROM mysql('h', d, t, 'u', 'sesame__')"))
	assert.Contains(t, message, "SELEKT")
	assert.NotContains(t, message, "sesame")
}
