package parser

import "strings"

// Functions gives the distinct names that are called as functions, table
// functions included, or are handed to APPLY or to a higher-order function.
// Types and engines with arguments look the same, and are among them.
func Functions(sql string) []string {
	const syntax = "SELECT DISTINCT FROM JOIN ON USING PREWHERE WHERE BY HAVING AS AND OR NOT IN BETWEEN " +
		"CASE WHEN THEN ELSE UNION ALL EXCEPT INTERSECT WITH OVER LIMIT"
	s := tokenize(sql, nil)
	var names []string
	seen := map[string]bool{}
	for i := range s.tokens {
		for _, t := range s.calledAt(i) {
			if name := t.value(); !seen[name] && !t.among(syntax) {
				seen[name] = true
				names = append(names, name)
			}
		}
	}
	return names
}

// calledAt gives the functions that token i calls: itself, and what it is handed.
func (s *source) calledAt(i int) (called []token) {
	t := s.token(i)
	if t.kind != word && t.kind != quoted {
		return nil
	}
	if t.is("APPLY") {
		return s.bareName(i + 1)
	}
	if !s.token(i + 1).is("(") {
		return nil
	}
	called = []token{t}
	if isHigherOrder(t.value()) { // as in arrayMap(negate, a)
		if args := s.items(i + 1); len(args) > plainArguments(t.value()) && s.findKeyword(args[0].at, args[0].stop, "->") == args[0].stop {
			called = append(called, s.bareName(i+2)...)
		}
	}
	return called
}

// bareName gives the name at i, inside any parentheses, unless it starts a lambda.
func (s *source) bareName(i int) []token {
	for s.token(i).among("( +") {
		i++
	}
	if t := s.token(i); (t.kind == word || t.kind == quoted) && !s.token(i+1).is("->") {
		return []token{t}
	}
	return nil
}

func isHigherOrder(function string) bool {
	const names = "arrayAll arrayAvg arrayBottomK arrayCompact arrayCount arrayCumSum arrayCumSumNonNegative " +
		"arrayDifference arrayExists arrayFill arrayFilter arrayFirst arrayFirstIndex arrayFirstOrNull arrayFold " +
		"arrayLast arrayLastIndex arrayLastOrNull arrayMap arrayMax arrayMin arrayPartialReverseSort " +
		"arrayPartialSort arrayProduct arrayReverseFill arrayReverseSort arrayReverseSplit arraySort arraySplit " +
		"arraySum arrayTopK mapAll mapApply mapExists mapFilter mapPartialReverseSort mapPartialSort " +
		"mapReverseSort mapSort arrayMinIndex arrayMaxIndex arrayPackBitsToUInt64 arrayPackBitsToString " +
		"arrayPackBitsToFixedString arrayPackBitGroupsToUInt64 arrayPackBitGroupsToString arrayPackBitGroupsToFixedString"
	return listed(function, names)
}

// plainArguments is how many a higher-order function takes if it is handed no function.
func plainArguments(function string) int {
	if listed(function, "arrayPartialSort arrayPartialReverseSort mapPartialSort mapPartialReverseSort arrayTopK arrayBottomK") {
		return 2 // a limit comes first
	}
	return 1
}

// listed is among for a name, however it was quoted.
func listed(name, list string) bool { return token{kind: word, text: name}.among(list) }

func hasPrefixFold(name, prefix string) bool {
	return len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix)
}
