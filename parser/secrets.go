package parser

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

var urlPassword = regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]*@`)

// MaskSecrets hides the strings of a statement that could be passwords or keys.
// The server does this only for the statements that it stores, so here more is
// hidden rather than less.
func MaskSecrets(sql string) string {
	s := tokenize(sql, nil)
	var edits []edit
	for _, i := range s.secrets(false) {
		edits = append(edits, edit{i, i + 1, chsql.Literal(chsql.Masked)})
	}
	return s.apply(0, len(sql), edits)
}

// Sealed gives an expression for a string's literal that the server masks in all its tables
// and logs, as it does whatever encrypt is given. That is the only purpose: the key protects nothing.
func Sealed(literal string) string {
	const key = "'000000000000000000000000'"
	return "decrypt(" + sealMode + ", encrypt(" + sealMode + ", " + literal + ", " + key + "), " + key + ")"
}

const sealMode = "'aes-192-ofb'"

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
			edits, masked = append(edits, edit{i, i + 1, Sealed(t.text)}), append(masked, MaskMessage(chsql.Literal(t.value()), ""))
		}
	}
	return s.apply(0, len(query), edits), func(shown string) string {
		parts := strings.SplitN(shown, "decrypt("+sealMode+", "+chsql.Literal(chsql.Masked)+")", len(masked)+1)
		for i := range len(parts) - 1 {
			parts[i] += masked[i]
		}
		return strings.Join(parts, "")
	}
}

// MaskMessage hides what an exception of the server quotes of a statement's
// secrets, and the password of any URL. The statement may be empty.
func MaskMessage(message, statement string) string {
	s := tokenize(statement, nil)
	var secrets []string
	for _, i := range s.secrets(false) {
		value := s.token(i).value()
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

// HasSecret reports whether MaskSecrets would hide more than the address and the
// format in a short call of url, remote or cluster.
func HasSecret(sql string) bool { return len(tokenize(sql, nil).secrets(true)) > 0 }

// isShortCall reports whether such a call begins at i, with no room for a password.
func (s *source) isShortCall(i int) bool {
	if !listed(s.token(i).value(), "url remote remoteSecure cluster clusterAllReplicas") {
		return false
	}
	commas := 0
	for _, t := range s.tokens[i:min(len(s.tokens), max(i, s.partner[i+1]))] {
		if t.is(",") {
			commas++
		}
	}
	return commas <= 2
}

// secrets gives the places of the strings to hide.
func (s *source) secrets(spareShortCalls bool) (places []int) {
	hiddenUntil := -1
	for i, t := range s.tokens {
		switch {
		case t.isName() && s.token(i+1).is("(") && takesSecrets(t.value()) && (!spareShortCalls || !s.isShortCall(i)):
			hiddenUntil = max(hiddenUntil, s.partner[i+1])
		case t.is("IDENTIFIED"), t.isName() && s.has(i+1, "COLLECTION") && t.is("NAMED"):
			hiddenUntil = len(s.tokens)
		case !t.isString():
		case i < hiddenUntil, namesSecret(s.token(i - 1)), s.token(i-1).is("=") && namesSecret(s.token(i-2)), hasLogin(t.text):
			places = append(places, i)
		}
	}
	return places
}

// takesSecrets knows the functions and engines that reach other systems or take a key.
func takesSecrets(name string) bool {
	const prefixes = "mysql postgresql materializedMySQL materializedPostgreSQL mongodb redis remote cluster s3 gcs oss cosn " +
		"azure iceberg deltaLake dataLake hudi paimon jdbc odbc externalDistributed arrowFlight ytsaurus kafka nats rabbitMQ " +
		"encrypt decrypt tryDecrypt aes_ hmac"
	for prefix := range strings.SplitSeq(prefixes, " ") {
		if hasPrefixFold(name, prefix) {
			return true
		}
	}
	return listed(name, "url urlCluster disk source headers")
}

func namesSecret(t token) bool {
	name := strings.ToLower(t.text)
	return t.isName() && (strings.Contains(name, "password") || strings.Contains(name, "secret") || strings.HasSuffix(name, "_token"))
}

// hasLogin finds user:password@ in a URL.
func hasLogin(text string) bool {
	_, rest, isURL := strings.Cut(text, "://")
	return isURL && strings.Contains(rest, "@")
}
