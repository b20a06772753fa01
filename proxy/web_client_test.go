package proxy_test

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// web is an HTTP client that leaves bodies as they are.
type web struct {
	t         *testing.T
	url, path string
	transport http.RoundTripper
}

type response struct {
	status int
	header http.Header
	body   string // less the last line break
}

func escape(s string) string { return url.QueryEscape(s) }

// do takes headers as names and values in turn.
func (w web) do(method, params string, body io.Reader, headers ...string) response {
	w.t.Helper()
	r, err := http.NewRequestWithContext(w.t.Context(), method, w.url+"/"+w.path+"?"+params, body)
	require.NoError(w.t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	if w.transport == nil {
		transport := &http.Transport{DisableCompression: true}
		defer transport.CloseIdleConnections()
		w.transport = transport
	}
	got, err := w.transport.RoundTrip(r)
	require.NoError(w.t, err)
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	require.NoError(w.t, err)
	return response{got.StatusCode, got.Header, strings.TrimSuffix(string(text), "\n")}
}

func (w web) post(params, body string, headers ...string) response {
	w.t.Helper()
	return w.do(http.MethodPost, params, strings.NewReader(body), headers...)
}

func (w web) get(params, sql string) response {
	w.t.Helper()
	return w.do(http.MethodGet, params+"&query="+escape(sql), nil)
}

// form posts names and values in turn. A name with an @ before it is a table.
func (w web) form(params string, parts ...string) response {
	w.t.Helper()
	var body bytes.Buffer
	writer := multipart.NewWriter(&body)
	for i := 0; i < len(parts); i += 2 {
		create := writer.CreateFormField
		if strings.HasPrefix(parts[i], "@") {
			create = func(name string) (io.Writer, error) { return writer.CreateFormFile(name[1:], "file") }
		}
		part, err := create(parts[i])
		require.NoError(w.t, err)
		_, err = io.WriteString(part, parts[i+1])
		require.NoError(w.t, err)
	}
	require.NoError(w.t, writer.Close())
	return w.do(http.MethodPost, params, &body, "Content-Type", writer.FormDataContentType())
}

func (w web) is(want, sql string) {
	w.t.Helper()
	got := w.post("", sql)
	require.Equal(w.t, want, got.body)
	require.Equal(w.t, http.StatusOK, got.status)
}

// startRequest leaves the response to the caller.
func startRequest(t *testing.T, addr, params, sql string) net.Conn {
	t.Helper()
	conn := dial(t, addr)
	_, err := fmt.Fprintf(conn, "POST /?%s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", params, len(sql), sql)
	require.NoError(t, err)
	return conn
}

// readUntil returns all that it read.
func readUntil(t *testing.T, conn net.Conn, text string) string {
	t.Helper()
	var got []byte
	for buf := make([]byte, 4096); !bytes.Contains(got, []byte(text)); {
		n, err := conn.Read(buf)
		require.NoError(t, err, "%s", got)
		got = append(got, buf[:n]...)
	}
	return string(got)
}
