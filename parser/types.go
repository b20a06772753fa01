package parser

import "strings"

// BaseType is a type without the wrappers that leave its values as they are.
func BaseType(text string) string {
	s := tokenize(text, nil)
	from, to := 0, len(s.tokens)
	for s.token(from).among("Nullable LowCardinality SimpleAggregateFunction") && s.token(from+1).is("(") {
		inside := s.items(from + 1)
		if len(inside) == 0 {
			break
		}
		from, to = inside[len(inside)-1].at, inside[len(inside)-1].stop
	}
	return s.span(from, to)
}

func hasBaseType(text, names string) bool { return tokenize(BaseType(text), nil).token(0).among(names) }

// IsDateType reports whether the values of a type, as the server shows it, are days.
func IsDateType(text string) bool { return hasBaseType(text, "Date Date32") }

// IsTimeType reports whether they are days or moments.
func IsTimeType(text string) bool { return hasBaseType(text, "Date Date32 DateTime DateTime64") }

// IsNumberType reports whether they are numbers or conditions.
func IsNumberType(text string) bool {
	return hasBaseType(text, "UInt8 UInt16 UInt32 UInt64 UInt128 UInt256 Int8 Int16 Int32 Int64 Int128 Int256 "+
		"BFloat16 Float32 Float64 Decimal Bool")
}

// IsQuery tells a query from an expression.
func IsQuery(text string) bool { return tokenize("("+text+"\n)", nil).opensQuery(0) }

// AsQuery makes a query of the value of a setting that takes a query or an expression.
func AsQuery(text string) string {
	if text = strings.TrimRight(text, "; \t\r\n"); !IsQuery(text) {
		return "SELECT (" + text + "\n)"
	}
	return text
}
