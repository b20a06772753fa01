package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/protocol"
)

const (
	codeHeader   = "X-ClickHouse-Exception-Code"
	emptySummary = `{"read_rows":"0","read_bytes":"0","written_rows":"0","written_bytes":"0",` +
		`"total_rows_to_read":"0","result_rows":"0","result_bytes":"0","elapsed_ns":"0"}`
)

// webAnswer is the response to one request, the server's or ours.
type webAnswer struct {
	http.ResponseWriter
	client   *webClient
	progress progressRelay

	// What a response of our own takes from the login, if there was one.
	header  http.Header
	version string
	framed  bool   // the client asked for ClickHouse's own compression
	format  string // in which it wants an error
}

func (a *webAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

// WriteHeader gives ClickHouse's headers their own spelling back, since scripts
// and some drivers mind the letter case.
func (a *webAnswer) WriteHeader(status int) {
	header := a.Header()
	for name, values := range header {
		rest, ok := strings.CutPrefix(name, "X-Clickhouse-")
		if !ok {
			continue
		}
		delete(header, name)
		if name = "X-ClickHouse-" + rest; name == progressHeader {
			values = values[min(len(values), a.progress.end()):]
		}
		header[name] = values
	}
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // keeps net/http from guessing one
	}
	a.ResponseWriter.WriteHeader(status)
}

// keepAlive sends progress headers, to a client that asked for them, until stop.
func (a *webAnswer) keepAlive(params params) (stop func()) {
	if !params.isOn("send_progress_in_http_headers") {
		return func() {}
	}
	milliseconds, _ := strconv.ParseUint(params.get("http_headers_progress_interval_ms"), 10, 32)
	return every(max(progressInterval, time.Duration(milliseconds)*time.Millisecond), func() {
		a.client.sendEarly([]byte(progressHeader + ": " + emptySummary + "\r\n"))
	})
}

// send writes a response of our own.
func (a *webAnswer) send(status int, body []byte) {
	header := a.Header()
	for name, values := range a.header {
		if strings.HasPrefix(name, "X-Clickhouse-") || strings.HasPrefix(name, "Access-Control-") || name == "Www-Authenticate" {
			header[name] = values
		}
	}
	header.Del("X-ClickHouse-Format")
	header.Set("X-ClickHouse-Summary", emptySummary)
	header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), plainText))
	if a.framed {
		body = protocol.AppendFrames(nil, body)
	}
	header.Set("Content-Length", strconv.Itoa(len(body)))
	a.WriteHeader(status)
	_, _ = a.Write(body)
}

// fail writes an exception in the server's shape.
func (a *webAnswer) fail(err error) {
	e := chsql.AsError(err)
	body := fmt.Appendf(nil, "Code: %d. DB::Exception: %s.", e.Code, strings.TrimSuffix(e.Message, "."))
	if e.Code == chsql.RefreshFailed { // newer than ch-go's list
		body = append(body, " (REFRESH_FAILED)"...)
	} else if name := proto.Error(e.Code); name.IsAError() {
		body = fmt.Appendf(body, " (%s)", name.String())
	}
	if a.version != "" {
		body = fmt.Appendf(body, " (version %s)", a.version)
	}
	a.Header().Set(codeHeader, strconv.Itoa(int(e.Code)))
	contentType, text := errorIn(a.format, string(body))
	a.Header().Set("Content-Type", contentType)
	a.send(statusOf(e.Code, a.version), []byte(text))
}

// statusOf is the status that that version of ClickHouse gives a code, but for the
// two codes with which a load balancer should try another instance.
func statusOf(code chsql.Code, version string) int {
	switch code {
	case 6, 8, 15, 25, 26, 27, 36, 38, 41, 44, 53, 62, 72, 117, 167, 168, 223, 321, 376, 427, 675, 676:
		return http.StatusBadRequest
	case 192, 193, 516:
		return http.StatusForbidden
	case chsql.AccessDenied:
		var year, month int
		if _, err := fmt.Sscanf(version, "%d.%d", &year, &month); err == nil && (year > 26 || year == 26 && month > 7) {
			return http.StatusForbidden
		}
	case 46, 47, 50, 56, 60, 63, 73, 81, 115, 336, 511:
		return http.StatusNotFound
	case chsql.TimeoutExceeded:
		return http.StatusRequestTimeout
	case chsql.NotImplemented:
		return http.StatusNotImplemented
	case chsql.NetworkError:
		return http.StatusBadGateway
	case chsql.TooManySimultaneous:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
