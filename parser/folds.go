package parser

import (
	"cmp"
	"slices"
)

// Fold is one way in which a table makes one row of several, or none.
type Fold struct {
	Cause string   // as in "The engine SummingMergeTree"
	Keys  []string // rows stay apart if they differ in one of these expressions
}

// Folds reads a table as it was typed, or as the server shows it.
func (t Table) Folds() (folds []Fold) {
	partition, order, arguments := t.Local().keys()
	add := func(cause string, keys ...string) {
		folds = append(folds, Fold{cause, slices.Concat(partition, keys)})
	}
	switch cause := "The engine " + t.Engine; t.Local().Engine {
	case "MergeTree", "":
	case "GraphiteMergeTree": // it rounds the times, as far as the server's configuration says
		add(cause)
	case "VersionedCollapsingMergeTree": // its version is a part of the key
		add(cause, append(order, arguments[max(0, len(arguments)-1):]...)...)
	default:
		add(cause, order...)
	}
	if unique := t.Clause("UNIQUE KEY"); unique != "" {
		add("UNIQUE KEY", keyParts(unique)...)
	}
	c := tokenize(t.Clause("TTL"), nil).statement()
	for c.at = c.findKeyword(c.at, c.stop, "GROUP BY"); c.accept("GROUP BY"); c.at = c.findKeyword(c.at, c.stop, "GROUP BY") {
		var keys []string
		for more := true; more; more = c.accept(",") {
			start := c.at
			c.expression()
			keys = append(keys, keyParts(c.span(start, c.at))...)
		}
		add("TTL … GROUP BY", keys...)
	}
	return folds
}

// Order gives the parts of the sorting key.
func (t Table) Order() []string {
	_, order, _ := t.Local().keys()
	return order
}

// keys gives the parts of the partition key and the sorting key, and the engine's own arguments.
func (t Table) keys() (partition, order, arguments []string) {
	// The syntax of 18.16 is (date, [sampling key,] key, granularity, …).
	isNumber := func(text string) bool { return tokenize(text, nil).token(0).kind == number }
	if i := slices.IndexFunc(t.EngineArgs, isNumber); i >= 2 {
		return []string{"toYYYYMM(" + t.EngineArgs[0] + ")"}, keyParts(t.EngineArgs[i-1]), t.EngineArgs[i+1:]
	}
	order = keyParts(cmp.Or(t.Clause("ORDER BY"), t.Clause("PRIMARY KEY")))
	for _, e := range t.Elements { // a primary key is the start of the sorting key, or all of it
		s := tokenize(e.Text, nil)
		switch at := s.findKeyword(0, len(s.tokens), "PRIMARY KEY"); {
		case at == 0:
			order = append(order, keyParts(s.span(2, len(s.tokens)))...)
		case at < len(s.tokens):
			order = append(order, s.span(0, 1))
		}
	}
	return keyParts(t.Clause("PARTITION BY")), order, t.EngineArgs
}

// keyParts takes a tuple apart, and leaves the directions out.
func keyParts(key string) (parts []string) {
	s := tokenize(key, nil)
	open, stop := 0, len(s.tokens)
	if stop > 1 && s.token(stop-1).among("ASC DESC ASCENDING DESCENDING") {
		stop--
	}
	if s.token(0).is("tuple") {
		open = 1
	}
	switch {
	case stop == 0:
		return nil
	case !s.token(open).is("(") || s.over(open) != stop:
		return []string{s.span(0, stop)}
	}
	for _, item := range s.items(open) {
		parts = append(parts, keyParts(s.span(item.at, item.stop))...)
	}
	return parts
}
