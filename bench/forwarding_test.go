package bench

import (
	"context"
	"flag"
	"regexp"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

//nolint:gochecknoglobals // flags
var (
	rounds = flag.Int("rounds", 3, "how often each load takes each route")
	only   = flag.String("loads", "", "a pattern for the names of the loads to run")
)

const (
	gigabyte = 1 << 27 // rows of 8 bytes
	queries  = 1024
)

func startServer(b *testing.B) *testbed.Server {
	server := testbed.StartServer(b, testbed.Config{ConfigXML: "<max_connections>6000</max_connections>"})
	testbed.Connect(b, server.Addr).Exec("CREATE DATABASE d", "CREATE TABLE d.sink (n UInt64) ENGINE = Null",
		"CREATE TABLE d.points ENGINE = MergeTree ORDER BY n AS "+numbers(100_000))
	return server
}

// ratio compares each round with itself, which cancels the machine's drift.
func ratio(a, b []float64) float64 {
	ratios := make([]float64, len(a))
	for i := range a {
		ratios[i] = a[i] / b[i]
	}
	return testbed.Median(ratios)
}

func BenchmarkForwarding(b *testing.B) {
	const direct, haproxy, proxy = 0, 1, 2
	server := startServer(b)
	routes := []route{{addr: server.Addr, httpAddr: server.HTTPAddr}, throughHaproxy(b, server), throughProxy(b, server)}
	nativePoint, webPoint := nativeSelect(pointQuery, 1, ch.CompressionLZ4), request(pointQuery, noBody, 2)

	figures := testbed.NewFigures(b, "forwarding", "load", "direct, ms", "time ÷ direct", "time ÷ haproxy", "haproxy's CPU, ms", "our CPU, ms", "our peak memory, MB")
	for _, l := range []struct {
		name string
		load load
	}{
		{"native point queries, 1 connection", points(1, nativePoint)},
		{"native point queries, 64 connections", points(64, nativePoint)},
		{"native SELECT", nativeSelect(numbers(gigabyte), gigabyte, ch.CompressionDisabled)},
		{"native SELECT, LZ4", nativeSelect(numbers(gigabyte), gigabyte, ch.CompressionLZ4)},
		{"native INSERT", nativeInsert(gigabyte, ch.CompressionDisabled)},
		{"native INSERT, LZ4", nativeInsert(gigabyte, ch.CompressionLZ4)},
		{"HTTP point queries, 1 connection", points(1, webPoint)},
		{"HTTP point queries, 64 connections", points(64, webPoint)},
		{"HTTP SELECT", request(numbers(gigabyte)+" FORMAT Native", noBody, 8*gigabyte)},
		{"HTTP INSERT", request("INSERT INTO d.sink FORMAT Native", nativeBlocks(gigabyte), 0)},
	} {
		if !regexp.MustCompile(*only).MatchString(l.name) {
			continue
		}
		var times, cpus [3][]float64
		for round := range *rounds {
			for turn := range routes {
				i := (round + turn) % len(routes)
				ctx, end := context.WithCancel(b.Context())
				work := l.load(ctx, b, routes[i])
				cpu, start := routes[i].cpu(b), time.Now()
				work()
				times[i] = append(times[i], 1000*time.Since(start).Seconds())
				cpus[i] = append(cpus[i], 1000*(routes[i].cpu(b)-cpu).Seconds())
				end()
			}
		}
		figures.Row("%s | %.0f | %.2f | %.2f | %.0f | %.0f | %.0f", l.name, testbed.Median(times[direct]),
			ratio(times[proxy], times[direct]), ratio(times[proxy], times[haproxy]),
			testbed.Median(cpus[haproxy]), testbed.Median(cpus[proxy]), testbed.Kilobytes(b, routes[proxy].pid, "VmHWM")/1024)
	}
}

// BenchmarkIdleConnections weighs connections that have been used.
func BenchmarkIdleConnections(b *testing.B) {
	const connections = 5000
	server := startServer(b)
	figures := testbed.NewFigures(b, "idle connections", "idle connection, at 5,000", "resident memory, KB")
	for i, client := range []load{nativeSelect("SELECT toUInt64(1) AS n", 1, ch.CompressionDisabled), request(pointQuery, noBody, 2)} {
		r := throughProxy(b, server)
		ctx, end := context.WithCancel(b.Context())
		before := testbed.Kilobytes(b, r.pid, "VmRSS")
		for n := 0; n < connections && !b.Failed(); n++ {
			// After a query the server keeps four descriptors for a native
			// connection, and 20,000 is a common limit.
			if query := client(ctx, b, r); i > 0 || n%10 > 0 {
				query()
			}
		}
		figures.Row("%s | %.1f", []string{"native", "HTTP"}[i], (testbed.Kilobytes(b, r.pid, "VmRSS")-before)/connections)
		end()
	}
}
