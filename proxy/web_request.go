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

	text  []byte
	whole bool // text is all of the statement
}

func newWebRequest(w http.ResponseWriter, r *http.Request, o *Options) *webRequest {
	request := &webRequest{Request: r, options: o, params: parseParams(r.URL.RawQuery)}
	request.body = recorder{from: r.Body, control: http.NewResponseController(w), limit: o.MaxStatementSize + lookSize}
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
	err = r.read(lookSize)
	return err == nil && r.mayBeOurs(), err
}

func (r *webRequest) mayBeOurs() bool {
	return r.options.Intercepts(r.text[:min(len(r.text), lookSize)])
}

// statement reads the rest of the statement. It is not whole if it is too long.
func (r *webRequest) statement() (text string, whole bool, err error) {
	switch {
	case r.whole:
	case r.form != nil:
		err = r.form.readUpTo(r.options.MaxStatementSize)
	default:
		err = r.read(r.options.MaxStatementSize + 1)
	}
	return string(r.text), r.whole && len(r.text) <= r.options.MaxStatementSize, err
}

// read takes up to limit bytes of the body's content, from its start.
func (r *webRequest) read(limit int) error {
	encoding, framed := r.Header.Get("Content-Encoding"), r.params.isOn("decompress")
	var content []byte
	var err error
	if encoding == "" && !framed {
		err = r.body.record(limit)
		content = r.body.held
	} else if err = r.body.record(1); len(r.body.held) > 0 {
		content, err = decode(r.body.replay(), encoding, framed, limit)
	}
	if r.whole = len(content) < limit; r.whole && err == nil {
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
	case errors.Is(r.body.err, io.EOF):
		setBody(&same, r.body.held)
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
