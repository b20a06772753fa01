package proxy

import (
	"bufio"
	"context"
	"io"
	"slices"

	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// heldQuery is a Query that the handler has to see before the server does.
type heldQuery struct {
	protocol.Query
	head   []byte // up to the text
	rest   spool  // the text and the parameters
	end    []byte // the end of data, unless the client brings tables
	params map[string]string

	options *Options
	refusal error // why rest is not all there
}

func (h *heldQuery) hasTables() bool { return len(h.end) == 0 }

// keep cannot fail, since only a packet that is read to its end leaves the connection usable.
func (h *heldQuery) keep(p []byte) {
	if h.refusal == nil && h.rest.size()+len(p) > h.options.MaxStatementSize+lookSize {
		h.refusal = h.options.tooLong()
	}
	if h.refusal == nil {
		_, h.refusal = h.rest.Write(p)
	}
}

// hold takes a Query off the client's side. r stands before its text.
func (c *conn) hold(ctx context.Context, q protocol.Query, r *protocol.Reader) (*heldQuery, error) {
	h := &heldQuery{
		Query: q, head: slices.Clone(r.Consumed()), params: map[string]string{}, options: &c.proxy.options,
		rest: spool{ctx: ctx, memory: lookSize + bufferSize},
	}
	if q.TextSize > lookSize {
		h.rest.head = make([]byte, 0, h.rest.memory)
	}
	if q.TextSize > uint64(h.options.MaxStatementSize) {
		h.refusal = h.options.tooLong()
	}
	if err := c.up.flush(); err != nil {
		return nil, err
	}
	c.up.drop(len(h.head))
	if err := c.up.divert(q.TextSize, h.keep); err != nil {
		return nil, err
	}
	for room, more := uint64(lookSize), true; more; {
		var name string
		var size uint64
		r = c.up.next()
		name, size, more = protocol.ReadParameter(r, q.Format.Revision)
		delete(h.params, name)
		if more && size <= room && uint64(r.Pos())+size <= room {
			h.params[name] = protocol.ParameterValue(r.Take(size))
			room, size = room-uint64(r.Pos()), 0
		}
		if r.Err() != nil {
			return nil, r.Err()
		}
		h.keep(r.Consumed())
		c.up.drop(r.Pos())
		if err := c.up.divert(size, h.keep); err != nil {
			return nil, err
		}
	}
	r = c.up.next()
	if r.Uvarint() == protocol.ClientData && protocol.ReadEndOfData(r, q.Format) {
		h.end = slices.Clone(r.Consumed())
	}
	if r.Err() != nil {
		return nil, r.Err()
	}
	c.up.drop(len(h.end))
	return h, nil
}

// shown is the size of the start of the text, which the handler gets in memory.
func (h *heldQuery) shown() int { return int(min(h.TextSize, lookSize)) }

func (h *heldQuery) statement() session.Statement {
	statement := session.Statement{Text: textOf(h.rest.head[:h.shown()]), Params: h.params}
	if h.TextSize > lookSize {
		statement.Rest = io.LimitReader(h.rest.section(lookSize), int64(h.TextSize-lookSize))
	}
	return statement
}

// write gives the Query as the reply wants it. The writer keeps its first error.
func (h *heldQuery) write(ctx context.Context, w *bufio.Writer, reply session.Reply) error {
	head, replaced := h.head, 0
	if reply.Forward {
		reply = session.Reply{}
	} else {
		replaced = h.shown()
		head = h.WithTextSize(head, h.TextSize-uint64(replaced)+uint64(len(reply.Query)))
	}
	_, _ = w.Write(head)
	_, _ = w.WriteString(reply.Query)
	if _, err := w.ReadFrom(h.rest.section(replaced)); err != nil {
		return err
	}
	var block []byte
	for _, table := range reply.Tables {
		err := table.Each(ctx, func(rows [][]string) error {
			block = protocol.AppendTable(block[:0], h.Format, table.Name, table.Columns, rows)
			_, err := w.Write(block)
			return err
		})
		if err != nil {
			return err
		}
	}
	_, err := w.Write(h.end)
	return err
}
