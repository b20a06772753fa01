package protocol

import (
	"bytes"
	"encoding/hex"
	"strings"
)

// readSetting steps over one entry of a list of settings, and reports false at
// the list's end.
func readSetting(r *Reader, revision Revision) (name span, ok bool) {
	name = r.textSpan()
	switch {
	case name.from == name.to:
		return name, false
	case revision >= withTextSettings:
		r.Uvarint() // flags
		r.text()
	case isSentAsText(name.of(r.buf)):
		r.text()
	default:
		r.Uvarint()
	}
	return name, r.err == nil
}

func skipSettings(r *Reader, revision Revision) {
	for ok := true; ok; {
		_, ok = readSetting(r, revision)
	}
}

// isSentAsText tells the two shapes of the binary form apart, which only the
// setting's type does. Floats, enums, characters and strings travel as text; all
// others as one number. The form went out of use in 19.17, so the list is closed.
func isSentAsText(name []byte) bool {
	switch string(name) {
	case "count_distinct_implementation", "date_time_input_format", "date_time_output_format",
		"default_database_engine", "distributed_product_mode", "format_avro_schema_registry_url",
		"format_csv_delimiter", "format_schema", "format_template_resultset", "format_template_row",
		"format_template_rows_between_delimiter", "input_format_allow_errors_ratio", "insert_deduplication_token",
		"join_algorithm", "join_default_strictness", "load_balancing", "log_comment", "log_queries_min_type",
		"max_streams_multiplier_for_merge_tables", "max_streams_to_max_threads_ratio",
		"memory_tracker_fault_probability", "network_compression_method", "output_format_avro_codec",
		"send_logs_level", "session_timezone",
		"totals_auto_threshold", "totals_mode":
		return true
	}
	return bytes.HasSuffix(name, []byte("_overflow_mode")) || bytes.HasPrefix(name, []byte("format_custom_"))
}

// Settings copies the settings that keep accepts, in the form that Request takes.
func (q Query) Settings(packet []byte, keep func(name string) bool) []byte {
	var r Reader
	var kept []byte
	r.Reset(q.settings.of(packet), nil)
	for {
		from := r.pos
		name, ok := readSetting(&r, q.Format.Revision)
		if !ok {
			return kept
		}
		if keep(string(name.of(r.buf))) {
			kept = append(kept, r.buf[from:r.pos]...)
		}
	}
}

// ReadParameter reads one of a Query's parameters, and stops before its value, which may
// be too long to hold. It reports false at the end of the Query.
func ReadParameter(r *Reader, revision Revision) (name string, size uint64, ok bool) {
	if revision < withParameters {
		return "", 0, false
	}
	if name = string(r.text()); name == "" {
		return "", 0, false
	}
	r.Uvarint() // flags
	size = r.Uvarint()
	return name, size, r.err == nil
}

// ParameterValue gives a value escaped as it is over HTTP.
func ParameterValue(sent []byte) string { return unquote(string(sent)) }

// unquote takes off the quoting that the native protocol adds to a parameter.
func unquote(s string) string {
	if len(s) < 2 || s[0] != '\'' || s[len(s)-1] != '\'' {
		return s
	}
	s = s[1 : len(s)-1]
	b := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '\'' && strings.HasPrefix(s[i+1:], "'") {
			i++
		}
		if c != '\\' || i+1 == len(s) {
			b = append(b, c)
			continue
		}
		i++
		c = s[i]
		switch control := strings.IndexByte("abefnrtv0", c); {
		case control >= 0:
			b = append(b, "\a\b\x1b\f\n\r\t\v\x00"[control])
		case c == 'x' && i+2 < len(s):
			b, _ = hex.AppendDecode(b, []byte(s[i+1:i+3]))
			i += 2
		case c == 'N':
		case c < ' ' || strings.IndexByte("\\'\"`/=", c) >= 0:
			b = append(b, c)
		default: // the server keeps the backslash, for the sake of LIKE patterns
			b = append(b, '\\', c)
		}
	}
	return string(b)
}
