package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"html"
	"strings"

	"github.com/chrefresh/chrefresh/parser"
)

const (
	formatsErrors = "http_write_exception_in_output_format"
	plainText     = "text/plain; charset=UTF-8"
)

// errorFormat is the output format in which the server would write the statement's error, or "".
func (s *webSession) errorFormat(ctx context.Context, statement string) string {
	ps := s.request.params
	format := cmp.Or(parser.OutputFormat(statement), s.request.Header.Get("X-ClickHouse-Format"), ps.get("default_format"))
	if _, body := errorIn(format, ""); body == "\n" {
		return ""
	}
	value := cmp.Or(parser.StatementSettings(statement)[formatsErrors], ps.get(formatsErrors))
	if value == "" { // if even this fails, plain text is the best for the first error
		if rows, _ := s.Run(ctx, "", "SELECT value FROM system.settings WHERE name = '"+formatsErrors+"'"); len(rows) == 1 {
			value = rows[0][0]
		}
	}
	if value == "1" || strings.EqualFold(value, "true") {
		return format
	}
	return ""
}

// errorIn is an error as a result without rows. Most formats have no place for one, and get plain text.
func errorIn(format, text string) (contentType, body string) {
	const document = "application/json; charset=UTF-8"
	bytes, _ := json.Marshal(text) // a string always can be
	quoted, format := string(bytes), strings.ToLower(format)
	switch format {
	case "json", "jsonstrings", "jsoncompact", "jsoncompactstrings":
		return document, `{"meta": [], "data": [], "rows": 0, "exception": ` + quoted + "}\n"
	case "jsoneachrow", "jsonstringseachrow", "jsonlines", "ndjson", "jsonl", "prettyjsoneachrow":
		return "application/x-ndjson; charset=UTF-8", `{"exception": ` + quoted + "}\n"
	case "jsonobjecteachrow":
		return document, `{"exception": ` + quoted + "}\n"
	case "jsoneachrowwithprogress", "jsonstringseachrowwithprogress", "jsoncompacteachrowwithprogress", "jsoncompactstringseachrowwithprogress":
		return document, `{"meta": []}` + "\n" + `{"exception": ` + quoted + "}\n"
	case "xml":
		return "application/xml; charset=UTF-8", "<?xml version='1.0' encoding='UTF-8' ?>\n<result><meta><columns></columns></meta><data></data><rows>0</rows>" +
			"<exception>" + html.EscapeString(text) + "</exception></result>\n"
	}
	if strings.HasPrefix(format, "jsoncompact") && strings.Contains(format, "eachrow") {
		headers := strings.Count(format, "names") + strings.Count(format, "types")
		return plainText, strings.Repeat("[]\n", headers) + "[" + quoted + "]\n"
	}
	return plainText, text + "\n"
}
