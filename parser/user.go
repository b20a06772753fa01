package parser

import "github.com/chrefresh/chrefresh/internal/chsql"

// userFunctions name whoever sent the statement, whatever the definer of a view.
const userFunctions = "currentUser current_user session_user user authenticatedUser authUser"

func (s *source) callsUser(i int) bool {
	t := s.token(i)
	return t.isName() && s.has(i+1, "( )") && listed(t.value(), userFunctions) && !s.token(i-1).is(".")
}

// CallsUser reports whether SQL asks who sent the statement. Newer servers take two of
// the functions without parentheses.
func CallsUser(sql string) bool {
	s := tokenize(sql, nil)
	for i, t := range s.tokens {
		if s.callsUser(i) || t.among("current_user session_user") && !s.token(i-1).among(". AS") && !s.token(i+1).is(".") {
			return true
		}
	}
	return false
}

// FixUser puts a name for each call that asks who sent the statement.
func FixUser(sql, user string) string {
	s := tokenize(sql, nil)
	var edits []edit
	for i := range s.tokens {
		if s.callsUser(i) { // a bare string could be taken for a date or a number
			edits = append(edits, edit{i, i + 3, " toString(" + chsql.Literal(user) + ")"})
		}
	}
	return s.apply(0, len(sql), edits)
}
