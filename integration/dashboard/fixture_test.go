package dashboard

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tb "github.com/chrefresh/chrefresh/integration/testbed"
)

const (
	mv     = "CREATE MATERIALIZED VIEW "
	yearly = " REFRESH EVERY 1 YEAR "
	// markup is a name, and an error, that would do harm as HTML or as SQL.
	markup = `<img src=x onerror=alert(1)>&"';--`
)

// visitor asks the admin port as a user, or as nobody.
type visitor struct {
	t                    testing.TB
	base, user, password string
	transport            *http.Transport
}

type reply struct {
	status int
	header http.Header
	body   string
}

func visit(t testing.TB, p *tb.Proxy, user, password string) visitor {
	return visitor{t, "http://" + p.AdminAddr + "/", user, password, &http.Transport{DisableKeepAlives: true}}
}

func (v visitor) send(method, path string, headers ...string) reply {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, nil)
	require.NoError(v.t, err)
	if v.user != "" {
		request.SetBasicAuth(v.user, v.password)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.transport.RoundTrip(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// gets asserts the status of a GET, and returns its body.
func (v visitor) gets(status int, path string, headers ...string) string {
	v.t.Helper()
	r := v.send(http.MethodGet, path, headers...)
	require.Equal(v.t, status, r.status, "%s as %s: %s", path, v.user, r.body)
	return r.body
}

func (v visitor) get(path string) string {
	v.t.Helper()
	return v.gets(http.StatusOK, path)
}

func (v visitor) presses(status int, verb, view string, headers ...string) {
	v.t.Helper()
	r := v.send(http.MethodPost, page(view)+"&verb="+verb, headers...)
	require.Equal(v.t, status, r.status, "%s %s as %s: %s", verb, view, v.user, r.body)
}

// page takes the name as database.view, without quotes.
func page(view string) string {
	database, name, _ := strings.Cut(view, ".")
	return "view?" + url.Values{"database": {database}, "view": {name}}.Encode()
}
