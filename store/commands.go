package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/store/message"
)

// CommandLife is how long a command waits for the leader before it is void.
const CommandLife = 20 * time.Second

func commandColumns() []chsql.Column {
	return []chsql.Column{{Name: "epoch", Type: "UInt64"}, {Name: "id", Type: "String"}, {Name: "command", Type: "String"}}
}

// Send leaves a command for the leader of one epoch. No other leader reads it,
// so it runs at most once.
func (s *Store) Send(ctx context.Context, epoch uint64, id string, command message.Command) error {
	text, err := json.Marshal(command)
	if err != nil {
		return err
	}
	row := []string{number(epoch), chsql.Literal(id), chsql.Literal(string(text))}
	return s.insert(ctx, s.Conn(), insertion{table: s.Name("commands"), columns: commandColumns(), rows: [][]string{row}})
}

// Received is a command, or why it cannot be read.
type Received struct {
	ID      string
	Command message.Command
	Err     error
}

// Commands returns the term's commands that are not void yet.
func (t *Term) Commands(ctx context.Context) ([]Received, error) {
	rows, err := upstream.Rows[struct{ ID, Text string }](ctx, t.conn, upstream.Quiet(fmt.Sprintf("SELECT id, command FROM %s WHERE epoch = %d AND at > now() - %d",
		t.store.Name("commands").SQL(), t.Epoch(), int(CommandLife.Seconds()))))
	commands := make([]Received, len(rows))
	for i, r := range rows {
		commands[i].ID, commands[i].Err = r.ID, json.Unmarshal([]byte(r.Text), &commands[i].Command)
	}
	return commands, err
}
