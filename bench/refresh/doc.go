// Package refresh owns the benchmarks of refreshes: beside ClickHouse's own
// scheduler on one server, and with many views.
package refresh
