package parser

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

var urlPassword = regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]*@`)

// MaskUnshown hides the values of a job's statement that are missing from shown, which is the
// server's text of it with the macros of a slot. If that is "", it hides all of them.
func MaskUnshown(statement string, slot time.Time, shown string) string {
	s := tokenize(statement, nil)
	secrets := Unshown(expanded(statement, slot), shown)
	return s.masked(slices.DeleteFunc(s.values(), func(i int) bool {
		_, secret := slices.BinarySearch(secrets, tokenize(expanded(s.token(i).text, slot), nil).token(0).value())
		return !secret
	}))
}

func expanded(text string, slot time.Time) string {
	if whole, err := view.Expand(text, slot); err == nil {
		return whole
	}
	return text
}

// Unshown gives the values that a statement has more often than its masked text, sorted. It
// counts them, since a password may be the same as the user's name.
func Unshown(statement, masked string) (secrets []string) {
	s, surplus := tokenize(withoutData(statement), nil), map[string]int{}
	for _, t := range s.tokens {
		surplus[strings.ToLower(t.value())]++
	}
	for _, t := range tokenize(masked, nil).tokens {
		surplus[strings.ToLower(t.value())]--
	}
	for _, i := range s.values() {
		if value := s.token(i).value(); surplus[strings.ToLower(value)] > 0 {
			secrets = append(secrets, value)
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// values gives the places of the strings, and of the numbers and names that are a whole
// argument, which the server takes for a password as well.
func (s *source) values() (places []int) {
	for i, t := range s.tokens {
		before, after := s.token(i-1), s.token(i+1)
		isArgument := before.among("( , =") && after.among(", )") || before.is("PASSWORD")
		if t.isString() || isArgument && (t.isName() || t.kind == number) {
			places = append(places, i)
		}
	}
	return places
}

func (s *source) masked(places []int) string {
	edits := make([]edit, len(places))
	for n, i := range places {
		edits[n] = edit{i, i + 1, chsql.Literal(chsql.Masked)}
	}
	return s.apply(0, len(s.sql), edits)
}

// MaskArguments hides every string that stands where a password could. It spares those
// whose text is a matter of syntax, as in INTERVAL '1 day'.
func MaskArguments(sql string) string {
	s := tokenize(sql, nil)
	return s.masked(slices.DeleteFunc(s.values(), func(i int) bool {
		return !s.token(i).isString() || !s.token(i-1).among("( , = || BY PASSWORD") || s.token(i+1).is("FROM")
	}))
}

// SealLogins seals the addresses with a password that a query gives to url(), which servers up
// to 25.8 would show. unseal puts them, masked, into the query as the server shows it.
func SealLogins(query string) (sealed string, unseal func(shown string) string) {
	s := tokenize(query, nil)
	var edits []edit
	var masked []string
	until := -1
	for i, t := range s.tokens {
		if t.isName() && s.token(i+1).is("(") && listed(t.value(), "url urlCluster") {
			until = max(until, s.partner[i+1])
		} else if i < until && t.isString() && urlPassword.MatchString(t.text) {
			edits, masked = append(edits, edit{i, i + 1, chsql.Sealed(t.text)}), append(masked, MaskMessage(chsql.Literal(t.value())))
		}
	}
	return s.apply(0, len(query), edits), func(shown string) string {
		parts := strings.SplitN(shown, "decrypt("+chsql.SealMode+", "+chsql.Literal(chsql.Masked)+")", len(masked)+1)
		for i := range len(parts) - 1 {
			parts[i] += masked[i]
		}
		return strings.Join(parts, "")
	}
}

// MaskMessage hides what an exception of the server quotes of some values, and the password of any URL.
func MaskMessage(message string, values ...string) string {
	var secrets []string
	for _, value := range values {
		_, urlQuery, _ := strings.Cut(value, "?")
		secrets = append(secrets, value, urlQuery, strings.Trim(chsql.Literal(value), "'"))
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		message = maskWord(message, secret)
	}
	return urlPassword.ReplaceAllString(message, "${1}"+chsql.Masked+"@")
}

// maskWord spares longer words, or a secret of one letter would garble the message.
func maskWord(message, word string) string {
	if word == "" {
		return message
	}
	joins := func(text string, i int) bool {
		return i >= 0 && i < len(text) && text[i] <= unicode.MaxASCII && unicode.IsLetter(rune(text[i]))
	}
	parts := strings.Split(message, word)
	var masked strings.Builder
	masked.WriteString(parts[0])
	for i, after := range parts[1:] {
		if before := parts[i]; joins(before, len(before)-1) && joins(word, 0) || joins(word, len(word)-1) && joins(after, 0) {
			masked.WriteString(word + after)
		} else {
			masked.WriteString(chsql.Masked + after)
		}
	}
	return masked.String()
}
