package proxy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// formStep is how much of a part is read at a time, and how far the server stays
// behind what we have read of a form. It is below ClickHouse's limit on a field.
const formStep = 32 << 10

// form reads a multipart body for its fields. They may follow tables of any size,
// so a large form streams to the server, which gets its end only if no statement
// of ours has turned up.
type form struct {
	request *webRequest
	source  *replay
	parts   *multipart.Reader
	part    *multipart.Part
	value   bytes.Buffer // of a field

	fields params // only query parameters
	kept   int    // the size of all fields
}

func newForm(r *webRequest) *form {
	for _, p := range r.params {
		if p.name == "query" {
			r.text = append(r.text, p.value...)
		}
	}
	r.whole = r.Method != http.MethodPost || r.ContentLength == 0 // the server reads no form then
	f := &form{request: r, source: r.body.replay()}
	f.parts = multipart.NewReader(f.source, f.boundary())
	return f
}

func (f *form) boundary() string {
	_, attributes, _ := mime.ParseMediaType(f.request.Header.Get("Content-Type"))
	return attributes["boundary"]
}

func (f *form) look() (ours bool, err error) {
	r := f.request
	if err = f.readUpTo(lookSize); err == nil && len(r.text) == 0 {
		err = f.readUpTo(r.options.MaxStatementSize)
	}
	return err == nil && r.mayBeOurs(), err
}

// readUpTo goes on until the form ends or size bytes of it are held.
func (f *form) readUpTo(size int) error {
	for r := f.request; !r.whole && f.source.at < size; {
		if err := f.step(); err != nil {
			return unreadable(err)
		}
	}
	return nil
}

func (f *form) step() (err error) {
	r := f.request
	if f.part == nil {
		if f.part, err = f.parts.NextRawPart(); err == io.EOF { //nolint:errorlint // a wrapped EOF is a form that was cut off
			r.whole = true
			return r.body.record(r.body.limit)
		}
		return err
	}
	to, name := io.Discard, f.part.FormName()
	if !isTable(f.part) && (name == "query" || strings.HasPrefix(name, "param_")) {
		to = &f.value
	}
	if _, err = io.CopyN(to, f.part, formStep); f.kept+f.value.Len() > r.options.MaxStatementSize {
		return errTooLarge
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if name == "query" {
		r.text = append(r.text, f.value.Bytes()...)
	} else if to != io.Discard {
		f.fields = append(f.fields, param{name, f.value.String()})
		f.kept += len(name) + len("param_")
	}
	f.kept += f.value.Len()
	f.value.Reset()
	f.part = nil
	return nil
}

func isTable(part *multipart.Part) bool {
	_, attributes, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
	_, named := attributes["filename"]
	return named
}

// Read gives the body to the server, while the form is still being read.
func (f *form) Read(p []byte) (int, error) {
	r := f.request
	if err := f.readUpTo(2 * formStep); err != nil {
		return 0, err
	}
	switch {
	case !r.whole:
		p = p[:min(len(p), f.source.at-formStep)]
	case f.parts != nil && r.mayBeOurs():
		return 0, chsql.Errorf(chsql.BadArguments, "chrefresh found a statement of its own behind large external tables: send the statement first")
	default:
		f.parts = nil // the statement has been judged
	}
	n, err := r.body.Read(p)
	f.source.at -= n
	return n, err
}

// buildForm writes a form with the reply's statement and tables, and all else
// that the client's form has.
func buildForm(r *webRequest, reply session.Reply) (body []byte, contentType string, err error) {
	var b bytes.Buffer // takes every write
	w := multipart.NewWriter(&b)
	for piece := range slices.Chunk([]byte(reply.Query), formStep) {
		_ = w.WriteField("query", string(piece))
	}
	for _, table := range reply.Tables {
		structure := chsql.List(table.Columns, func(column string) string { return chsql.ShortIdentifier(column) + " String" })
		_ = w.WriteField(table.Name+"_structure", structure)
		_ = w.WriteField(table.Name+"_format", "RowBinary")
		part, _ := w.CreateFormFile(table.Name, table.Name)
		_, _ = part.Write(rowBinary(table))
	}
	if r.form != nil && r.Method == http.MethodPost && r.ContentLength != 0 {
		err = copyParts(w, multipart.NewReader(r.body.replay(), r.form.boundary()))
	}
	_ = w.Close()
	return b.Bytes(), w.FormDataContentType(), unreadable(err)
}

func copyParts(w *multipart.Writer, parts *multipart.Reader) error {
	for {
		part, err := parts.NextRawPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if part.FormName() == "query" && !isTable(part) {
			continue
		}
		to, _ := w.CreatePart(part.Header)
		if _, err := io.Copy(to, part); err != nil {
			return err
		}
	}
}

func rowBinary(table session.Table) (b []byte) {
	for _, row := range table.Rows {
		for i := range table.Columns {
			var value string
			if i < len(row) {
				value = row[i]
			}
			b = append(binary.AppendUvarint(b, uint64(len(value))), value...)
		}
	}
	return b
}
