package proxy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// setForm gives r a form with the reply's statement and tables, and all else that the
// client's form has. A large one is written while it is sent, until the body is closed.
func setForm(r *http.Request, client *webRequest, reply session.Reply) error {
	text := io.Reader(strings.NewReader(reply.Query))
	if client.isLong() {
		// The server must not get a statement that breaks off, so all of it is held first.
		rest, err := client.rest()
		if err == nil {
			_, err = io.Copy(io.Discard, rest)
		}
		if err == nil {
			rest, err = client.rest()
		}
		if err != nil {
			return err
		}
		text = io.MultiReader(text, rest)
	}
	out := bufio.NewWriterSize(nil, bufferSize)
	w := multipart.NewWriter(out)
	r.Header.Set("Content-Type", w.FormDataContentType())
	write := func(ctx context.Context, to io.Writer) error {
		out.Reset(to)
		if err := writeForm(ctx, w, client.form, reply.Tables, text); err != nil {
			return chsql.AsError(err)
		}
		return out.Flush()
	}
	if client.body.held.size() < lookSize && !client.isLong() && !slices.ContainsFunc(reply.Tables, func(t session.Table) bool { return t.More != nil }) {
		var body bytes.Buffer
		err := write(r.Context(), &body)
		setBody(r, body.Bytes())
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	from, to := io.Pipe()
	body := &writtenBody{PipeReader: from, cancel: cancel}
	body.writer.Go(func() { to.CloseWithError(write(ctx, to)) })
	r.Body, r.GetBody, r.ContentLength = body, nil, -1
	return nil
}

// writtenBody owns the goroutine that writes it.
type writtenBody struct {
	*io.PipeReader
	cancel context.CancelFunc
	writer sync.WaitGroup
}

func (b *writtenBody) Close() error {
	defer b.writer.Wait()
	b.cancel()
	return b.PipeReader.Close()
}

// writeForm puts the statement last, so that no server runs it on a part of the rows.
func writeForm(ctx context.Context, w *multipart.Writer, theirs *form, tables []session.Table, text io.Reader) error {
	for _, table := range tables {
		if err := writeTable(ctx, w, table); err != nil {
			return err
		}
	}
	if theirs != nil {
		if err := copyParts(w, theirs.reread()); err != nil {
			return unreadable(err)
		}
	}
	for {
		piece, err := io.ReadAll(io.LimitReader(text, formStep))
		if err != nil {
			return err
		} else if len(piece) == 0 {
			return w.Close()
		}
		if err := w.WriteField("query", string(piece)); err != nil {
			return err
		}
	}
}

func writeTable(ctx context.Context, w *multipart.Writer, table session.Table) error {
	structure := chsql.List(table.Columns, func(column string) string { return chsql.ShortIdentifier(column) + " String" })
	if err := errors.Join(w.WriteField(table.Name+"_structure", structure), w.WriteField(table.Name+"_format", "RowBinary")); err != nil {
		return err
	}
	part, err := w.CreateFormFile(table.Name, table.Name)
	if err != nil {
		return err
	}
	var b []byte
	return table.Each(ctx, func(rows [][]string) error {
		b = appendRowBinary(b[:0], len(table.Columns), rows)
		_, err := part.Write(b)
		return err
	})
}

func copyParts(w *multipart.Writer, next func() (*multipart.Part, error)) error {
	for {
		part, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if isStatement(part) {
			continue
		}
		to, err := w.CreatePart(part.Header)
		if err == nil {
			_, err = io.Copy(to, part)
		}
		if err != nil {
			return err
		}
	}
}

func appendRowBinary(b []byte, columns int, rows [][]string) []byte {
	for _, row := range rows {
		for i := range columns {
			var value string
			if i < len(row) {
				value = row[i]
			}
			b = append(binary.AppendUvarint(b, uint64(len(value))), value...)
		}
	}
	return b
}
