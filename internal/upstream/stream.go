package upstream

import (
	"context"
	"maps"
	"strconv"

	chdriver "github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

const (
	// blockRows is the size of the server's blocks, of which the driver holds a few.
	blockRows  = 256
	batchRows  = 1024
	batchBytes = 256 << 10
)

// Stream runs a query whose columns are all strings, and hands its rows on as they come.
// each must not keep a batch. An error may follow some rows.
func (c *Conn) Stream(ctx context.Context, r Request, each func(batch [][]string) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	settings := map[string]string{"max_block_size": strconv.Itoa(blockRows)}
	maps.Copy(settings, r.Settings)
	r.Settings = settings
	r.each = func(batch [][]string) error {
		err := each(batch)
		if err != nil {
			cancel() // or the driver reads to the end
		}
		return err
	}
	_, err := c.query(ctx, r)
	return err
}

func streamRows(rows chdriver.Rows, each func(batch [][]string) error) error {
	columns := len(rows.Columns())
	cells, targets := make([]string, batchRows*columns), make([]any, columns)
	batch, size := make([][]string, 0, batchRows), 0
	for rows.Next() {
		row := cells[len(batch)*columns:][:columns]
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for _, cell := range row {
			size += len(cell)
		}
		if batch = append(batch, row); len(batch) == batchRows || size >= batchBytes {
			if err := each(batch); err != nil {
				return err
			}
			batch, size = batch[:0], 0
		}
	}
	if err := rows.Err(); err != nil || len(batch) == 0 {
		return classify(err)
	}
	return each(batch)
}
