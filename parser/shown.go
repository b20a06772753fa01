package parser

import "github.com/chrefresh/chrefresh/internal/chsql"

// HasBareTime reports whether SQL has a word that can give the present time without parentheses.
func HasBareTime(sql string) bool {
	const names = "now today curdate current_date current_time current_timestamp localtime localtimestamp utc_timestamp"
	s := tokenize(sql, nil)
	for i, t := range s.tokens {
		if t.isName() && listed(t.value(), names) && !s.token(i-1).among(". AS") {
			return true
		}
	}
	return false
}

// DefinerOf gives the definer in a view's create_table_query, or "" if it has none.
func DefinerOf(createTableQuery string) string {
	c := tokenize(createTableQuery, nil).statement()
	head := c.findKeyword(0, c.stop, "AS")
	if c.at = c.findKeyword(0, head, "DEFINER ="); c.at == head {
		return ""
	}
	var s Security
	c.security(&s)
	return s.Definer
}

// ciphers are the functions that take a key.
const ciphers = "encrypt decrypt tryDecrypt aes_encrypt_mysql aes_decrypt_mysql HMAC"

// HidesExpression reports whether the server has masked arguments that may be any expression, a subquery too.
func HidesExpression(shown string) bool {
	s := tokenize(shown, nil)
	for i := range s.tokens {
		if s.hidesExpression(i) {
			return true
		}
	}
	return false
}

func (s *source) hidesExpression(i int) bool {
	if t := s.token(i); !t.isName() || !s.token(i+1).is("(") || !listed(t.value(), ciphers) {
		return false
	}
	end := s.partner[i+1]
	return s.find(i+2, end, func(j int) bool { return s.token(j).isString() && s.token(j).value() == chsql.Masked }) < end
}
