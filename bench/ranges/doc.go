// Package ranges measures a range refresh against the built-in's full refresh,
// and against itself at ten times the history. It prints its own table:
//
//	go test ./bench/ranges -run '^$' -bench . -benchtime 1x -timeout 30m
package ranges
