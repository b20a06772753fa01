package upstream

import (
	"context"
	"strings"
	"sync"
)

// Masked has the server parse a statement, and gives it as the server would log it, with
// what it knows for a secret left out. Its log is the only place where it shows that for any
// statement. The text is "" if the account may not follow the log, and may be cut short.
func (c *Conn) Masked(ctx context.Context, statement string) (string, error) {
	const explain = "EXPLAIN AST "
	var mu sync.Mutex
	var masked string
	err := c.Do(ctx, Request{
		SQL:      explain + statement,
		Settings: map[string]string{"log_queries": "0", "send_logs_level": "debug", "log_queries_cut_to_length": "16777216"},
		Log: func(source, text string) {
			mu.Lock()
			defer mu.Unlock()
			if source == "executeQuery" && masked == "" {
				_, masked, _ = strings.Cut(text, explain)
			}
		},
	})
	mu.Lock()
	defer mu.Unlock()
	return masked, err
}
