package parser

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

func TestJobStatement(t *testing.T) {
	got, err := JobStatement("-- why\r\n  optimize TABLE t ; \r\n")
	require.NoError(t, err)
	assert.Equal(t, "optimize TABLE t", got)
	for _, sql := range []string{"", " ; ", "SELECT 1; SELECT 2", "SELECT (1", "SELECT '1", "SELECT 1 PARALLEL WITH DROP TABLE t"} {
		_, err := JobStatement(sql)
		assert.Error(t, err, sql)
	}
}

func TestMutated(t *testing.T) {
	for sql, want := range map[string]chsql.Name{
		"alter table `a b`.t delete where 1": name("a b", "t"), "DELETE FROM t WHERE 1": name("", "t"),
		"UPDATE d.t SET a = 1 WHERE 1": name("d", "t"), "INSERT INTO t SELECT 1": {},
	} {
		got, ok := Mutated(sql)
		assert.Equal(t, want, got, sql)
		assert.Equal(t, !want.IsZero(), ok, sql)
	}
}
