package parser

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFixDatabase(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT DATABASE(), t.schema(), 'currentDatabase()'":  "SELECT  toString('d'), t.schema(), 'currentDatabase()'",
		"SELECT 1 FROM merge('^t'), merge('e', '^t')":         "SELECT 1 FROM merge('d', '^t'), merge('e', '^t')",
		"SELECT 1 FROM v(m = currentDatabase()), e.v(m = 1)":  "SELECT 1 FROM `d`.`v`(m =  toString('d')), e.v(m = 1)",
		"SELECT 1 FROM loop(t), loop(numbers(1)), numbers(1)": "SELECT 1 FROM loop(`d`.`t`), loop(numbers(1)), numbers(1)",
		"SELECT joinGet('j', 'v', 1), joinGet('e.j', 'v', 1)": "SELECT joinGet('d.j', 'v', 1), joinGet('e.j', 'v', 1)",
		"SELECT 1 FROM merge('', '^t'), cluster('c', '', t)":  "SELECT 1 FROM merge('d', '^t'), cluster('c', 'd', t)",
		"SELECT dictGet('x', 'v', 1), dictionary()":           "SELECT dictGet('x', 'v', 1), dictionary()",
	} {
		require.Equal(t, want, FixDatabase(sql, "d"))
	}
}
