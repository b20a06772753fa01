package parser

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

func TestATablesPartsAreNotFoundInItsStringsOrNames(t *testing.T) {
	table, err := ParseTable("CREATE TABLE d.t (`a` Date COMMENT ' ALIAS now() TTL ', `ttl` Tuple(alias UInt8) DEFAULT ttl, " +
		"`b` UInt8 ALIAS if(a, 1, 2) COMMENT 'c', `c` Date32 CODEC(ZSTD(1)) TTL a + 1, INDEX i a TYPE minmax) " +
		"ENGINE = ReplicatedMergeTree(' PARTITION BY a ORDER BY ', 'r') ORDER BY (a, ' TTL ') SETTINGS x = 1 COMMENT ' PARTITION BY b'")
	require.NoError(t, err)
	var columns []Column
	for _, e := range table.Elements {
		columns = append(columns, e.Definition())
	}
	assert.Equal(t, []Column{{Type: "Date"}, {Type: "Tuple(alias UInt8)"}, {Type: "UInt8", Alias: "if(a, 1, 2)"}, {Type: "Date32", HasTTL: true}, {}}, columns)
	for keywords, want := range map[string]string{"PARTITION BY": "", "TTL": "", "ORDER BY": "(a, ' TTL ')", "SETTINGS": "x = 1"} {
		assert.Equal(t, want, table.Clause(keywords), keywords)
	}
	for text, want := range map[string]bool{"JSON": true, "Array(JSON(a UInt8))": true, "Enum8('JSON' = 1)": false, "Tuple(JSON UInt8)": false} {
		assert.Equal(t, want, HasType(text, "JSON"), text)
	}
	for expression, want := range map[string]bool{"a": true, "`a`": true, "a + 1": false, "toDate(a)": false, "'a'": false, "": false} {
		assert.Equal(t, want, IsColumn(expression, "a"), expression)
	}
}

func TestDefaultsOfATable(t *testing.T) {
	for storage, want := range map[string]string{
		"": "ENGINE = MergeTree ORDER BY tuple()", "PARTITION BY x": "ENGINE = MergeTree ORDER BY tuple() PARTITION BY x",
		"primary key x": "ENGINE = MergeTree primary key x", "ENGINE = Log": "ENGINE = Log",
	} {
		table, err := ParseTable("CREATE TABLE t (x UInt8) " + storage)
		require.NoError(t, err)
		assert.Equal(t, want, table.WithDefaults().Storage)
	}
}

func TestTheHeadOfAMaterializedView(t *testing.T) {
	for text, want := range map[string]MaterializedView{
		"REFRESH EVERY 1 DAY APPEND TO d.`to` (x UInt8) AS SELECT 1": {To: chsql.Name{Database: "d", Table: "to"}, Appends: true},
		"TO INNER UUID 'u' (append UInt8) ENGINE = Log AS SELECT 1":  {},
		"(x Date) ENGINE = MergeTree TTL x TO DISK 'a' AS SELECT 1":  {},
	} {
		got, err := ParseMaterializedView("CREATE MATERIALIZED VIEW d.v " + text)
		require.NoError(t, err)
		assert.Len(t, got.Elements, 1)
		got.Elements = nil
		assert.Equal(t, want, got, text)
	}
}

func TestChangingATablesText(t *testing.T) {
	parse := func(text string) Table {
		table, err := ParseTable("CREATE TABLE t " + text)
		require.NoError(t, err)
		return table
	}
	table := parse("(`a b` Decimal(10, 1) DEFAULT 1 CODEC(ZSTD(1)), c UInt8) ENGINE = ReplicatedMergeTree('p', 'r') ORDER BY c TTL f(c)")
	assert.Equal(t, "`a b` String DEFAULT 1 CODEC(ZSTD(1))", table.Retyped(map[string]string{"a b": "String"}).Elements[0].Text)
	assert.Equal(t, map[string]string{"a b": "Decimal(10, 1)", "c": "UInt8"}, Types(table.Elements))
	assert.Equal(t, "(`a b` Decimal(10, 1) DEFAULT 1 CODEC(ZSTD(1))) TTL f(c)", table.Beyond(parse("(c  UInt8) ENGINE = MergeTree ORDER BY c TTL g(c)")).Shape())
}

func TestOnlyTheLoginsOfSourcesAreSealed(t *testing.T) {
	sealed, unseal := SealLogins("SELECT 'a://b:c@d' FROM URL('http://ali:se@same@host/x', CSV), url('http://host')")
	assert.Equal(t, "SELECT 'a://b:c@d' FROM URL("+chsql.Sealed("'http://ali:se@same@host/x'")+", CSV), url('http://host')", sealed)
	assert.Equal(t, "FROM url('http://ali:[HIDDEN]@host/x', CSV)", unseal("FROM url(decrypt('aes-192-ofb', '[HIDDEN]'), CSV)"))
}
