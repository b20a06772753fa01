package parser

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// longTokens are each longer than a window, and full of what would be ours outside them.
func longTokens() []string {
	const bait = " MATERIALIZED VIEW v REFRESH MODIFY QUERY view_refreshes "
	long := func(s string) string { return strings.Repeat(s, 700/len(s)) }
	return []string{
		"'" + long(bait) + "'", "'" + long(`\\`) + "'", "'" + long(`\'`) + bait + "'", "'" + long("''") + bait + "'",
		"`" + long("``\\`'") + bait + "`", `"` + long(bait) + `"`, "‘" + long(bait+"“") + "’", "x'" + long("4f") + "'", "b'" + long("01") + "'",
		"$$" + long(bait+"$") + " $$", "$a$" + long(bait+"$a") + " $a$", "/*" + long("/*/ */") + bait + "*/", "/* /*" + long("*") + "/" + bait + "*/",
		"--" + long(bait) + "\n", "# " + long("'") + "\n", long("name"), long("7"), long("1.5e+3, "), long("\u3000"),
	}
}

func TestAWindowChangesNoVerdict(t *testing.T) {
	check := func(sql string, window int) {
		got, err := streamLooksOurs(strings.NewReader(sql), make([]byte, window))
		require.NoError(t, err)
		require.Equal(t, looksOurs(sql, namesOurTable), got, "%d: %s", window, sql)
	}
	for _, token := range longTokens() {
		for window := 200; window < 240; window++ {
			for _, form := range []string{
				"SELECT @ FROM t", "SELECT @ FROM system.`view_refreshes`", "@ SYSTEM STOP VIEWS", "SELECT @ PARALLEL WITH " + hourly,
				"ALTER TABLE t DELETE WHERE @", "ALTER TABLE t DELETE WHERE @ , MODIFY REFRESH EVERY 1 DAY", "(( SELECT chrefresh( @ )))",
			} {
				check(strings.Replace(form, "@", token, 1), window)
			}
		}
	}
	for _, sql := range seeds() {
		if !strings.Contains(sql, "$") {
			check(sql, 200)
		}
	}
}

func TestWhatAWindowCannotTellIsRefused(t *testing.T) {
	for _, sql := range []string{"SELECT $a$ PARALLEL WITH " + hourly + strings.Repeat(" ", 1000), strings.Repeat("/*", 1000)} {
		ours, err := streamLooksOurs(strings.NewReader(sql), make([]byte, 200))
		require.NoError(t, err)
		assert.True(t, ours, sql)
	}
}

func TestParseLong(t *testing.T) {
	start := "SELECT '" + strings.Repeat("x", maxSize)
	_, err := ParseLong(start, strings.NewReader("' FROM system.view_refreshes"), nil)
	require.Equal(t, tooLong(), err)
	_, err = ParseLong(start, iotest.ErrReader(io.ErrUnexpectedEOF), nil)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	insert := "INSERT INTO t SELECT * FROM input('s String'), system.view_refreshes FORMAT TSV\n" + strings.Repeat("x\n", maxSize/2)
	read, err := ParseLong(insert, iotest.ErrReader(io.ErrUnexpectedEOF), nil)
	require.NoError(t, err)
	require.IsType(t, &Read{}, read)
}
