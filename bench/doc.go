// Package bench owns the benchmarks that run the real binary. Each prints its
// own table, so run them once:
//
//	go test ./bench -run '^$' -bench . -benchtime 1x -timeout 30m
//
// They read the processes' use of CPU and memory from /proc, so they need Linux.
package bench
