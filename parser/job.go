package parser

import (
	"strings"

	"github.com/chrefresh/chrefresh/internal/view"
)

// JobStatement proves that sql is one statement for the server, and gives it
// without the blanks, comments and semicolon around it.
func JobStatement(sql string) (string, error) {
	s, err := tokenizeWithin(sql)
	if err != nil {
		return "", err
	}
	c := s.statement()
	if c.done() {
		return "", view.Errorf(view.SyntaxError, "The job's statement is empty")
	}
	if err := c.prove(0, c.stop); err != nil {
		return "", err
	}
	if c.refuseParallel("a job's statement"); c.err != nil {
		return "", c.err
	}
	return c.span(0, c.stop), nil
}

// Mutated gives the table of an ALTER, a DELETE or an UPDATE, which may go on in
// the background after the statement has ended.
func Mutated(sql string) (table view.Name, ok bool) {
	c := tokenize(sql, nil).statement()
	if !c.accept("ALTER TABLE") && !c.accept("DELETE FROM") && !c.accept("UPDATE") {
		return table, false
	}
	table = c.name()
	return table, c.err == nil
}

// MaskSecrets hides the strings of a statement that could be passwords or keys.
// The server does this only for the statements that it stores, so here more is
// hidden rather than less.
func MaskSecrets(sql string) string {
	s := tokenize(sql, nil)
	var edits []edit
	hiddenUntil := -1
	for i, t := range s.tokens {
		switch {
		case t.isName() && s.token(i+1).is("(") && takesSecrets(t.value()):
			hiddenUntil = max(hiddenUntil, s.partner[i+1])
		case t.is("IDENTIFIED"), t.isName() && s.has(i+1, "COLLECTION") && t.is("NAMED"):
			hiddenUntil = len(s.tokens)
		case !t.isString():
		case i < hiddenUntil, namesSecret(s.token(i - 1)), s.token(i-1).is("=") && namesSecret(s.token(i-2)), hasLogin(t.text):
			edits = append(edits, edit{i, i + 1, "'[HIDDEN]'"})
		}
	}
	return s.apply(0, len(sql), edits)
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
