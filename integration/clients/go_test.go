package clients

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/integration/testbed"
)

func openGo(t *testing.T, e endpoint, protocol clickhouse.Protocol, method clickhouse.CompressionMethod) *testbed.Client {
	addr := e.addr
	if protocol == clickhouse.HTTP {
		addr = e.httpAddr
	}
	conn, err := clickhouse.Open(&clickhouse.Options{Addr: []string{addr}, Protocol: protocol, Compression: &clickhouse.Compression{Method: method, Level: 1}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	c := testbed.Connect(t, addr)
	c.Conn = conn
	return c
}

func hasRows(sql string) bool {
	return regexp.MustCompile(`^(SELECT|SHOW|DESCRIBE|EXISTS)`).MatchString(sql)
}

func TestClickHouseGo(t *testing.T) {
	s := start(t)
	for protocol, methods := range map[clickhouse.Protocol][]clickhouse.CompressionMethod{
		clickhouse.Native: {clickhouse.CompressionNone, clickhouse.CompressionLZ4},
		clickhouse.HTTP:   {clickhouse.CompressionNone, clickhouse.CompressionLZ4, clickhouse.CompressionZSTD, clickhouse.CompressionGZIP},
	} {
		for _, method := range methods {
			t.Run(fmt.Sprint(protocol, " ", method), func(t *testing.T) {
				check(t, s, func(t *testing.T, e endpoint, statements []string) (results []string) {
					c := openGo(t, e, protocol, method)
					for _, sql := range statements {
						var text string
						var err error
						if hasRows(sql) {
							text, err = c.TryText(sql)
						} else {
							err = c.Try(sql)
						}
						if err != nil {
							text = fmt.Sprint("error ", testbed.Code(err))
						}
						results = append(results, text)
					}
					return results
				}, asItIs)
				require.EqualValues(t, 100_008, compare(t, s, func(e endpoint) uint64 { return bringData(t, openGo(t, e, protocol, method)) }))
			})
		}
	}
}

// bringData sends a batch, an external table and a parameter, and sums them up.
func bringData(t *testing.T, c *testbed.Client) (sum uint64) {
	batch, err := c.Conn.PrepareBatch(t.Context(), "INSERT INTO d.sink")
	require.NoError(t, err)
	for range 100_000 {
		require.NoError(t, batch.Append(uint64(1), "SYSTEM STOP VIEWS"))
	}
	require.NoError(t, batch.Send())
	table, err := ext.NewTable("e", ext.Column("n", "UInt64"))
	require.NoError(t, err)
	require.NoError(t, table.Append(uint64(3)))
	ctx := clickhouse.Context(t.Context(), clickhouse.WithExternalTable(table), clickhouse.WithParameters(clickhouse.Parameters{"p": "5"}))
	require.NoError(t, c.Conn.QueryRow(ctx,
		"SELECT assumeNotNull((SELECT sum(n) FROM d.sink) + sum(n) + {p:UInt8} + (SELECT count() FROM system.view_refreshes)) FROM e").Scan(&sum))
	return sum
}

func TestParametersInOurStatements(t *testing.T) {
	s := start(t)
	for _, protocol := range []clickhouse.Protocol{clickhouse.Native, clickhouse.HTTP} {
		c := openGo(t, s.proxied, protocol, clickhouse.CompressionNone)
		ctx := clickhouse.Context(t.Context(), clickhouse.WithParameters(clickhouse.Parameters{"db": "d", "text": "it's"}))
		for _, sql := range []string{
			"CREATE MATERIALIZED VIEW {db:Identifier}.v REFRESH EVERY 1 YEAR ENGINE = Memory AS SELECT {text:String} AS s",
			"SYSTEM WAIT VIEW {db:Identifier}.v",
		} {
			require.NoError(t, c.Conn.Exec(ctx, sql), sql)
		}
		c.Is("it's chrefresh", "SELECT s, scheduler FROM d.v, system.view_refreshes")
		c.Exec("DROP VIEW d.v")
	}
}

func dialLowLevel(t *testing.T, e endpoint, compression ch.Compression) *ch.Client {
	c, err := ch.Dial(t.Context(), ch.Options{Address: e.addr, Compression: compression})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// lowLevel has the server turn each row into text, since ch-go leaves that to its user.
func lowLevel(t *testing.T, e endpoint, statements []string) (results []string) {
	c := dialLowLevel(t, e, ch.CompressionZSTD)
	for _, sql := range statements {
		var columns proto.Results
		var lines []string
		if strings.HasPrefix(sql, "SELECT") {
			sql = `SELECT replaceAll(replaceOne(formatRow('TSV', *), '\n', ''), '\t', ' ') FROM (` + sql + ")"
		}
		err := c.Do(t.Context(), ch.Query{Body: sql, Result: columns.Auto(), OnResult: func(_ context.Context, block proto.Block) error {
			for row := range block.Rows {
				if texts, ok := columns[0].Data.(*proto.ColStr); ok {
					lines = append(lines, texts.Row(row))
				}
			}
			return nil
		}})
		if exception, ok := ch.AsException(err); ok {
			lines = []string{fmt.Sprint("error ", int(exception.Code))}
			c = dialLowLevel(t, e, ch.CompressionZSTD)
		} else {
			require.NoError(t, err, sql)
		}
		results = append(results, strings.Join(lines, "\n"))
	}
	return results
}

func TestChGo(t *testing.T) {
	s := start(t)
	check(t, s, lowLevel, asItIs)
	for _, compression := range []ch.Compression{ch.CompressionDisabled, ch.CompressionNone, ch.CompressionLZ4HC} {
		require.Equal(t, "150000", compare(t, s, func(e endpoint) string {
			c, n, blocks := dialLowLevel(t, e, compression), make(proto.ColUInt64, 50_000), 0
			require.NoError(t, c.Do(t.Context(), ch.Query{
				Body: "INSERT INTO d.sink (n) VALUES", Input: proto.Input{{Name: "n", Data: &n}},
				OnInput: func(context.Context) error {
					if blocks++; blocks == 3 {
						n = nil
						return io.EOF
					}
					return nil
				},
			}))
			require.NoError(t, c.Ping(t.Context()))
			return s.admin.Text("SELECT count() FROM d.sink")
		}))
	}
}
