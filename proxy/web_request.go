package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
	"github.com/chrefresh/chrefresh/proxy/session"
)

// takesStatement tells the requests that ClickHouse's standard handler runs.
func takesStatement(r *http.Request) bool {
	if r.URL.Path != "/" && r.URL.Path != "/query" && r.URL.Path != "" {
		return false
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	return r.Method == http.MethodPost || reads && (r.URL.RawQuery != "" || r.URL.ForceQuery)
}

// webRequest finds the statement in a request, and keeps the request whole.
//
// The statement is the parameter "query", a line break and the body. In a
// multipart request it is all parameters and fields of that name, joined.
type webRequest struct {
	*http.Request
	options *Options
	params  params
	body    recorder
	form    *form // nil unless the request is multipart

	text  []byte // the statement, or at least its first MiB
	whole bool   // the body has been read to its end
}

func newWebRequest(w http.ResponseWriter, r *http.Request, o *Options) *webRequest {
	request := &webRequest{Request: r, options: o, params: parseParams(r.URL.RawQuery)}
	request.body = recorder{from: r.Body, control: http.NewResponseController(w), limit: o.MaxStatementSize + lookSize}
	request.body.held = spool{ctx: r.Context(), memory: lookSize + webBufferSize}
	if r.Header.Get("Content-Encoding") != "" || request.params.isOn("decompress") {
		request.body.held.memory = 5 * lookSize // a decoder may read a block of 4 MiB, and an INSERT should need no file
	}
	if r.ContentLength == 0 {
		request.body.err = io.EOF
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		request.form = newForm(request)
	}
	return request
}

// look reads no more of the body than it takes to tell whether it may be ours.
func (r *webRequest) look() (ours bool, err error) {
	if r.form != nil {
		return r.form.look()
	}
	err = r.read()
	return err == nil && r.mayBeOurs(), err
}

func (r *webRequest) mayBeOurs() bool {
	return r.options.Intercepts(r.text[:min(len(r.text), lookSize)])
}

// statement leaves the rest of a long one unread, for the handler to ask for. A form is
// read to its end, where there may be parameters.
func (r *webRequest) statement() (statement session.Statement, err error) {
	r.body.held.memory = lookSize + webBufferSize
	if r.form != nil {
		if err := r.form.readUpTo(r.options.MaxStatementSize); err != nil {
			return statement, err
		} else if !r.whole {
			return statement, r.options.tooLong()
		}
	}
	statement = session.Statement{Text: textOf(r.text[:min(len(r.text), lookSize)]), Params: r.queryParameters()}
	if r.isLong() {
		statement.Rest, err = r.rest()
	}
	return statement, err
}

func (r *webRequest) isLong() bool { return len(r.text) >= lookSize }

// rest reads what follows the first MiB of the statement, from the body as it is held.
func (r *webRequest) rest() (io.Reader, error) {
	text, err := r.content()
	if err == nil {
		_, err = io.CopyN(io.Discard, text, lookSize)
	}
	return &boundedRest{from: text, left: r.options.MaxStatementSize - lookSize, options: r.options}, unreadable(err)
}

func (r *webRequest) content() (io.Reader, error) {
	if r.form != nil {
		return r.form.statement(), nil
	}
	query := r.params.get("query")
	if r.ContentLength == 0 {
		return strings.NewReader(query), nil
	} else if query != "" {
		query += "\n"
	}
	body, err := decoder(r.body.replay(), r.Header.Get("Content-Encoding"))
	if r.params.isOn("decompress") {
		body = &protocol.FramedReader{From: body}
	}
	return io.MultiReader(strings.NewReader(query), body), err
}

// boundedRest fails in words for the client.
type boundedRest struct {
	from    io.Reader
	left    int
	options *Options
}

func (b *boundedRest) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	switch b.left -= n; {
	case b.left < 0 || errors.Is(err, protocol.ErrTooLarge):
		return n, b.options.tooLong()
	case errors.Is(err, io.EOF):
		return n, io.EOF
	}
	return n, unreadable(err)
}

// read takes the start of the body's content.
func (r *webRequest) read() error {
	encoding, framed := r.Header.Get("Content-Encoding"), r.params.isOn("decompress")
	var content []byte
	var err error
	if encoding == "" && !framed {
		err = r.body.record(lookSize)
		content = r.body.held.head
	} else if err = r.body.record(1); r.body.held.size() > 0 {
		content, err = decode(r.body.replay(), encoding, framed, lookSize)
	}
	if r.whole = len(content) < lookSize; r.whole && err == nil {
		err = r.body.record(r.body.limit) // net/http watches for a disconnect only after the body
	}
	r.text = content
	if query := r.params.get("query"); query != "" && len(content) > 0 {
		r.text = slices.Concat([]byte(query), []byte("\n"), content)
	} else if query != "" {
		r.text = []byte(query)
	}
	return unreadable(err)
}

func unreadable(err error) error {
	if err == nil || chsql.IsException(err) {
		return err
	}
	return chsql.Errorf(chsql.CannotParseInput, "chrefresh cannot read the request's body: %v", err)
}

func (r *webRequest) queryParameters() map[string]string {
	all := r.params
	if r.form != nil {
		all = slices.Concat(all, r.form.fields)
	}
	values := map[string]string{}
	for _, p := range slices.Backward(all) {
		if name, ok := strings.CutPrefix(p.name, "param_"); ok {
			values[name] = p.value
		}
	}
	return values
}

// original is the request as it came. It can be read once.
func (r *webRequest) original() *http.Request {
	same := *r.Request
	switch {
	case r.form != nil && !r.whole:
		same.Body = io.NopCloser(r.form)
	case errors.Is(r.body.err, io.EOF) && r.body.held.file == nil:
		setBody(&same, r.body.held.head)
	default:
		same.Body = io.NopCloser(&r.body)
	}
	if r.body.err == nil {
		_ = r.body.control.SetReadDeadline(time.Time{})
	}
	r.body.control = nil // from here on the server times the body
	return &same
}

func setBody(r *http.Request, body []byte) {
	r.ContentLength, r.TransferEncoding = int64(len(body)), nil
	r.GetBody = func() (io.ReadCloser, error) {
		if len(body) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(body)), nil
	}
	r.Body, _ = r.GetBody()
}
