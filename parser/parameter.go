package parser

import (
	"github.com/chrefresh/chrefresh/internal/chsql"
)

// joinParameters makes one token of each {name:Type}.
func (s *source) joinParameters() {
	joined := s.tokens[:0]
	for i := 0; i < len(s.tokens); i++ {
		t := s.tokens[i]
		if last := s.parameterEnd(i); last > i {
			t = token{kind: parameter, text: s.span(i, last+1), pos: t.pos}
			i = last
		}
		joined = append(joined, t)
	}
	s.tokens = joined
}

// parameterEnd is the index of the brace that ends a parameter at i, or i. The
// type has to balance, since the proofs do not look into a parameter.
func (s *source) parameterEnd(i int) int {
	if !s.token(i).is("{") || s.token(i+1).kind != word || !s.token(i+2).is(":") || s.token(i+3).kind != word {
		return i
	}
	depth := 0
	for j := i + 1; depth >= 0; j++ {
		switch t := s.token(j); {
		case t.is("}") && depth == 0:
			return j
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case t.kind == literal || t.kind == quoted || t.kind == number || t.among(", = - . :"):
		case t.kind != word || t.text[0] == '$':
			return i
		}
	}
	return i
}

// declaration splits a parameter.
func (t token) declaration() (name, dataType string) {
	l := lexer{sql: t.text[:len(t.text)-1], pos: 1}
	name = l.next().text
	l.next()
	start := l.next().pos
	for l.next().kind != end {
		continue
	}
	return name, t.text[start:l.previous.after()]
}

func (t token) isNameParameter() bool {
	if t.kind != parameter {
		return false
	}
	_, dataType := t.declaration()
	return dataType == "Identifier"
}

func (t token) isValueParameter() bool { return t.kind == parameter && !t.isNameParameter() }
func (t token) isName() bool           { return t.kind == word || t.kind == quoted || t.isNameParameter() }
func (t token) isString() bool         { return t.kind == literal || t.isValueParameter() }

// value is what the name or string at i stands for, with a parameter looked up.
func (s *source) value(i int) (string, error) {
	t := s.token(i)
	if t.kind != parameter {
		return t.value(), nil
	}
	name, dataType := t.declaration()
	value, ok := s.params[name]
	switch {
	case !ok:
		return "", chsql.Errorf(chsql.UnknownQueryParameter, "Substitution %s is not set", chsql.Identifier(name))
	case dataType == "Identifier" && value == "":
		return "", chsql.Errorf(chsql.BadQueryParameter, "Substitution %s is empty, and a name cannot be", chsql.Identifier(name))
	case dataType == "Identifier" || isComposite(dataType):
		return value, nil // the server takes a name as it is; an array has escapes of its own
	}
	return unescape(value, ""), nil
}

func isComposite(dataType string) bool {
	l := lexer{sql: dataType}
	return l.next().among("Array Tuple Map Nested")
}

// filling is the text that takes the place of the parameter at i.
func (s *source) filling(i int, inSettings bool) (string, error) {
	value, err := s.value(i)
	if err != nil {
		return "", err
	}
	t := s.token(i)
	name, dataType := t.declaration()
	var text string
	switch {
	case dataType == "Identifier":
		text = chsql.Identifier(value)
	case dataType == "String" || inSettings: // a setting takes no expression
		text = chsql.Literal(value)
	case s.params[name] == `\N`:
		text = "CAST(NULL, " + chsql.Literal(dataType) + ")"
	default:
		text = "CAST(" + chsql.Literal(value) + ", " + chsql.Literal(dataType) + ")"
	}
	// Touching a word or a quote, the text would join it.
	if before := s.token(i - 1); before.after() == t.pos && before.kind != symbol {
		text = " " + text
	}
	if next := s.token(i + 1); next.pos == t.after() && next.kind != symbol && next.kind != end {
		text += " "
	}
	return text, nil
}

// fillings are the edits that fill in the parameters among the tokens [from, to).
// Those that cannot be filled are left out, and the error is the first one's.
func (s *source) fillings(from, to int) (edits []edit, first error) {
	inSettings, size := false, 0
	for i := from; i < to; i++ {
		switch t := s.token(i); {
		case s.startsSettings(i):
			inSettings = true
		case t.among(") SELECT WITH AS FROM"):
			inSettings = false
		case t.kind == parameter:
			text, err := s.filling(i, inSettings)
			if size += len(text); size > maxSize { // a value may be used many times
				return nil, tooLong()
			}
			if err == nil {
				edits = append(edits, edit{i, i + 1, text})
			} else if first == nil {
				first = err
			}
		}
	}
	return edits, first
}

func (s *source) startsSettings(i int) bool {
	return s.keyword(i, "SETTINGS") && s.token(i+1).isName() && s.token(i+2).is("=")
}

// edited is span with edits.
func (s *source) edited(from, to int, edits []edit) string {
	if from >= to {
		return ""
	}
	return s.apply(s.token(from).pos, s.token(to-1).after(), edits)
}
