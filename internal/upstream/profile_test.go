package upstream

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSettingsAreFittedToTheProfile(t *testing.T) {
	s := &Server{needs: needs(), profile: profile{
		"max_query_size": {value: "100", max: "300"}, "log_queries": {value: "1", locked: true}, "max_threads": {value: "4", min: "2"},
		"max_table_size_to_drop": {value: "5", min: "1", max: "9"}, "limit": {value: "0", changed: true}, "offset": {value: "0"},
		"sort_overflow_mode": {value: "break"}, "mode": {value: "a", disallowed: []string{"b"}},
	}}
	fitted, err := s.fit(Request{Settings: map[string]string{"log_queries": "0", "max_threads": "1", "max_table_size_to_drop": "0", "mode": "b", "unknown": "1"}})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"max_query_size": "300", "max_threads": "2", "max_table_size_to_drop": "9", "limit": "0", "sort_overflow_mode": "throw"}, fitted)

	_, err = s.fit(Request{Needs: []Need{NeedOneReader}})
	require.ErrorContains(t, err, "needs the setting max_threads = '1'")
	require.Len(t, s.Unmet(), 1)
}
