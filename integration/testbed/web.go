package testbed

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Send makes a request as the default user, and gives the text of an answer that must be 200.
func Send(t testing.TB, request *http.Request) string {
	t.Helper()
	request.SetBasicAuth("default", "")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	return strings.TrimSpace(string(body))
}
