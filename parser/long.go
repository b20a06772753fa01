package parser

import (
	"errors"
	"io"
	"strings"
	"unsafe"
)

const (
	windowSize = 256 << 10
	// lookahead is more than the lexer reads past a token to see that it has ended.
	lookahead = 8
	// keptEnd is how much stays of the end of a token that is longer than the window.
	keptEnd = 4 * lookahead
)

// ParseLong is Parse for a statement of which only the first MiB is in memory. Such a one is
// ours only if inline data makes it long, and then the result stands for its start alone.
func ParseLong(start string, rest io.Reader, params map[string]string) (Statement, error) {
	if len(withoutData(start)) < cutSize {
		return Parse(start, params)
	}
	ours, err := streamLooksOurs(io.MultiReader(strings.NewReader(start), rest), make([]byte, windowSize))
	if ours {
		return nil, tooLong()
	}
	return nil, err
}

// streamLooksOurs is looksOurs for a text that passes through a window.
func streamLooksOurs(text io.Reader, window []byte) (bool, error) {
	var s skeleton
	var l lexer
	for held, inHeredoc := 0, false; ; {
		n, atEnd, err := fill(text, window[held:])
		if err != nil {
			return false, err
		}
		sql := unsafe.String(&window[0], held+n)     // what outlasts this round is copied
		if inHeredoc && atEnd && opensHeredoc(sql) { // it was a name after all, and what followed is gone
			return true, nil
		}
		rest := s.take(&l, sql, atEnd)
		if ours := s.lost || looksOurs(s.text, namesOurTable); ours || atEnd {
			return ours, nil
		}
		inHeredoc = inHeredoc && len(rest) == len(sql)
		if len(rest) > len(window)/2 {
			inHeredoc = opensHeredoc(rest)
			if rest = shorten(rest); len(rest) > len(window)/2 {
				return true, nil
			}
		}
		l.previous.text = strings.Clone(l.previous.text[:min(len(l.previous.text), keptEnd)])
		held = copy(window, rest)
	}
}

// fill differs from io.ReadFull in that a source which breaks off has not ended.
func fill(from io.Reader, b []byte) (n int, atEnd bool, err error) {
	for n < len(b) && err == nil {
		var got int
		got, err = from.Read(b[n:])
		n += got
	}
	if errors.Is(err, io.EOF) {
		return n, true, nil
	}
	return n, false, err
}

// skeleton is a short text of which looksOurs says what it would of the long one.
type skeleton struct {
	text string
	lead int  // the number of the statement's first tokens in it
	lost bool // the lexer has given up

	inView, defines, modifies, reads bool
}

// take reads the tokens that have certainly ended, and gives the rest.
func (s *skeleton) take(l *lexer, sql string, atEnd bool) string {
	for sql != "" {
		k, n := end, blankLength(sql)
		if n == 0 && !atEnd && opensHeredoc(sql) {
			break
		} else if n == 0 {
			k, n = l.scan(sql)
		}
		if !atEnd && n+lookahead > len(sql) {
			break
		}
		if k != end {
			t := token{kind: k, text: sql[:n]}
			s.add(l.previous, t)
			l.previous = t
		}
		sql = sql[n:]
	}
	return sql
}

func (s *skeleton) add(previous, t token) {
	const lead = 3 // as far as startsOurs looks
	if s.lead < lead && (s.lead > 0 || !t.is("(")) {
		s.lead++
		if t.kind == word && len(t.text) <= keptEnd || t.is("(") {
			s.text += t.text + " "
		} else {
			s.text += "0 "
		}
	}
	note := func(seen *bool, words string) {
		if !*seen {
			*seen, s.text = true, s.text+words+" "
		}
	}
	switch {
	case t.kind == excess:
		s.lost = true
	case !t.isName():
	case s.inView && t.is("REFRESH"):
		note(&s.defines, "MATERIALIZED VIEW REFRESH")
	case previous.is("MATERIALIZED") && t.is("VIEW"):
		s.inView = true
	case previous.is("MODIFY") && t.among(ourModifications):
		note(&s.modifies, "MODIFY "+t.text)
	case isOurName(t):
		note(&s.reads, t.value())
	}
}

// heredocTag is the $tag$ with which a text starts, if any.
func heredocTag(sql string) string {
	if sql[0] != '$' {
		return ""
	}
	if n := skip(sql, 1, isWordByte); n < len(sql) && sql[n] == '$' {
		return sql[:n+1]
	}
	return ""
}

func opensHeredoc(sql string) bool {
	tag := heredocTag(sql)
	return tag != "" && !strings.Contains(sql[len(tag):], tag)
}

// shorten takes the middle out of a token or a comment that lasts until about the end of the
// text. What is left ends where that would have. A digit is at home in each of them.
func shorten(sql string) string {
	tag := heredocTag(sql)
	from, to := len(tag), max(len(tag), len(sql)-keptEnd-len(tag))
	switch {
	case tag != "":
	case strings.IndexByte("'\"`", sql[0]) >= 0:
		i := 1
		for ; i < to; i++ {
			if sql[i] == '\\' || sql[i] == sql[0] {
				i++
			}
		}
		from, to = 1, i
	case strings.HasPrefix(sql, "/*"):
		i, depth := 0, 0
		for ; i < to; i++ {
			switch sql[i : i+2] {
			case "/*":
				depth, i = depth+1, i+1
			case "*/":
				depth, i = depth-1, i+1
			}
		}
		return strings.Repeat("/*", depth) + "0" + sql[i:]
	default:
		from = len("‘") // the longest opening
	}
	return sql[:from] + "0" + sql[to:]
}
