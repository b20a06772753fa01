package proxy

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/chrefresh/chrefresh/internal/chsql"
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
	value   []byte // of a query parameter

	inStatement, inParameter bool // what part is

	fields params // the query parameters, but for those that would take kept past a MiB
	kept   int
}

func newForm(r *webRequest) *form {
	r.text = []byte(r.params.joined("query"))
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
	err = f.readUpTo(lookSize)
	for err == nil && !r.whole && f.source.at < r.options.MaxStatementSize && !f.knowsStatement() {
		err = unreadable(f.step())
	}
	return err == nil && r.mayBeOurs(), err
}

// knowsStatement reports whether all of the statement's start that comes together has been read.
func (f *form) knowsStatement() bool {
	return f.request.isLong() || len(f.request.text) > 0 && f.part != nil && !f.inStatement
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
		f.inStatement, f.inParameter = isStatement(f.part), isParameter(f.part)
		return err
	}
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	n, err := f.part.Read(buf[:formStep])
	name := f.part.FormName()
	switch {
	case f.inStatement && !r.isLong():
		r.text = append(grown(r.text, n, lookSize+formStep), buf[:n]...)
	case f.inParameter && len(f.value) <= lookSize:
		f.value = append(f.value, buf[:n]...)
	}
	if err != io.EOF { //nolint:errorlint // as above
		return err
	}
	if size := len(name) + len(f.value); f.inParameter && f.kept+size <= lookSize {
		f.fields, f.kept = append(f.fields, param{name, string(f.value)}), f.kept+size
	}
	f.part, f.value, f.inStatement = nil, f.value[:0], false
	return nil
}

func isStatement(part *multipart.Part) bool {
	return part != nil && part.FormName() == "query" && !isTable(part)
}

func isParameter(part *multipart.Part) bool {
	return part != nil && strings.HasPrefix(part.FormName(), "param_") && !isTable(part)
}

// reread goes through the parts again, once the whole form is held.
func (f *form) reread() (next func() (*multipart.Part, error)) {
	if r := f.request; r.Method != http.MethodPost || r.ContentLength == 0 {
		return func() (*multipart.Part, error) { return nil, io.EOF }
	}
	return multipart.NewReader(f.request.body.replay(), f.boundary()).NextRawPart
}

// statement joins the statement's pieces.
func (f *form) statement() io.Reader {
	return &formStatement{piece: strings.NewReader(f.request.params.joined("query")), next: f.reread()}
}

type formStatement struct {
	piece io.Reader
	next  func() (*multipart.Part, error)
}

func (s *formStatement) Read(p []byte) (int, error) {
	n, err := s.piece.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	for {
		if part, err := s.next(); err != nil {
			return n, err
		} else if isStatement(part) {
			s.piece = part
			return n, nil
		}
	}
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
